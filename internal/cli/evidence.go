package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

const casesUsage = "the JSON `file` of cases (default RULE-STEM.cases.json)"

type evidenceCommand struct {
	*app
	cases, output, verifyPath string
	json                      bool
}

func newEvidenceCommand(a *app) *cobra.Command {
	c := &evidenceCommand{app: a}
	cmd := &cobra.Command{
		Use:   "evidence RULE | --verify FILE [RULE]",
		Short: "Run a rule's cases, and write the evidence",
		Long: `Runs named cases against the rule's exact artifact, with nothing live. The evidence has
each case's verdict and hashes, and their coverage. On a terminal only its summary is printed.
The cases are a JSON array:

  [{"name": "small order", "input": {"amount": 10}, "expected": {"total": 12}}]

Instead of "expected", a case may have "expected_error" or "expected_pause", with the
message or true. An input that the rule refuses counts as an error. Its "effects" answer
the rule's calls, but not its reads of files that are part of the version.
"reprise show --as-case" turns a recorded run into a case.

--verify checks evidence against its own hash. If you name the rule too, it runs the
cases again and compares the results.

Exits 6 if a case fails or the evidence does not verify.`,
		Example: `  reprise evidence pricing.dvl --output pricing.evidence.json
  reprise evidence --verify pricing.evidence.json pricing.dvl`,
		Args: func(cmd *cobra.Command, args []string) error {
			if c.verifyPath != "" && len(args) == 0 {
				return nil
			}
			return arguments("the rule")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.verifyPath != "" {
				return c.verify(cmd.Context(), args)
			}
			return c.run(cmd.Context(), args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.cases, "cases", "", casesUsage)
	flags.StringVarP(&c.output, "output", "o", "", "write the evidence to this `file` instead of standard output")
	flags.StringVar(&c.verifyPath, "verify", "", "check the evidence in this `file`")
	flags.BoolVar(&c.json, "json", false, "print one JSON object on one line")
	cmd.MarkFlagsMutuallyExclusive("output", "verify")
	return cmd
}

// runCases compiles a rule, runs its cases, and prints its warnings and the cases that fail.
// repeating is as in [release.CaseOptions].
func (a *app) runCases(
	ctx context.Context, path, casesFlag string, repeating ledger.Digest,
) (*rule.Program, *release.Evidence, error) {
	opts, err := a.ruleOptions()
	if err != nil {
		return nil, nil, err
	}
	program, err := rule.CompileFileWith(path, compileOptions(&opts))
	if err != nil && !repeating.IsZero() {
		program = release.EarlierProgram(path, opts.Limits.Limits, repeating)
	}
	if program == nil {
		return nil, nil, err
	}
	if repeating.IsZero() {
		a.printDiagnostics(render.CheckedFile{Warnings: program.Warnings()})
	}
	if !program.Header().Governed() {
		return nil, nil, fmt.Errorf("%s: %w", path, release.ErrUngoverned)
	}
	cases, err := release.ReadCases(cmp.Or(casesFlag, release.CasesPath(path)))
	if errors.Is(err, fs.ErrNotExist) {
		err = withHint(fmt.Errorf("the rule has no cases: %w", err),
			"write them there, or name their file with --cases; see reprise evidence --help")
	}
	if err != nil {
		return nil, nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	bar := a.progress("running cases", 0)
	evidence, failures, err := release.RunCases(ctx, program, cases, release.CaseOptions{
		Limits:    opts.Limits.Limits,
		Providers: slices.Collect(maps.Keys(opts.Models)),
		Dir:       dir,
		Progress:  bar.set,
		Repeating: repeating,
	})
	bar.stop()
	render.CaseFailures(a.stderr, failures)
	return program, evidence, err
}

func (c *evidenceCommand) run(ctx context.Context, path string) error {
	if err := checkOutputPath("output", c.output, path, cmp.Or(c.cases, release.CasesPath(path))); err != nil {
		return err
	}
	program, evidence, err := c.runCases(ctx, path, c.cases, ledger.Digest{})
	if err != nil {
		return err
	}
	if c.output != "" {
		if err := checkOutputPath("output", c.output, filesOf(program)...); err != nil {
			return err
		}
		if err := durable.WriteFile(c.output, evidence.JSON()); err != nil {
			return outcome.Storage(err)
		}
	}
	summaryTo := c.stderr
	switch {
	case c.json:
		err = c.printJSON(evidence)
	case c.output != "":
		summaryTo = c.stdout
	case isTerminal(c.stdout): // the whole evidence would push the failures off the screen
		defer c.notef("to keep the evidence, add --output FILE")
	default:
		err = c.printJSONText(evidence.JSON())
	}
	render.Evidence(summaryTo, evidence, program)
	return cmp.Or(err, releaseErrors.classify(evidence.Err()))
}

// verify is --verify. args has the rule, if its cases are to be run again.
func (c *evidenceCommand) verify(ctx context.Context, args []string) error {
	if c.cases != "" && len(args) == 0 {
		return usagef("--cases needs the rule to run them on")
	}
	data, err := release.ReadText(c.verifyPath)
	if err != nil {
		return err
	}
	evidence, problem := release.ParseEvidence(data)
	var program *rule.Program
	var repeated *release.Evidence
	if problem == nil && len(args) > 0 {
		if program, repeated, err = c.runCases(ctx, args[0], c.cases, evidence.Artifact); err != nil {
			return err
		}
	}
	if problem == nil {
		problem = evidence.Verify(repeated)
	}

	report := render.EvidenceCheckReport{OK: problem == nil, Repeated: program != nil, Evidence: evidence}
	if problem != nil {
		problem = fmt.Errorf("%s: %w", c.verifyPath, problem)
		report.Error = problem.Error()
	}
	if c.json {
		err = c.printJSON(report)
	} else if report.OK {
		render.EvidenceCheck(c.stdout, evidence, program)
	}
	return cmp.Or(err, releaseErrors.classify(problem))
}
