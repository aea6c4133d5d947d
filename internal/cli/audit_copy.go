package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/logcopy"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type auditCopyCommand struct {
	*app
	fromJournal, toJournal string
	logOnly, json          bool
}

func newAuditCopyCommand(a *app) *cobra.Command {
	c := &auditCopyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "audit-copy FROM TO",
		Short: "Copy an audit log and its attachments to another file or back end",
		Long: `FROM and TO are files or postgres:// URLs. Records and attachments keep their
bytes, so hashes, seals and receipts stay valid. Run it again to finish an
interrupted copy, or to add what is new and remove what has been erased.

Nothing is copied unless FROM's chain verifies and TO is absent, empty or an
earlier state of FROM. Exits 6 if FROM is damaged and 4 if TO, or its journal, is another log's.
Exits 8, after copying, if FROM is known to have lost records.`,
		Example: `  reprise audit-copy audit.jsonl postgres://reprise@db/audit --to-journal s3://acme/audit
  reprise audit-copy postgres://reprise@db/audit for-auditor.jsonl --from-journal s3://acme/audit`,
		Args: arguments("the log to copy", "the log to copy it to"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.fromJournal, "from-journal", "", "read attachments from this `directory` or s3:// URL (default FROM.attachments)")
	flags.StringVar(&c.toJournal, "to-journal", "", "write attachments to this `directory` or s3:// URL (default TO.attachments)")
	flags.BoolVar(&c.logOnly, "log-only", false, "copy no attachments, and so no inputs or outputs")
	flags.BoolVar(&c.json, "json", false, "print the report as one JSON object")
	cmd.MarkFlagsMutuallyExclusive("log-only", "from-journal")
	cmd.MarkFlagsMutuallyExclusive("log-only", "to-journal")
	return cmd
}

// chooseJournals leaves attachments out only if asked to, or if a file log has none beside it.
func (c *auditCopyCommand) chooseJournals(from, to string) error {
	if !c.logOnly && c.fromJournal == "" && c.toJournal == "" && scheme(from) == "" {
		_, err := os.Stat(defaultJournal(from))
		c.logOnly = errors.Is(err, os.ErrNotExist)
	}
	c.fromJournal, c.toJournal = cmp.Or(c.fromJournal, defaultJournal(from)), cmp.Or(c.toJournal, defaultJournal(to))
	switch {
	case c.logOnly:
	case c.fromJournal == "":
		return usagef("say where FROM's attachments are with --from-journal, or pass --log-only")
	case c.toJournal == "":
		return usagef("say where TO's attachments go with --to-journal, or pass --log-only")
	}
	return nil
}

func (c *auditCopyCommand) open(ctx context.Context, log, journal string, opts ledger.Options) (side logcopy.Side, err error) {
	if side.Log, err = c.openLog(ctx, log, opts); err != nil || c.logOnly {
		return side, err
	}
	if side.Store, err = c.openStore(ctx, journal, opts); err != nil {
		_ = side.Log.Close() // nothing was written
	}
	return side, err
}

func (c *auditCopyCommand) close(side logcopy.Side) {
	err := side.Log.Close()
	if side.Store != nil {
		err = errors.Join(err, side.Store.Close())
	}
	if err != nil {
		c.notef("%v", err)
	}
}

func (c *auditCopyCommand) run(ctx context.Context, fromLog, toLog string) error {
	withoutAnswers := c.logOnly // only if that was asked for
	if err := c.chooseJournals(fromLog, toLog); err != nil {
		return err
	}
	from, err := c.open(ctx, fromLog, c.fromJournal, ledger.Options{})
	if err != nil {
		return err
	}
	defer c.close(from)
	from.WithoutAnswers = withoutAnswers
	to, err := c.open(ctx, toLog, c.toJournal, ledger.Options{Write: true})
	if err != nil {
		return err
	}
	defer c.close(to)

	bar := c.progress("copying", 0)
	report, err := logcopy.Copy(ctx, from, to, bar.add)
	bar.stop()
	if err != nil {
		return copyError(err)
	}
	if report.Torn > 0 {
		c.notef("%s ends in a torn line, which is no record and was not copied", from.Log)
	}
	if report.Erased > 0 {
		c.notef("removed the journals of %s from the copy, which the log lists as erased", text.Count(report.Erased, "run"))
	}
	if report.MarksDenied {
		c.notef("you may not read %s, so the copy lacks any trace of a run that was killed", from.Log.Marks())
	}
	if err := c.print(report, to); err != nil {
		return err
	}
	var reason error
	if report.Reached > 0 {
		reason = fmt.Errorf("%s\nhint: the copy has all that is there and takes that as its end, "+
			"which is right for a restore and not for a backup", marks.DescribeCutShort(from.Log.String(), report.Reached))
	}
	return outcome.Exit(report.Verdict().ExitCode(), reason)
}

// copyError adds the exit code and the next step to an error of [logcopy.Copy].
func copyError(err error) error {
	_, unerased := errors.AsType[*logcopy.ErasureError](err)
	_, atDestination := errors.AsType[*logcopy.WriteError](err)
	switch {
	case unerased:
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("%w\n"+
			`hint: run "reprise audit-verify" on the copy for the lines, and "reprise erase" on those, `+
			"with --other-log none if the copy has its store to itself", err))
	case errors.Is(err, logcopy.ErrDiverged), errors.Is(err, ledger.ErrOtherLog):
		return outcome.Exit(outcome.ExitRefused, err)
	case atDestination, errors.Is(err, context.Canceled), errors.Is(err, logcopy.ErrErasedMeanwhile):
		return outcome.Exit(outcome.ExitStorage, fmt.Errorf("%w; run the command again to carry on", err))
	case errors.Is(err, ledger.ErrMissing):
		err = fmt.Errorf("no record was copied: %w\n"+
			"hint: check --from-journal; if the journal is lost for good, --log-only now adds the records", err)
	}
	return readingError(err)
}

func (c *auditCopyCommand) print(report logcopy.Report, to logcopy.Side) error {
	var head *ledger.Digest
	if report.Head.Line > 0 {
		head = &report.Head.Hash
	}
	if c.json {
		return c.printJSON(struct {
			Records     int64          `json:"records"`
			Head        *ledger.Digest `json:"head"`
			Copied      int64          `json:"copied_records"`
			Attachments int64          `json:"copied_attachments"`
			Marks       int64          `json:"copied_marks"`
			LogOnly     bool           `json:"log_only"`
		}{report.Head.Line, head, report.Records, report.Attachments, report.Marks, c.logOnly})
	}
	s := fmt.Sprintf("copied %s to %s, which now has %d\n", text.Count(report.Records, "record"), text.Escape(to.Log.String()), report.Had+report.Records)
	if c.logOnly {
		s += "copied only the log, and no attachments\n"
	} else {
		s += fmt.Sprintf("copied %s and %s to %s\n", text.Count(report.Attachments, "attachment"), text.Count(report.Marks, "mark"), text.Escape(to.Store.String()))
	}
	if head != nil {
		s += fmt.Sprintf("latest hash: %s\n", head)
	}
	_, err := fmt.Fprint(c.stdout, s)
	return outputError(err)
}
