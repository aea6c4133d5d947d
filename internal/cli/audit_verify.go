package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type auditVerifyCommand struct {
	*app
	journal string
	anchors []string
	seals   sealChecks
	release registryChecks
	json    bool
}

// verifyReport is the result of audit-verify. OK is true exactly when it exits 0.
type verifyReport struct {
	OK      bool           `json:"ok"`
	Records int64          `json:"records"`
	Head    *ledger.Digest `json:"head"`
	Line    int64          `json:"line,omitzero"`
	Error   string         `json:"error,omitzero"`

	ReachedLine int64              `json:"reached_line,omitzero"`
	TornBytes   int64              `json:"torn_bytes,omitzero"`
	AnchorLines []int64            `json:"anchor_lines,omitempty"`
	Seals       *sealsReport       `json:"seals,omitzero"`
	Registry    *release.Audit     `json:"registry,omitzero"`
	Journals    *journalCounts     `json:"journals,omitzero"`
	Unrecorded  []marks.Unrecorded `json:"unrecorded,omitempty"`
	Unerased    []int64            `json:"unerased_lines,omitempty"`
	NotChecked  []string           `json:"not_checked"`

	checked, doubts []string
}

type journalCounts struct {
	Checked      int64 `json:"checked"`
	Unjournaled  int64 `json:"unjournaled"`
	Erased       int64 `json:"erased"`
	Inconclusive int64 `json:"inconclusive"`
}

func newAuditVerifyCommand(a *app) *cobra.Command {
	c := &auditVerifyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "audit-verify LOG",
		Short: "Check an audit log's chain, and its attachments",
		Long: `Reads the whole log, names the first line whose link breaks, and prints the latest
hash. Keep that hash somewhere else: given back as --anchor, it shows that nothing
up to that record has been changed or cut off since. A --seal, made with
"reprise seal", shows the same to anyone who has the signer's public --key.

Every attachment in LOG.attachments, or in --journal, is checked too.

With --registry, every run must have used an artifact that was published at the registry
head that its record names. Those that did not are named.

Exits 6 if a check fails. Exits 8 if the log is empty, if its last line is torn, if it
ends before the line that its journal has seen, or if a run began to write and has no record.`,
		Example: `  reprise audit-verify audit.jsonl
  reprise audit-verify audit.jsonl --anchor "$(cat monday.hash)"
  reprise audit-verify audit.jsonl --seal monday.seal --seal tuesday.seal --key audit.pub
  reprise audit-verify audit.jsonl --registry registry.jsonl --trusted-keys trusted.keys`,
		Args: arguments("the audit log"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.anchors, "anchor", nil, "fail unless the record with this `hash` is in the chain (repeatable)")
	flags.StringVar(&c.journal, "journal", "", journalUsage)
	c.seals.addFlags(flags)
	c.release.addFlags(cmd)
	flags.BoolVar(&c.json, "json", false, "print the report as one JSON object")
	return cmd
}

func (c *auditVerifyCommand) run(ctx context.Context, location string) error {
	var opts reprise.VerifyOptions
	for _, text := range c.anchors {
		anchor, err := ledger.ParseDigest(strings.TrimSpace(text))
		if err != nil {
			return usagef("--anchor: %v", err)
		}
		opts.Anchors = append(opts.Anchors, anchor)
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	opts.Journal, err = c.openJournal(ctx, c.journal, location, ledger.Options{})
	journalDenied := c.journal == "" && errors.Is(err, fs.ErrPermission)
	if err == nil {
		defer opts.Journal.Close()
	} else if !errors.Is(err, errNoJournal) && !journalDenied {
		return err
	}
	if err := c.seals.load(&opts); err != nil {
		if _, faulted := faultLine(err); faulted {
			return c.finishReport(log.String(), &verifyReport{Error: err.Error()})
		}
		return err
	}
	if err := c.release.load(ctx, c.app, &opts); err != nil {
		if e, ok := errors.AsType[*outcome.Error](err); ok && e.Code == outcome.ExitVerifyFailed {
			return c.finishReport(log.String(), &verifyReport{Error: err.Error()})
		}
		return err
	}
	bar := c.progress("verifying", 0)
	opts.Progress = bar.set
	found, err := reprise.Verify(ctx, log, opts)
	bar.stop()

	report := &verifyReport{Records: found.Records, TornBytes: found.Torn}
	if found.Records > 0 {
		report.Head = &found.Head.Hash
	}
	if err == nil {
		err = c.seals.check(report)
	}
	if line, faulted := faultLine(err); faulted {
		report.Line, report.Error = line, err.Error()
	} else if err != nil {
		return readingError(err)
	} else {
		report.describe(&found, opts.Journal != nil)
		if journalDenied || found.MarksDenied {
			report.OK = false
			report.doubts = append(report.doubts, "you may not read the journal or the marks beside the log, so only its chain was checked\n"+
				"hint: get read access to them; or, to check the chain alone, verify a copy of the log's file")
		}
		c.release.describe(report)
	}
	return c.finishReport(log.String(), report)
}

// faultLine reports whether err is a check that failed, and the line that it is about, if any.
func faultLine(err error) (int64, bool) {
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		return broken.Line, true
	}
	if fault, ok := errors.AsType[*reprise.VerifyError](err); ok {
		return fault.Line, true
	}
	return 0, false
}

