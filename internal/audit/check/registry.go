package check

import (
	"fmt"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/verify"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

// Registry checks what [release.Read] leaves unchecked in a registry: its signatures, its tail, and that it has the
// records whose hashes are anchors. The lines of its findings are the registry's.
func Registry(r *release.Registry, anchors []ledger.Digest) Aspect {
	var a Aspect
	faults := r.CheckSignatures()
	for _, err := range faults {
		f := FindingOf(err)
		f.Kind = Unsigned
		f.Title = text.Count(len(faults), "version") + " approved without two trusted signatures"
		a.add(f)
	}
	a.add(registryChain(r))
	a.addRegistryAnchors(r, anchors)
	a.addRegistrySignatures(r, len(faults) == 0)
	a.add(notChecked(TrustedHost, "that the cases and backtests were run as the evidence says; "+
		`"reprise evidence --verify" runs the cases again`))
	return a
}

func registryChain(r *release.Registry) Finding {
	records := text.Count(r.Head.Line, "record")
	switch {
	case r.Torn > 0:
		return Finding{
			Kind:    Kind(verify.TornTail),
			Outcome: outcome.Inconclusive,
			Count:   r.Torn,
			Title:   "The last line is torn",
			Text: fmt.Sprintf("line %d of %s is torn, as after a crash or a full disk; "+
				"the %s before it verified, and the next step sets it aside", r.Head.Line+1, r.Path, records),
		}
	case r.Head.Line == 0:
		return Finding{
			Kind:    Kind(verify.Empty),
			Outcome: outcome.Inconclusive,
			Title:   "The registry is empty",
			Text:    r.Path + " has no records, so nothing was checked",
		}
	}
	return Finding{
		Kind:    Intact,
		Outcome: outcome.Passed,
		Count:   r.Head.Line,
		Title:   "The registry verifies",
		Text: fmt.Sprintf("the chain of %s is intact, with the artifacts and evidence of %s\nlatest hash: %v",
			records, text.Count(len(r.All()), "version"), r.Head.Hash),
	}
}

func (a *Aspect) addRegistryAnchors(r *release.Registry, anchors []ledger.Digest) {
	var anchored int64
	for _, anchor := range anchors {
		line := r.LineOf(anchor)
		anchored = max(anchored, line)
		if line == 0 {
			a.add(Finding{
				Kind:    Fault,
				Outcome: outcome.Failed,
				Title:   "An anchor is missing",
				Text:    fmt.Sprintf("no record has the anchor's hash %v: the registry was cut or rewritten", anchor),
			})
		}
	}
	if anchored > 0 {
		a.add(openTail(anchored))
		return
	}
	a.add(notChecked(OpenTail,
		"that the tail was not cut or replaced; keep the latest hash elsewhere and give it as --anchor"))
}

func (a *Aspect) addRegistrySignatures(r *release.Registry, allSigned bool) {
	if !r.HasKeys() {
		a.add(caveat("Signatures are not checked",
			notChecked(Unsigned, "signatures, so names are only labels; give --trusted-keys")))
		return
	}
	if allSigned {
		a.add(Finding{
			Kind:    Verified,
			Outcome: outcome.Passed,
			Title:   "Signed",
			Text:    "every version that was approved is signed by two different trusted keys",
		})
	}
	if n := r.UnsignedSteps(); n > 0 {
		a.add(notChecked(Unsigned, "who published or retired, in "+text.Count(n, "record")+
			" with no trusted signature; those steps take --key too"))
	}
}
