package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

const defaultRegistry = "registry.jsonl"

// releaseCommand has the flags that every step of a release takes.
type releaseCommand struct {
	*app
	registry, trusted, key string
	json                   bool
}

func newReleaseCommand(a *app) *cobra.Command {
	c := &releaseCommand{app: a}
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Propose, approve, publish and retire versions of rules",
		Long: `A registry is a hash-chained file, fit to keep in Git, that holds each version's artifact,
its evidence and who did what. "reprise run --governed" runs only what it has published.

  propose -> approve -> publish <-> retire

Exits 4 if a step is not allowed, and 6 if a case fails or the registry does not verify.`,
		Example: `  reprise release propose pricing.dvl --author pricing --backtest audit.jsonl
  reprise release approve shop.pricing@1.1.0 --approver finance
  reprise release publish shop.pricing@1.1.0 --replace`,
		RunE: func(_ *cobra.Command, args []string) error {
			const steps = "propose, approve, publish, retire, list, show or verify"
			if len(args) > 0 {
				return usagef("%q is not %s", args[0], steps)
			}
			return usagef("say what to do: %s", steps)
		},
	}
	flags := cmd.PersistentFlags()
	flags.StringVar(&c.registry, "registry", defaultRegistry, "the registry's `file`")
	flags.StringVar(&c.trusted, "trusted-keys", "", trustedKeysUsage)
	flags.BoolVar(&c.json, "json", false, "print one JSON object")
	cmd.AddCommand(c.newPropose(), c.newApprove(), c.newPublish(), c.newRetire(), c.newList(), c.newShow(), c.newVerify())
	return cmd
}

const (
	signingKeyUsage = `sign with the private key in this ` + "`file`" + `, from "reprise keygen"`
	byUsage         = "the `name` of who does it, for the record"
)

func (c *releaseCommand) writer() (w release.Writer, err error) {
	w = release.Writer{Path: c.registry, OnTorn: func(path string) {
		c.notef("the registry's last line was torn, and has been set aside in %s", path)
	}}
	if c.key != "" {
		w.Key = new(seal.Key)
		if *w.Key, err = seal.ReadKey(c.key); err != nil {
			return w, err
		}
	}
	w.Trusted, err = trustedKeys(c.trusted)
	return w, err
}

func requireName(flag, name string) error {
	if name == "" {
		return usagef("--%s is missing", flag)
	} else if err := release.CheckName(name); err != nil {
		return usagef("--%s: %v", flag, err)
	}
	return nil
}

// step returns the body of a command that takes one step on ID@VERSION.
func (c *releaseCommand) step(take func(context.Context, release.Writer, release.Identity) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		id, err := release.ParseIdentity(args[0])
		if err != nil {
			return usageError{err}
		}
		w, err := c.writer()
		if err != nil {
			return err
		}
		return take(cmd.Context(), w, id)
	}
}

// done reports a step that was taken. Of a proposal or an approval it shows what was vouched for.
func (c *releaseCommand) done(v *release.Version, format string, args ...any) error {
	if c.json {
		return c.printJSON(v)
	}
	fmt.Fprintln(c.stdout, good(text.Escape(fmt.Sprintf(format, args...))))
	if v.Status == release.Proposed || v.Status == release.Approved {
		printEvidence(c.stdout, v.Evidence, v.Program)
		if c.key == "" {
			fmt.Fprintln(c.stdout, faint("not signed: without --key, names are only labels"))
		}
	}
	return nil
}

func (c *releaseCommand) newPropose() *cobra.Command {
	var author, cases, log string
	history := &backtestCommand{app: c.app}
	cmd := &cobra.Command{
		Use:   "propose RULE --author NAME",
		Short: "Add a new version, with evidence that it passes its cases",
		Long: `Runs the rule's cases and, if all pass, stores its artifact and the evidence. The version
must be new. This is the only step that creates a registry.

--backtest adds what the version would have changed in a log's runs, for the approver to
see. It takes the filters of "reprise backtest".`,
		Example: `  reprise release propose pricing.dvl --author pricing
  reprise release propose pricing.dvl --author pricing --key pricing.key --backtest audit.jsonl --since 30d`,
		Args: arguments("the rule"),
	}
	flags := cmd.Flags()
	flags.StringVar(&author, "author", "", "the `name` of who proposes it")
	flags.StringVar(&cases, "cases", "", casesUsage)
	flags.StringVar(&c.key, "key", "", signingKeyUsage)
	flags.StringVar(&log, "backtest", "", "put the summary of a backtest on this audit `log` in the evidence")
	history.addFlags(flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if err := requireName("author", author); err != nil {
			return err
		} else if log == "" && (history.filtered() || history.journal != "") {
			return usagef("--journal and the filters are for the log of --backtest")
		}
		w, err := c.writer()
		if err != nil {
			return err
		}
		program, evidence, err := c.tryCases(ctx, args[0], cases, ledger.Digest{})
		if err != nil {
			return err
		} else if err := releaseError(evidence.Err()); err != nil {
			return fmt.Errorf("%w, and a proposal needs passing evidence", err)
		}
		if log != "" {
			if err := c.addBacktest(ctx, history, log, program, evidence); err != nil {
				return err
			}
		}
		v, err := w.Propose(ctx, program, evidence, author)
		if err != nil {
			return releaseError(err)
		}
		return c.done(v, "proposed %v", v.Identity)
	}
	return cmd
}

