package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/ledger"
)

type auditVerifyCommand struct {
	*app
	store                 string
	anchors               []string
	seals                 sealFlags
	registry, trustedKeys string
	json                  bool
}

func newAuditVerifyCommand(a *app) *cobra.Command {
	c := &auditVerifyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "audit-verify LOG",
		Short: "Check an audit log's chain and attachments",
		Long: `Reads the whole log, names the first line at which the chain is broken, and prints the
latest hash. Keep that hash somewhere else: passed back as --anchor, it shows that nothing
up to that record has since been changed or cut off. A --seal, made with "reprise seal",
shows the same to anyone who has the signer's public --key.

The attachments in the log's store are checked too.

With --registry, every run must have used an artifact that was published at the registry
head that its record names. Runs that did not are listed.

Exits 6 if a check fails. Exits 8 if the log is empty, if its last line is torn, if it is
known to have lost records, or if a run began to write and has no record.`,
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
	addStoreFlag(flags, &c.store)
	c.seals.add(flags, "fail unless the log begins with the records that the seal in this `file` covers (repeatable)")
	flags.StringVar(&c.registry, "registry", "",
		"fail unless every run used an artifact that this `registry` had published, within its dates")
	addTrustedKeysFlag(flags, &c.trustedKeys)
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
	opts.Store, opts.StoreDenied, err = openStoreToCheck(ctx, location, c.store)
	if err != nil {
		return err
	}
	if opts.Store != nil {
		defer opts.Store.Close()
	}
	opts.Seals, opts.SealKeys, err = c.seals.read()
	if err != nil {
		return err
	}
	if c.registry == "" && c.trustedKeys != "" {
		return usagef("--trusted-keys is for the registry of --registry; the key of a seal is --key")
	}
	if c.registry != "" {
		opts.Registry, opts.RegistryErr = readRegistry(ctx, c.registry, c.trustedKeys)
		if opts.RegistryErr != nil && !check.IsFault(opts.RegistryErr) {
			return opts.RegistryErr
		}
	}

	bar := c.progress("verifying", 0)
	opts.Progress = bar.set
	report, err := check.Log(ctx, log, opts)
	bar.stop()
	if err != nil {
		return readErrors.classify(err)
	}
	return c.finish(log, report, opts)
}

// finish prints the report, and returns an error with the exit code of its verdict.
func (c *auditVerifyCommand) finish(log *ledger.Log, report *check.Report, opts check.Options) error {
	summary := render.LogCheckJSON(report, opts)
	if !c.json {
		render.LogCheck(c.stdout, report)
	} else if err := c.printJSON(summary); err != nil {
		return err
	}
	verdict := report.Verdict()
	var reason error
	switch verdict {
	case outcome.Failed:
		reason = fmt.Errorf("%s failed verification: %s", log, summary.Error)
	case outcome.Inconclusive:
		reason = errors.New(summary.Error)
	}
	return outcome.Exit(verdict.ExitCode(), reason)
}
