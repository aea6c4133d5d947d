package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

// registryReport is the result of release verify. OK is true exactly when it exits 0.
type registryReport struct {
	OK         bool           `json:"ok"`
	Records    int64          `json:"records"`
	Head       *ledger.Digest `json:"head"`
	Versions   int            `json:"versions"`
	Signatures bool           `json:"signatures_checked"`
	Line       int64          `json:"line,omitzero"`
	Error      string         `json:"error,omitzero"`
	NotChecked []string       `json:"not_checked"`
}

func (c *releaseCommand) newVerify() *cobra.Command {
	var anchors []string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check a registry's chain, artifacts, evidence and signatures",
		Long: `Holds every record against the rules of release, as every reader of a registry does.
With --trusted-keys, each version that was approved must be signed by two different ones.

Exits 6 if a check fails, and 8 if the registry is empty or its last line is torn.`,
		Example: "  reprise release verify\n  reprise release verify --trusted-keys trusted.keys --anchor \"$(cat registry.hash)\"",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := new(registryReport)
			registry, err := c.readRegistry(cmd.Context(), c.registry, c.trusted)
			if err == nil {
				err = report.check(registry, anchors)
			}
			if e, ok := errors.AsType[*outcome.Error](err); err != nil && (!ok || e.Code == outcome.ExitUsage) {
				return err
			}
			report.OK = err == nil
			if err != nil {
				report.Error = err.Error()
				report.Line, _ = faultLine(err)
				if report.Line == 0 {
					if invalid, ok := errors.AsType[*release.InvalidError](err); ok {
						report.Line = invalid.Line
					}
				}
			}
			if c.json {
				return cmp.Or(c.printJSON(report), err)
			} else if err == nil {
				report.print(c.stdout)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&anchors, "anchor", nil, "fail unless the record with this `hash` is in the registry (repeatable)")
	return cmd
}

func (r *registryReport) check(registry *release.Registry, anchors []string) error {
	r.Records, r.Versions, r.Signatures = registry.Head.Line, len(registry.All()), registry.HasKeys()
	if r.Records > 0 {
		r.Head = &registry.Head.Hash
	}
	faults, anchored := registry.CheckSignatures(), int64(0)
	for _, text := range anchors {
		anchor, err := ledger.ParseDigest(text)
		if err != nil {
			return usagef("--anchor: %v", err)
		}
		line := registry.LineOf(anchor)
		anchored = max(anchored, line)
		if line == 0 {
			faults = append(faults, &release.InvalidError{Reason: fmt.Sprintf("no record has the anchor's hash %v: the registry was cut or rewritten", anchor)})
		}
	}
	if anchored == 0 {
		r.NotChecked = append(r.NotChecked, "that the tail was not cut or replaced; keep the latest hash elsewhere and give it as --anchor")
	} else {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("that records after line %d were not cut or replaced", anchored))
	}
	if !registry.HasKeys() {
		r.NotChecked = append(r.NotChecked, "signatures, so names are only labels; give --trusted-keys")
	} else if n := registry.UnsignedSteps(); n > 0 {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("who published or retired, in %s with no trusted signature; those steps take --key too", text.Count(n, "record")))
	}
	r.NotChecked = append(r.NotChecked, `that the cases and backtests were run as the evidence says; "reprise evidence --verify" runs the cases again`)
	switch {
	case faults != nil:
		return releaseError(errors.Join(faults...))
	case registry.Torn > 0:
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("line %d of %s is torn, as after a crash or a full disk; the %s before it verified, and the next step sets it aside",
			r.Records+1, registry.Path, text.Count(r.Records, "record")))
	case r.Records == 0:
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("%s has no records, so nothing was checked", registry.Path))
	}
	return nil
}

func (r *registryReport) print(w io.Writer) {
	fmt.Fprintf(w, "%s the chain of %s is intact, with the artifacts and evidence of %s\nlatest hash: %v\n",
		good("ok:"), text.Count(r.Records, "record"), text.Count(r.Versions, "version"), r.Head)
	if r.Signatures {
		fmt.Fprintln(w, "every version that was approved is signed by two different trusted keys")
	}
	for _, line := range r.NotChecked {
		printNote(w, "not checked: "+line)
	}
}
