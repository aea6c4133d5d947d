package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

const casesUsage = "the JSON `file` of cases (default RULE-STEM.cases.json)"

type evidenceCommand struct {
	*app
	cases, output, verify string
	json                  bool
}

func newEvidenceCommand(a *app) *cobra.Command {
	c := &evidenceCommand{app: a}
	cmd := &cobra.Command{
		Use:   "evidence RULE | --verify FILE [RULE]",
		Short: "Run a rule's cases, and write the evidence",
		Long: `Runs named cases against the rule's exact artifact, with nothing live, and writes a bundle
with their verdicts, their hashes and their coverage. A terminal gets only its summary.
The cases are a JSON array:

  [{"name": "small order", "input": {"amount": 10}, "expected": {"total": 12}}]

In place of "expected" a case may have "expected_error" or "expected_pause", with the
message or true. Its "effects" answer the rule's calls. "reprise show --as-case"
makes a case of a recorded run.

--verify holds a bundle against its own hash. Given the rule too, it runs the cases
again and holds the bundle against them.

Exits 6 if a case fails or a bundle does not verify.`,
		Example: `  reprise evidence pricing.dvl --output pricing.evidence.json
  reprise evidence --verify pricing.evidence.json pricing.dvl`,
		Args: func(cmd *cobra.Command, args []string) error {
			if c.verify != "" && len(args) == 0 {
				return nil
			}
			return arguments("the rule")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.verify != "" {
				return c.check(cmd.Context(), args)
			}
			return c.run(cmd.Context(), args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.cases, "cases", "", casesUsage)
	flags.StringVarP(&c.output, "output", "o", "", "write the bundle to this `file`, and not to standard output")
	flags.StringVar(&c.verify, "verify", "", "check the bundle in this `file`")
	flags.BoolVar(&c.json, "json", false, "print one JSON object on one line")
	cmd.MarkFlagsMutuallyExclusive("output", "verify")
	return cmd
}

// tryCases compiles a rule, runs its cases and shows the ones that fail. repeating is as in [release.CaseOptions].
func (a *app) tryCases(ctx context.Context, path, casesFlag string, repeating ledger.Digest) (*rule.Program, *release.Evidence, error) {
	opts, err := a.ruleOptions()
	if err != nil {
		return nil, nil, err
	}
	program, err := rule.CompileFile(path, opts.Limits.Limits)
	if err != nil {
		return nil, nil, err
	} else if !program.Header().Governed() {
		return nil, nil, fmt.Errorf("%s: %w", path, release.ErrUngoverned)
	}
	cases, err := release.ReadCases(cmp.Or(casesFlag, release.CasesPath(path)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("the rule has no cases: %w\nhint: write them there, or name their file with --cases; see reprise evidence --help", err)
	} else if err != nil {
		return nil, nil, err
	}
	bar := a.progress("running cases", 0)
	evidence, failures, err := release.RunCases(ctx, program, cases, release.CaseOptions{
		Limits: opts.Limits.Limits, Providers: slices.Collect(maps.Keys(opts.Models)), Progress: bar.set, Repeating: repeating,
	})
	bar.stop()
	printFailures(a.stderr, failures)
	return program, evidence, err
}

func (c *evidenceCommand) run(ctx context.Context, path string) error {
	if err := notAnInput("output", c.output, path, cmp.Or(c.cases, release.CasesPath(path))); err != nil {
		return err
	}
	program, evidence, err := c.tryCases(ctx, path, c.cases, ledger.Digest{})
	if err != nil {
		return err
	}
	if c.output != "" {
		if err := durable.WriteFile(c.output, evidence.JSON()); err != nil {
			return outcome.Exit(outcome.ExitStorage, err)
		}
	}
	summary := c.stderr
	switch {
	case c.json:
		err = c.printJSON(evidence)
	case c.output == "" && isTerminal(c.stdout): // the bundle would push the failures off the screen
		defer c.notef("to keep the bundle of evidence, add --output FILE")
	case c.output == "":
		text := evidence.JSON()
		err = c.printJSONText(text[:len(text)-1])
	default:
		summary = c.stdout
	}
	printEvidence(summary, evidence, program)
	return cmp.Or(err, releaseError(evidence.Err()))
}

type evidenceCheck struct {
	OK       bool              `json:"ok"`
	Error    string            `json:"error,omitzero"`
	Repeated bool              `json:"repeated"` // the cases were run again
	Evidence *release.Evidence `json:"evidence,omitzero"`
}

func (c *evidenceCommand) check(ctx context.Context, args []string) error {
	if c.cases != "" && len(args) == 0 {
		return usagef("--cases needs the rule to run them on")
	}
	text, err := release.ReadText(c.verify)
	if err != nil {
		return err
	}
	var program *rule.Program
	evidence, err := release.ParseEvidence(text)
	var fresh *release.Evidence
	if err == nil && len(args) > 0 {
		if program, fresh, err = c.tryCases(ctx, args[0], c.cases, evidence.Artifact); err != nil {
			return err
		}
	}
	if err == nil {
		err = evidence.Verify(fresh)
	}
	report := evidenceCheck{OK: err == nil, Repeated: program != nil, Evidence: evidence}
	if err != nil {
		err = fmt.Errorf("%s: %w", c.verify, err)
		report.Error = err.Error()
	}
	if c.json {
		return cmp.Or(c.printJSON(report), releaseError(err))
	} else if err != nil {
		return releaseError(err)
	}
	fmt.Fprintln(c.stdout, good("ok:"), "the evidence is intact")
	printEvidence(c.stdout, evidence, program)
	if program == nil {
		fmt.Fprintln(c.stdout, faint("not checked: that the cases were run, since anyone can make a hash; name the rule to run them again"))
	} else {
		fmt.Fprintln(c.stdout, "the rule compiles to that artifact, and its cases give the same again")
	}
	if evidence.Backtest != nil {
		printNote(c.stdout, "not checked: the backtest, which needs its log; run reprise backtest")
	}
	return nil
}
