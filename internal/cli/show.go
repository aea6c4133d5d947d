package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/diff"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type showCommand struct {
	*app
	line          int64
	journal       string
	explain, json bool
	asCase        bool
}

// shownRun is one record with what was archived for it.
type shownRun struct {
	Line        int64                `json:"line"`
	Hash        ledger.Digest        `json:"sha256"`
	Record      jsontext.Value       `json:"record"`
	Input       jsontext.Value       `json:"input,omitzero"`
	Effects     []jsontext.Value     `json:"effects,omitzero"`
	Output      jsontext.Value       `json:"output,omitzero"`
	Unavailable string               `json:"unavailable,omitzero"` // why those three are absent
	Explanation *reprise.Explanation `json:"explanation,omitzero"`

	run     *reprise.Record // nil for a record of another kind
	journal *reprise.Journal
}

func newShowCommand(a *app) *cobra.Command {
	c := &showCommand{app: a}
	cmd := &cobra.Command{
		Use:   "show LOG --line N | TAPE",
		Short: "Print one run, or a tape file",
		Long: `Prints a run's version, input, effects and output, after verifying its journal against its record.

--explain replays the run, with nothing live, and shows its source with the lines that
ran, each condition's verdict and each value assigned.`,
		Example: `  reprise show audit.jsonl --line 3
  reprise show audit.jsonl --line 3 --explain
  reprise show audit.jsonl --line 3 --as-case
  reprise show testdata/TestCheckout.tape.jsonl`,
		Args: arguments("the audit log or tape file"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.Var((*lineFlag)(&c.line), "line", "the `number` of the record")
	flags.StringVar(&c.journal, "journal", "", journalUsage)
	flags.BoolVar(&c.explain, "explain", false, "show why the run gave its result")
	flags.BoolVar(&c.asCase, "as-case", false, `print the run as a case for "reprise evidence", with its real input and answers`)
	cmd.MarkFlagsMutuallyExclusive("as-case", "explain")
	flags.BoolVar(&c.json, "json", false, "print one JSON object")
	return cmd
}

func (c *showCommand) run(ctx context.Context, location string) error {
	switch isTape := diff.IsTape(location); {
	case isTape && (c.line != 0 || c.explain || c.asCase):
		return usagef("--line, --explain and --as-case are for an audit log, but %s is a tape", location)
	case isTape:
		return c.showTape(location, c.json)
	}
	return c.withRun(ctx, location, c.journal, c.line, func(r *archivedRun) error {
		if c.asCase {
			return c.showCase(ctx, r)
		}
		shown := &shownRun{Line: r.stored.Line, Hash: r.stored.Hash, Record: r.stored.Raw, run: r.record}
		problem := c.load(ctx, r, shown)
		if c.json {
			return errors.Join(c.startReport("").summarize(shown), problem)
		}
		var text bytes.Buffer
		printRun(&text, shown)
		_, err := c.stdout.Write(text.Bytes())
		return errors.Join(outputError(err), problem)
	})
}

// load adds what was archived. A journal that verification skips is an error only with --explain.
func (c *showCommand) load(ctx context.Context, r *archivedRun, shown *shownRun) (err error) {
	if c.explain && (r.record == nil || !record.RuntimeOf(r.record).HasArtifact) {
		return outcome.Exit(outcome.ExitInconclusive, errors.New("only a rule's run can be explained"))
	} else if r.record == nil {
		return nil
	}
	found := check.Run(ctx, r.log, r.store, r.record)
	shown.journal = found.Journal
	if err := r.errorOf(found); err != nil {
		shown.Unavailable = err.Error()
		if found.Outcome == outcome.Skipped && !c.explain {
			return nil
		}
		return err
	}
	shown.Input, shown.Output, shown.Effects = shown.journal.Input, shown.journal.Output, []jsontext.Value{}
	for _, entry := range shown.journal.Tape.Entries() {
		text, err := entry.AppendJSON(nil)
		if err != nil {
			return err
		}
		shown.Effects = append(shown.Effects, text)
	}
	if !c.explain {
		return nil
	}
	explanation, err := reprise.NewArchive(r.store.NewReader()).Explain(ctx, r.record)
	if err != nil {
		return readingError(err)
	}
	if explanation.Verdict.Outcome != reprise.Passed {
		return outcome.Exit(outcome.ExitVerifyFailed, fmt.Errorf("the run does not replay, so it cannot be explained: %s", describeVerdict(explanation.Verdict)))
	}
	shown.Explanation = explanation
	return nil
}

func printRun(w io.Writer, s *shownRun) {
	part := func(label, content string) {
		if content != "" {
			fmt.Fprintf(w, "%s %s\n", faint(fmt.Sprintf("%-9s", label)), text.Escape(content))
		}
	}
	r := s.run
	if r == nil {
		fmt.Fprintln(w, heading(fmt.Sprintf("line %d is not a run", s.Line)))
		part("hash", s.Hash.String())
		part("record", string(s.Record))
		return
	}
	fmt.Fprintln(w, heading(fmt.Sprintf("line %d: %s@%s, %s", s.Line, text.Escape(r.RuleID), text.Escape(r.RuleVersion), r.Ending())))
	part("time", r.Time.UTC().Format(time.RFC3339))
	part("hash", s.Hash.String())
	part("artifact", r.Artifact.String())
	if r.Instructions < 0 {
		part("runtime", r.Runtime+" "+r.RuntimeVersion)
	} else {
		part("runtime", r.Runtime+" "+r.RuntimeVersion+", "+text.Count(r.Instructions, "instruction"))
	}
	part("labels", text.Labels(r.Labels))
	part("as of", r.AsOf)
	if !r.Resumes.IsZero() {
		part("resumes", r.Resumes.String())
	}
	if s.journal == nil {
		part("input", "sha256 "+r.Input.String())
		part("output", "sha256 "+r.Output.String())
		part("journal", "not shown: "+s.Unavailable)
		return
	}
	part("input", string(s.Input))
	part("output", string(s.Output))
	part("effects", fmt.Sprint(s.journal.Tape.Len()))
	for _, entry := range s.journal.Tape.Entries() {
		printTapeEntry(w, entry)
	}
	if s.Explanation != nil {
		printExplanation(w, s.Explanation)
	}
}
