package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type auditVerifyCommand struct {
	*app
	journal               string
	anchors               []string
	seals, sealKeys       []string
	registry, trustedKeys string
	json                  bool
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
}

// sealsReport says how much of the log the seals cover.
type sealsReport struct {
	Checked  int   `json:"checked"`
	Sealed   int64 `json:"sealed_records"`
	Unsealed int64 `json:"newer_records"`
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
	flags.StringArrayVar(&c.anchors, "anchor", nil,
		"fail unless the record with this `hash` is in the chain (repeatable)")
	flags.StringVar(&c.journal, "journal", "", journalUsage)
	flags.StringArrayVar(&c.seals, "seal", nil,
		"fail unless the log begins with the records under the seal in this `file` (repeatable)")
	flags.StringArrayVar(&c.sealKeys, "key", nil, "trust seals signed by a public key in this `file` (repeatable)")
	flags.StringVar(&c.registry, "registry", "",
		"fail unless every run used an artifact that this `registry` had published, within its dates")
	flags.StringVar(&c.trustedKeys, "trusted-keys", "", trustedKeysUsage)
	flags.BoolVar(&c.json, "json", false, "print the report as one JSON object")
	return cmd
}

func (c *auditVerifyCommand) run(ctx context.Context, location string) error {
	anchors, err := parseAnchors(c.anchors)
	if err != nil {
		return err
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	opts := check.Options{Anchors: anchors, FailFast: true}
	opts.Store, opts.StoreDenied, err = c.openStoreToCheck(ctx, c.journal, location)
	if err != nil {
		return err
	}
	if opts.Store != nil {
		defer opts.Store.Close()
	}
	opts.Seals, opts.SealKeys, err = readSeals(c.seals, c.sealKeys)
	if err != nil {
		return err
	}
	if c.registry == "" && c.trustedKeys != "" {
		return usagef("--trusted-keys is for the registry of --registry; the key of a seal is --key")
	}
	if c.registry != "" {
		opts.Registry, opts.RegistryErr = c.readRegistry(ctx, c.registry, c.trustedKeys)
		if opts.RegistryErr != nil && !check.IsFault(opts.RegistryErr) {
			return opts.RegistryErr
		}
	}

	bar := c.progress("verifying", 0)
	opts.Progress = bar.set
	report, err := check.Log(ctx, log, opts)
	bar.stop()
	if err != nil {
		return readingError(err)
	}
	return c.finish(log, report, opts.Store != nil)
}

func parseAnchors(hashes []string) ([]ledger.Digest, error) {
	var anchors []ledger.Digest
	for _, hash := range hashes {
		anchor, err := ledger.ParseDigest(strings.TrimSpace(hash))
		if err != nil {
			return nil, usagef("--anchor: %v", err)
		}
		anchors = append(anchors, anchor)
	}
	return anchors, nil
}

// openStoreToCheck is openJournal for a check that can go on without the default store. The store is nil if that
// does not exist, or if permission is denied.
func (a *app) openStoreToCheck(ctx context.Context, flag, log string) (store ledger.Store, denied bool, err error) {
	store, err = a.openJournal(ctx, flag, log, ledger.Options{})
	switch {
	case err == nil:
		return store, false, nil
	case errors.Is(err, errNoJournal):
		return nil, false, nil
	case flag == "" && errors.Is(err, fs.ErrPermission):
		return nil, true, nil
	}
	return nil, false, err
}

// readSeals reads the files of --seal and --key, neither of which may be given without the other.
func readSeals(paths, keyPaths []string) ([]check.SealFile, []seal.PublicKey, error) {
	switch {
	case paths != nil && keyPaths == nil:
		return nil, nil, usagef("--seal needs --key, the public key of whoever signed it")
	case paths == nil && keyPaths != nil:
		return nil, nil, usagef("--key needs --seal, a seal to check with it")
	}
	keys, err := seal.ReadPublicKeys(keyPaths...)
	if err != nil {
		return nil, nil, err
	}
	seals, err := check.ReadSeals(paths)
	return seals, keys, err
}

// finish prints the report, and returns the error with the exit code of its verdict.
func (c *auditVerifyCommand) finish(log *ledger.Log, r *check.Report, hasStore bool) error {
	verdict := r.Verdict()
	out := c.jsonOf(r, hasStore)
	if c.json {
		if err := c.printJSON(out); err != nil {
			return err
		}
	} else if verdict != outcome.Failed && out.Head != nil {
		c.print(r)
	}
	var problem error
	switch verdict {
	case outcome.Failed:
		problem = fmt.Errorf("%s failed verification: %s", log, out.Error)
	case outcome.Inconclusive:
		problem = errors.New(out.Error)
	}
	return outcome.Exit(verdict.ExitCode(), problem)
}

func (c *auditVerifyCommand) print(r *check.Report) {
	label := good("ok:")
	if r.Verdict() != outcome.Passed {
		label = doubt("inconclusive:")
	}
	all := r.All()
	passed := all.With(outcome.Passed)
	for _, f := range passed {
		if f.Kind == check.Intact {
			fmt.Fprintln(c.stdout, label, f.Text)
		}
	}
	for _, f := range passed {
		if f.Kind != check.Intact {
			fmt.Fprintln(c.stdout, text.Escape(f.Text))
		}
	}
	for _, f := range all.With(outcome.Skipped) {
		fmt.Fprintln(c.stdout, faint("not checked: "+text.Escape(f.Text)))
	}
}

func (c *auditVerifyCommand) jsonOf(r *check.Report, hasStore bool) *verifyReport {
	facts := &r.Facts
	all := r.All()
	out := &verifyReport{OK: r.Verdict() == outcome.Passed, Records: facts.Records, TornBytes: facts.Torn}
	if facts.Records > 0 {
		out.Head = &facts.Head.Hash
	}
	if failures := all.With(outcome.Failed); len(failures) > 0 {
		out.Line = failures[0].Line
		out.Error = failures[0].Text
		if failures[0].Kind != check.Unpublished {
			return out // the other members are only for a log that is itself sound
		}
	} else {
		out.Error = strings.Join(check.Texts(all.With(outcome.Inconclusive)), "\n")
		if facts.Torn > 0 {
			out.Line = facts.Head.Line + 1
		}
	}
	out.ReachedLine = facts.Reached
	out.AnchorLines = facts.Anchors
	out.Registry = r.Releases
	out.Unrecorded = facts.Unrecorded
	out.Unerased = facts.Unerased
	out.NotChecked = check.Texts(all.With(outcome.Skipped))
	if r.Sealed != nil {
		out.Seals = &sealsReport{Checked: len(c.seals), Sealed: r.Sealed.Size, Unsealed: facts.Records - r.Sealed.Size}
	}
	if hasStore {
		out.Journals = &journalCounts{
			Checked:      facts.Journals,
			Unjournaled:  facts.Unjournaled,
			Erased:       facts.Erased,
			Inconclusive: facts.UnknownRuntime + facts.Unexplained,
		}
	}
	return out
}
