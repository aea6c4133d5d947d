package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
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
		Long: `Verifies that every record is a step that was allowed, as every reader of a registry does.
With --trusted-keys, each version that was approved must be signed by two different ones.

Exits 6 if a check fails, and 8 if the registry is empty or its last line is torn.`,
		Example: "  reprise release verify\n  reprise release verify --trusted-keys trusted.keys --anchor \"$(cat " +
			"registry.hash)\"",
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return c.verify(cmd.Context(), anchors) },
	}
	cmd.Flags().StringArrayVar(&anchors, "anchor", nil,
		"fail unless the record with this `hash` is in the registry (repeatable)")
	return cmd
}

func (c *releaseCommand) verify(ctx context.Context, hashes []string) error {
	anchors, err := parseAnchors(hashes)
	if err != nil {
		return err
	}
	registry, err := c.readRegistry(ctx, c.registry, c.trusted)
	if err != nil && !check.IsFault(err) {
		return err
	}
	var found check.Aspect
	if err != nil {
		found.Findings = []check.Finding{check.FindingOf(err)}
	} else {
		found = check.Registry(registry, anchors)
	}
	report := registryReportOf(registry, found)
	var problem error
	if !report.OK {
		problem = outcome.Exit(found.Outcome().ExitCode(), errors.New(report.Error))
	}
	if c.json {
		return cmp.Or(c.printJSON(report), problem)
	}
	if report.OK {
		printRegistryCheck(c.stdout, found)
	}
	return problem
}

// registryReportOf returns the JSON form of a check. registry is nil if it did not verify when it was read.
func registryReportOf(registry *release.Registry, found check.Aspect) *registryReport {
	r := &registryReport{OK: found.Outcome() == outcome.Passed, NotChecked: check.Texts(found.With(outcome.Skipped))}
	if !r.OK {
		problems := found.MostSevere()
		r.Line = problems[0].Line
		r.Error = strings.Join(check.Texts(problems), "\n")
	}
	if registry == nil {
		return r
	}
	r.Records = registry.Head.Line
	r.Versions = len(registry.All())
	r.Signatures = registry.HasKeys()
	if r.Records > 0 {
		r.Head = &registry.Head.Hash
	}
	return r
}

func printRegistryCheck(w io.Writer, found check.Aspect) {
	fmt.Fprintln(w, good("ok:"), strings.Join(check.Texts(found.With(outcome.Passed)), "\n"))
	for _, f := range found.With(outcome.Skipped) {
		printNote(w, "not checked: "+f.Text)
	}
}
