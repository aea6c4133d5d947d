package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// runPage shows a record of any kind. Most of it is for runs.
type runPage struct {
	entry
	Older, Newer int64 // lines, or 0
	Checks       []card
	Replay       *card // after the button, or if the run does not replay
	Stored       *listing

	Version *release.Version // set if the registry has the same artifact
	HasKeys bool

	Receipt, Replayable bool
	Sources             []receipt.Source // to be ticked for a receipt with the journal
	ManySources         int              // their number, set instead if there are too many to list

	Input, Output *listing
	Effects       []*effect
	EffectPages   pager
	Source        []sourceLine
	SourcePages   pager
	NoSource      string // why Source is empty
}

// maxExplained is the length of the longest run that is replayed just because its page was opened.
const maxExplained = 2_000_000

func (s *Site) runPage(r *http.Request) (view, error) {
	ctx := r.Context()
	e, fault, err := s.entry(ctx, number(r.URL.Query(), "line"))
	if err != nil {
		return view{}, err
	}
	p := &runPage{entry: e, Older: e.Line - 1, Stored: listJSON(e.Raw, maxListed)}
	if e.Line < s.index.Head().Line {
		p.Newer = e.Line + 1
	}
	status := s.status(ctx, fault)
	p.Checks = []card{status.chainCardOf(e.Line), status.sealCardOf(e.Line)}
	p.Receipt = status.seals(e.Line)
	if e.Run != nil {
		j, journal := s.journal(ctx, e.Run)
		p.Checks = append(p.Checks, journal, s.approval(ctx, p))
		if j != nil {
			// If the artifact cannot be loaded there is no receipt with it, and the replay says why.
			program, _ := s.archive().Program(ctx, e.Run)
			p.show(r, program, j)
			if err := s.replay(r, p); err != nil {
				return view{}, err
			}
		}
	}
	return view{"run.html", "Line " + humanize.Comma(e.Line), p}, nil
}

// chainCardOf shows the log's chain on the page of one record.
func (s logStatus) chainCardOf(line int64) card {
	c := aspectCard("Chain", s.Chain)
	switch {
	case s.Chain.Outcome() == outcome.Passed:
		c.Verdict = "Linked"
		c.Detail = "This record is in a chain that verifies from end to end."
	case c.Line == line:
		c.Line = 0
		c.Detail += " This may be the record that was changed."
	}
	return s.quick.dated(c)
}

// seals reports whether a valid seal covers a line.
func (s logStatus) seals(line int64) bool { return s.Sealed != nil && line <= s.Sealed.Size }

// sealCardOf says whether a seal covers one record.
func (s logStatus) sealCardOf(line int64) card {
	if s.Sealed == nil {
		return aspectCard("Seal", s.Seals)
	}
	if s.seals(line) {
		records := layout.Count(s.Sealed.Size, "record")
		detail := fmt.Sprintf("It is under a seal of %s, signed by %s.", records, s.Sealed.Signer.ID())
		return card{Name: "Seal", Tone: layout.Good, Verdict: "Sealed", Detail: detail}
	}
	detail := fmt.Sprintf("The seal ends at line %s, so it does not cover this record.", humanize.Comma(s.Sealed.Size))
	return card{Name: "Seal", Tone: layout.Doubt, Verdict: "Newer than the seal", Detail: detail}
}

// approval says who let this version run.
func (s *Site) approval(ctx context.Context, p *runPage) card {
	registry, err := s.registry.get(ctx)
	if err != nil {
		return findingCard("Approval", check.RegistryFindingOf(err))
	}
	if registry == nil {
		return notCheckedCard("Approval", "Give --registry to see who approved this version.")
	}
	v := registry.Version(release.Identity{ID: p.Run.RuleID, Version: p.Run.RuleVersion})
	if v != nil && v.Artifact == p.Run.Artifact {
		p.Version = v
		p.HasKeys = registry.HasKeys()
	}
	c := card{Name: "Approval", Tone: layout.Bad, Verdict: "Not a published run"}
	breach := registry.Breach(p.Run)
	switch {
	case v == nil:
		c.Verdict = "Not in the registry"
		c.Detail = "The registry has no such version. " + sentence(breach)
	case breach != "":
		c.Detail = sentence(breach)
	case !p.HasKeys:
		c.Tone = layout.Doubt
		c.Verdict = "Signatures not checked"
		c.Detail = fmt.Sprintf("The registry says that %s approved it, "+
			"but without --trusted-keys that name is only a label.", v.Approver)
	default:
		c.Tone = layout.Good
		c.Verdict = "Approved by " + v.Approver
		c.Detail = "Two trusted keys signed this version, and it was published when it was chosen."
	}
	return c
}

func (p *runPage) show(r *http.Request, program *rule.Program, j *reprise.Journal) {
	const effectsPerPage = 50
	p.Input = listJSON(j.Input, maxListed)
	p.Output = listJSON(j.Output, maxListed)
	entries, pages := paged(r, "effects", j.Tape.Entries(), effectsPerPage)
	for i := range entries {
		p.Effects = append(p.Effects, effectOf(&entries[i]))
	}
	p.EffectPages = pages
	if sources := receipt.Sources(p.Run, program, j); len(sources) > maxSources {
		p.ManySources = len(sources)
	} else {
		p.Sources = sources
	}
}

// replay runs the archived rule again, with nothing live, to show the path that it took and to answer the Replay button.
func (s *Site) replay(r *http.Request, p *runPage) error {
	asked := r.Method == http.MethodPost
	p.Replayable = record.RuntimeOf(p.Run).HasArtifact
	if !p.Replayable {
		p.NoSource = "This is a run of a Go function. Only the program that has the function can replay it."
		return nil
	} else if !asked && p.Run.Instructions > maxExplained && !r.URL.Query().Has("source") {
		p.NoSource = "This is a long run. Replay it to see the path that it took."
		return nil
	}
	began := time.Now()
	e, err := s.archive().Explain(r.Context(), p.Run)
	switch {
	case isFault(err):
		p.Replay = &card{Tone: layout.Bad, Verdict: "Replay failed", Detail: sentence(err.Error())}
	case err != nil && !errors.Is(err, ledger.ErrNewerFormat):
		return err
	case err != nil:
		p.Replay = &card{Tone: layout.Doubt, Verdict: "Replay inconclusive", Detail: sentence(err.Error())}
	case e.Verdict.Outcome != reprise.Passed:
		p.Replay = &card{
			Tone:    toneOf(e.Verdict.Outcome),
			Verdict: "Replay " + string(e.Verdict.Outcome),
			Detail:  sentence(e.Verdict.Reason),
		}
		if len(e.Verdict.Paths) > 0 {
			p.Replay.Detail += " It differs at " + sentence(strings.Join(e.Verdict.Paths, ", "))
		}
	default:
		p.Source, p.SourcePages = paged(r, "source", explained(e), linesPerPage)
		if asked {
			p.Replay = &card{
				Tone:    layout.Good,
				Verdict: "Replay passed",
				Detail: fmt.Sprintf(
					"With nothing live, the archived rule asked for the same %s and gave the same output in the "+
						"same %s. That took %s.",
					layout.Count(p.EffectPages.Total, "effect"), layout.Count(p.Run.Instructions, "instruction"),
					layout.Duration(time.Since(began))),
			}
		}
		return nil
	}
	p.NoSource = "The run does not replay, so the path that it took is not known."
	return nil
}