// describe says what a verification that found no fault did check, and did not.
func (r *verifyReport) describe(found *reprise.Verification, withJournal bool) {
	r.AnchorLines, r.Unrecorded = found.Anchors, found.Unrecorded
	anchored := int64(0)
	if r.Seals != nil {
		anchored = r.Seals.Sealed
	}
	for _, line := range found.Anchors {
		r.checked, anchored = append(r.checked, fmt.Sprintf("the anchor is line %d", line)), max(anchored, line)
	}
	switch anchored {
	case 0:
		r.NotChecked = append(r.NotChecked, "that the tail was not cut or replaced, which a chain alone cannot show; keep the latest hash elsewhere and give it as --anchor, or give a --seal")
	default:
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("that records after line %d were not cut or replaced", anchored))
	}
	if !withJournal {
		r.NotChecked = append(r.NotChecked, "any attachments, since none could be opened beside the log; if they are elsewhere, give --journal")
	} else {
		r.Journals = &journalCounts{found.Journals, found.Unjournaled, found.Erased, found.UnknownRuntime + found.Unexplained}
		r.checked = append(r.checked, "the attachments of "+text.Count(found.Journals, "run")+" are whole and their own")
	}
	if found.Unjournaled > 0 {
		r.NotChecked = append(r.NotChecked, text.Count(found.Unjournaled, "run")+" recorded without a journal")
	}
	if found.Erased > 0 {
		r.NotChecked = append(r.NotChecked, text.Count(found.Erased, "run")+" whose journals were erased")
	}
	r.NotChecked = append(r.NotChecked, "that the host recorded truthful inputs or ran in a protected environment")

	if found.Records == 0 {
		r.doubts = append(r.doubts, "the log has no records, so nothing was checked")
	}
	if found.Torn > 0 {
		r.Line = found.Head.Line + 1
		r.doubts = append(r.doubts, fmt.Sprintf("line %d is torn: its %s are no whole record, as after a crash or a full disk; the next append sets them aside",
			r.Line, text.Count(found.Torn, "byte")))
	}
	r.ReachedLine = found.Reached
	if found.Reached > 0 {
		r.doubts = append(r.doubts, fmt.Sprintf("the log has %s, but was seen to reach line %d: it was rotated or cut, or is a copy that is unfinished or older than its journal\n"+
			`hint: put the missing records back, or run "reprise audit-copy" again`, text.Count(found.Records, "record"), found.Reached))
	}
	if found.Unexplained > 0 {
		r.doubts = append(r.doubts, "the journal of "+text.Count(found.Unexplained, "run")+" is missing, which an erasure among the missing records may account for")
	}
	if found.UnknownRuntime > 0 {
		r.doubts = append(r.doubts, "the attachments of "+text.Count(found.UnknownRuntime, "run")+" could not be checked, since the runtime is unknown; reprise replay names the lines")
	}
	if found.OtherLog {
		r.doubts = append(r.doubts, "the journal belongs to a log that begins with another record: this one was rewritten, or --journal is another log's")
	}
	for _, u := range found.Unrecorded {
		r.doubts = append(r.doubts, text.Escape(describeUnrecorded(u)))
	}
	r.Unerased = found.Unerased
	if r.Unerased != nil {
		r.doubts = append(r.doubts, "an erasure is unfinished: the store still has the journal of "+linesText(r.Unerased)+`; run "reprise erase" again`)
	}
	r.OK = found.Conclusive()
}

func describeUnrecorded(u marks.Unrecorded) string {
	what := fmt.Sprintf("a run of %s@%s began at %s", u.RuleID, u.RuleVersion, u.Started.Format(time.RFC3339))
	if u.Resumes != 0 {
		what = fmt.Sprintf("a claim to resume line %d was taken at %s", u.Resumes, u.Started.Format(time.RFC3339))
	} else if u.Effect != "" {
		what += " to write with " + u.Effect
	}
	if len(u.Labels) > 0 {
		what += " (" + labelsText(u.Labels) + ")"
	}
	return fmt.Sprintf("%s and has no record: it was killed or is still going, and its effects may have happened (marker %s)", what, u.Mark)
}

func (c *auditVerifyCommand) finishReport(log string, r *verifyReport) error {
	code, problem := outcome.ExitOK, error(nil)
	if r.Error != "" {
		code, problem = outcome.ExitVerifyFailed, fmt.Errorf("%s failed verification: %s", log, r.Error)
	} else if r.doubts != nil {
		r.Error = strings.Join(r.doubts, "\n")
		code, problem = outcome.ExitInconclusive, errors.New(r.Error)
	}
	if c.json {
		if err := c.printJSON(r); err != nil {
			return err
		}
	} else if code != outcome.ExitVerifyFailed && r.Head != nil {
		verdict := good("ok:")
		if !r.OK {
			verdict = doubt("inconclusive:")
		}
		fmt.Fprintf(c.stdout, "%s the chain of %s is intact\nlatest hash: %v\n", verdict, text.Count(r.Records, "record"), r.Head)
		for _, line := range r.checked {
			fmt.Fprintln(c.stdout, text.Escape(line))
		}
		for _, line := range r.NotChecked {
			fmt.Fprintln(c.stdout, faint("not checked: "+text.Escape(line)))
		}
	}
	return outcome.Exit(code, problem)
}
