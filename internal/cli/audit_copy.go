package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/logcopy"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type auditCopyCommand struct {
	*app
	fromStore, toStore string
	logOnly, json      bool
}

func newAuditCopyCommand(a *app) *cobra.Command {
	c := &auditCopyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "audit-copy FROM TO",
		Short: "Copy an audit log and its attachments to another file or back end",
		Long: `FROM and TO are files, or postgres:// or postgresql:// URLs. Records and attachments
are copied byte for byte, so hashes, seals and receipts stay valid. Run it again to
finish after an interruption, or to add what is new and remove what has been erased.

Nothing is copied unless FROM's chain verifies and TO is absent, empty or an earlier
state of FROM. Exits 6 if FROM is damaged, and 4 if TO or its store belongs to another
log. Exits 8, after copying, if FROM is known to have lost records.`,
		Example: `  reprise audit-copy audit.jsonl postgres://reprise@db/audit --to-journal s3://acme/audit
  reprise audit-copy postgres://reprise@db/audit for-auditor.jsonl --from-journal s3://acme/audit`,
		Args: arguments("the log to copy", "the log to copy it to"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.fromStore, "from-journal", "",
		"the source's store: "+storeForms+" (default FROM.attachments)")
	flags.StringVar(&c.toStore, "to-journal", "",
		"the destination's store: "+storeForms+" (default TO.attachments)")
	flags.BoolVar(&c.logOnly, "log-only", false, "copy no attachments, and so no inputs or outputs")
	flags.BoolVar(&c.json, "json", false, "print the report as one JSON object")
	cmd.MarkFlagsMutuallyExclusive("log-only", "from-journal")
	cmd.MarkFlagsMutuallyExclusive("log-only", "to-journal")
	return cmd
}

func (c *auditCopyCommand) run(ctx context.Context, fromLog, toLog string) error {
	askedForLogOnly := c.logOnly
	if err := c.chooseStores(fromLog, toLog); err != nil {
		return err
	}
	from, err := c.open(ctx, fromLog, c.fromStore, ledger.Options{})
	if err != nil {
		return err
	}
	defer c.close(from)
	from.WithoutAnswers = askedForLogOnly
	to, err := c.open(ctx, toLog, c.toStore, ledger.Options{Write: true})
	if err != nil {
		return err
	}
	defer c.close(to)

	bar := c.progress("copying", 0)
	report, err := logcopy.Copy(ctx, from, to, bar.add)
	bar.stop()
	if err != nil {
		return copyErrors.classify(err)
	}
	return c.finish(report, from, to)
}

// chooseStores fills in the default stores. Attachments are left out only with --log-only,
// or if the source is a file with no store beside it.
func (c *auditCopyCommand) chooseStores(from, to string) error {
	if !c.logOnly && c.fromStore == "" && c.toStore == "" && !isURL(from) {
		_, err := os.Stat(defaultStore(from))
		c.logOnly = errors.Is(err, os.ErrNotExist)
	}
	c.fromStore = cmp.Or(c.fromStore, defaultStore(from))
	c.toStore = cmp.Or(c.toStore, defaultStore(to))
	switch {
	case c.logOnly:
	case c.fromStore == "":
		return usagef("say where FROM's attachments are with --from-journal, or pass --log-only")
	case c.toStore == "":
		return usagef("say where TO's attachments go with --to-journal, or pass --log-only")
	}
	return nil
}

func (c *auditCopyCommand) open(ctx context.Context, log, store string, opts ledger.Options) (logcopy.Side, error) {
	var side logcopy.Side
	var err error
	if side.Log, err = c.openLog(ctx, log, opts); err != nil || c.logOnly {
		return side, err
	}
	if side.Store, err = openStore(ctx, store, opts); err != nil {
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

// finish prints the report, and returns an error with the exit code of its verdict.
func (c *auditCopyCommand) finish(report logcopy.Report, from, to logcopy.Side) (err error) {
	if report.Torn > 0 {
		c.notef("%s ends in a torn line, which is not a record and was not copied", from.Log)
	}
	if report.Erased > 0 {
		c.notef("removed the journals of %s from the destination, because the log lists them as erased",
			text.Count(report.Erased, "run"))
	}
	if report.MarksDenied {
		c.notef("you may not read %s, so the destination lacks any trace of a run that was killed", from.Log.Marks())
	}
	if c.json {
		err = c.printJSON(render.LogCopyJSON(report, to))
	} else {
		err = outcome.Storage(render.LogCopy(c.stdout, report, to))
	}
	if err != nil {
		return err
	}
	var reason error
	if report.Reached > 0 {
		reason = withHint(errors.New(marks.DescribeCutShort(from.Log.String(), report.Reached)),
			"the destination has the records that remain, and does not know that others were lost; "+
				"that is right for a restore, but not for a backup")
	}
	return outcome.Exit(report.Verdict().ExitCode(), reason)
}