func (c *releaseCommand) addBacktest(ctx context.Context, history *backtestCommand, log string, program *rule.Program, evidence *release.Evidence) error {
	versions := []*rule.Program{program}
	if registry, err := release.Read(ctx, c.registry, nil); err == nil {
		for _, v := range registry.Versions(evidence.Rule.ID) {
			versions = append(versions, v.Program)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return releaseError(err)
	}
	report, err := history.backtest(ctx, program, log, reprise.BacktestOptions{})
	if err != nil {
		return err
	}
	if report.Counts.Same+report.Counts.Changed == 0 {
		c.notef("the backtest judged no run of %s, and the evidence says so", report.RuleID)
	}
	return releaseError(evidence.AddBacktest(report, history.filtered(), versions))
}

func (c *releaseCommand) newApprove() *cobra.Command {
	var approver string
	cmd := &cobra.Command{
		Use:   "approve ID@VERSION --approver NAME",
		Short: "Approve somebody else's proposal",
		Long: `The author cannot approve, however the name is spelt. "reprise release show" prints what there is to
approve. The source that it shows is compiled again, and must give the proposed artifact.`,
		Example: `  reprise release approve shop.pricing@1.1.0 --approver finance
  reprise release approve shop.pricing@1.1.0 --approver finance --key finance.key`,
		Args: arguments("the version"),
		RunE: c.step(func(ctx context.Context, w release.Writer, id release.Identity) error {
			if err := requireName("approver", approver); err != nil {
				return err
			}
			v, err := w.Approve(ctx, id, approver)
			if err != nil {
				return releaseError(err)
			}
			return c.done(v, "approved %v, which %s proposed", id, v.Author)
		}),
	}
	cmd.Flags().StringVar(&approver, "approver", "", "the `name` of who approves it")
	cmd.Flags().StringVar(&c.key, "key", "", signingKeyUsage)
	return cmd
}

func (c *releaseCommand) newPublish() *cobra.Command {
	var by string
	var replace bool
	cmd := &cobra.Command{
		Use:   "publish ID@VERSION",
		Short: "Let an approved version run, or roll back to a retired one",
		Long: `One version of a rule is in force on any day. A published version that starts earlier than
this one ends the day before it. Any other overlap needs --replace, which retires the other
version, except that the one in force today runs until its successor starts.

Once one publication of a rule is signed with --key, each later one must be. With
--trusted-keys, nobody without such a key can then choose which approved version runs.`,
		Example: `  reprise release publish shop.pricing@1.0.0
  reprise release publish shop.pricing@1.1.0 --replace`,
		Args: arguments("the version"),
		RunE: c.step(func(ctx context.Context, w release.Writer, id release.Identity) error {
			v, replaced, err := w.Publish(ctx, id, by, replace)
			if err != nil {
				return releaseError(err)
			}
			text := fmt.Sprintf("published %v (%s)", id, v.Dates())
			if v.History[len(v.History)-1].Rollback {
				text += ", which is a rollback"
			}
			if len(replaced) > 0 {
				text += ", and retired " + strings.Join(replaced, " and ")
			}
			return c.rescheduled(ctx, v, text)
		}),
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "retire the published versions whose dates overlap, in the same step")
	cmd.Flags().StringVar(&by, "by", "", byUsage)
	cmd.Flags().StringVar(&c.key, "key", "", signingKeyUsage)
	return cmd
}

func (c *releaseCommand) newRetire() *cobra.Command {
	var by string
	cmd := &cobra.Command{
		Use:   "retire ID@VERSION",
		Short: "Stop a published version from running",
		Long: `The version stays in the registry, and publishing it again is a rollback. If it has not
started yet, the version that it would have ended carries on.`,
		Example: `  reprise release retire shop.pricing@1.1.0`,
		Args:    arguments("the version"),
		RunE: c.step(func(ctx context.Context, w release.Writer, id release.Identity) error {
			v, err := w.Retire(ctx, id, by)
			if err != nil {
				return releaseError(err)
			}
			return c.rescheduled(ctx, v, "retired "+id.String())
		}),
	}
	cmd.Flags().StringVar(&by, "by", "", byUsage)
	cmd.Flags().StringVar(&c.key, "key", "", signingKeyUsage)
	return cmd
}

// rescheduled reports a publication or a retirement, with the dates that it moved and the days that it leaves with no version.
func (c *releaseCommand) rescheduled(ctx context.Context, v *release.Version, text string) error {
	registry, err := release.Read(ctx, c.registry, nil)
	if err != nil {
		c.notef("the step was taken, but the registry cannot be read again: %v", err)
		return c.done(v, "%s", text)
	}
	parts, line := []string{text}, v.History[len(v.History)-1].Line
	for _, other := range registry.Versions(v.ID) {
		if dates := other.DatesAt(line); other.Version != v.Version && dates != other.DatesAt(line-1) {
			parts = append(parts, fmt.Sprintf("%s is now effective %v", other.Version, dates))
		}
	}
	if err := c.done(v, "%s", strings.Join(parts, "; ")); err != nil {
		return err
	}
	day := today()
	switch gap := registry.NextGap(v.ID, day); gap {
	case "":
	case day:
		c.notef("no published version of %s is in force today", v.ID)
	default:
		c.notef("no published version of %s will be in force on %s", v.ID, gap)
	}
	return nil
}
