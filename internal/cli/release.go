package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// releaseCommand has the flags that the subcommands of release share.
// This file has those that change a registry, and release_read.go those that only read one.
type releaseCommand struct {
	*app
	registry, trustedKeys, key string
	json                       bool
}

func newReleaseCommand(a *app) *cobra.Command {
	c := &releaseCommand{app: a}
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Propose, approve, publish and retire versions of rules",
		Long: `A registry is a hash-chained file, which you can keep in Git. It holds each version's artifact,
its evidence and who did what. "reprise run --governed" runs only what it has published.

  propose -> approve -> publish <-> retire

Exits 4 if a step is not allowed, and 6 if a case fails or the registry does not verify.`,
		Example: `  reprise release propose pricing.dvl --author pricing --backtest audit.jsonl
  reprise release approve shop.pricing@1.1.0 --approver finance
  reprise release publish shop.pricing@1.1.0 --replace`,
		RunE: func(_ *cobra.Command, args []string) error {
			const subcommands = "propose, approve, publish, retire, list, show or verify"
			if len(args) > 0 {
				return usagef("%q is not %s", args[0], subcommands)
			}
			return usagef("say what to do: %s", subcommands)
		},
	}
	flags := cmd.PersistentFlags()
	flags.StringVar(&c.registry, "registry", defaultRegistry, "the registry's `file`")
	addTrustedKeysFlag(flags, &c.trustedKeys)
	flags.BoolVar(&c.json, "json", false, "print one JSON object")
	cmd.AddCommand(c.newPropose(), c.newApprove(), c.newPublish(), c.newRetire())
	cmd.AddCommand(c.newList(), c.newShow(), c.newVerify())
	return cmd
}

const byUsage = "your `name`, to be recorded with the step"

func (c *releaseCommand) addKeyFlag(flags *pflag.FlagSet) {
	flags.StringVar(&c.key, "key", "", "sign with the private key in this `file`, from \"reprise keygen\"")
}

// newWriter returns a writer for the registry, with the keys that the flags name.
func (c *releaseCommand) newWriter() (w release.Writer, err error) {
	w.Path = c.registry
	w.OnTorn = func(path string) { c.notef("the registry's last line was torn, and has been moved to %s", path) }
	if c.key != "" {
		key, err := seal.ReadKey(c.key)
		if err != nil {
			return w, err
		}
		w.Key = &key
	}
	w.Trusted, err = readTrustedKeys(c.trustedKeys)
	return w, err
}

func requireName(flag, name string) error {
	if name == "" {
		return usagef("--%s is missing", flag)
	}
	if err := release.CheckName(name); err != nil {
		return usagef("--%s: %v", flag, err)
	}
	return nil
}

// onVersion returns the RunE of a subcommand that takes one step on ID@VERSION.
func (c *releaseCommand) onVersion(
	step func(context.Context, release.Writer, release.Identity) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		id, err := release.ParseIdentity(args[0])
		if err != nil {
			return usageError{err}
		}
		w, err := c.newWriter()
		if err != nil {
			return err
		}
		return step(cmd.Context(), w, id)
	}
}

// printStep reports a step that was taken. comparison may be nil.
func (c *releaseCommand) printStep(v *release.Version, comparison *release.Comparison, headline string) error {
	if c.json {
		return c.printJSON(render.VersionJSON(v, comparison))
	}
	program, err := v.Program()
	if err != nil {
		return err
	}
	render.ReleaseStep(c.stdout, v, program, comparison, headline, c.key != "")
	return nil
}

// printReview reports a proposal or an approval, with how the version differs from the published one.
func (c *releaseCommand) printReview(ctx context.Context, v *release.Version, headline string) error {
	registry := c.readAfterStep(ctx)
	if registry == nil {
		return c.printStep(v, nil, headline)
	}
	comparison, err := registry.Compare(v, today())
	if err != nil {
		c.notef("the step was taken, but the published version cannot be read: %v", err)
	}
	return c.printStep(v, comparison, headline)
}

// readAfterStep reads the registry again. It returns nil if it cannot, which does not undo the step.
func (c *releaseCommand) readAfterStep(ctx context.Context) *release.Registry {
	registry, err := release.Open(ctx, c.registry, nil)
	if err != nil {
		c.notef("the step was taken, but the registry cannot be read again: %v", err)
	}
	return registry
}

type proposeCommand struct {
	*releaseCommand
	author, cases string
	backtestLog   string
	backtest      backtestCommand
}

func (c *releaseCommand) newPropose() *cobra.Command {
	p := &proposeCommand{releaseCommand: c, backtest: backtestCommand{app: c.app}}
	cmd := &cobra.Command{
		Use:   "propose RULE --author NAME",
		Short: "Add a new version, with evidence that it passes its cases",
		Long: `Runs the rule's cases and, if all pass, stores its artifact and the evidence. The version
must be new. This is the only step that creates a registry. It prints how the version's
input types, tables and files differ from those of the published one.

--backtest adds what the version would have changed in a log's runs, for the approver to
see. It takes the filters of "reprise backtest".`,
		Example: `  reprise release propose pricing.dvl --author pricing
  reprise release propose pricing.dvl --author pricing --key pricing.key --backtest audit.jsonl --since 30d`,
		Args: arguments("the rule"),
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&p.author, "author", "", "the `name` of the author")
	flags.StringVar(&p.cases, "cases", "", casesUsage)
	c.addKeyFlag(flags)
	flags.StringVar(&p.backtestLog, "backtest", "", "put the summary of a backtest on this audit `log` in the evidence")
	p.backtest.addSelectionFlags(flags)
	return cmd
}

func (c *proposeCommand) run(ctx context.Context, path string) error {
	if err := requireName("author", c.author); err != nil {
		return err
	}
	if c.backtestLog == "" && (c.backtest.filters.given() || c.backtest.store != "") {
		return usagef("--journal and the filters are for the log of --backtest")
	}
	w, err := c.newWriter()
	if err != nil {
		return err
	}
	program, evidence, err := c.runCases(ctx, path, c.cases, ledger.Digest{})
	if err != nil {
		return err
	}
	if err := releaseErrors.classify(evidence.Err()); err != nil {
		return fmt.Errorf("%w, and a proposal needs passing evidence", err)
	}
	if err := release.CheckSize(program); err != nil {
		return releaseErrors.classify(err)
	}
	if c.backtestLog != "" {
		if err := c.addBacktest(ctx, program, evidence); err != nil {
			return err
		}
	}
	v, err := w.Propose(ctx, program, evidence, c.author)
	if err != nil {
		return releaseErrors.classify(err)
	}
	return c.printReview(ctx, v, fmt.Sprintf("proposed %v", v.Identity))
}

// addBacktest backtests program, and adds the summary to its evidence.
func (c *proposeCommand) addBacktest(ctx context.Context, program *rule.Program, evidence *release.Evidence) error {
	versions := []*rule.Program{program}
	if registry, err := release.Open(ctx, c.registry, nil); err == nil {
		for _, v := range registry.Versions(evidence.Rule.ID) {
			earlier, err := v.Program()
			if err != nil {
				return releaseErrors.classify(err)
			}
			versions = append(versions, earlier)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return releaseErrors.classify(err)
	}
	report, err := c.backtest.backtest(ctx, program, c.backtestLog, reprise.BacktestOptions{})
	if err != nil {
		return err
	}
	if report.Counts.Same+report.Counts.Changed == 0 {
		c.notef("the backtest compared no run of %s, and the evidence says so", report.RuleID)
	}
	return releaseErrors.classify(evidence.AddBacktest(report, c.backtest.filters.given(), versions))
}

func (c *releaseCommand) newApprove() *cobra.Command {
	var approver string
	cmd := &cobra.Command{
		Use:   "approve ID@VERSION --approver NAME",
		Short: "Approve somebody else's proposal",
		Long: `The author cannot approve, however the name is spelt. "reprise release show" prints what you
are approving. The source that it shows is compiled again, and must give the proposed artifact.`,
		Example: `  reprise release approve shop.pricing@1.1.0 --approver finance
  reprise release approve shop.pricing@1.1.0 --approver finance --key finance.key`,
		Args: arguments("the version"),
		RunE: c.onVersion(func(ctx context.Context, w release.Writer, id release.Identity) error {
			if err := requireName("approver", approver); err != nil {
				return err
			}
			v, err := w.Approve(ctx, id, approver)
			if err != nil {
				return releaseErrors.classify(err)
			}
			return c.printReview(ctx, v, fmt.Sprintf("approved %v, which %s proposed", id, v.Author))
		}),
	}
	cmd.Flags().StringVar(&approver, "approver", "", "the `name` of the approver")
	c.addKeyFlag(cmd.Flags())
	return cmd
}

func (c *releaseCommand) newPublish() *cobra.Command {
	var by string
	var replace bool
	cmd := &cobra.Command{
		Use:   "publish ID@VERSION",
		Short: "Let an approved version run, or roll back to a retired one",
		Long: `Only one version of a rule is in force on any day. A published version that starts earlier
than this one ends the day before this one starts. Any other overlap needs --replace, which
retires the other version. The version in force today still runs until its successor starts.

Once one publication of a rule is signed with --key, each later one must be. With
--trusted-keys, nobody without such a key can then choose which approved version runs.`,
		Example: `  reprise release publish shop.pricing@1.0.0
  reprise release publish shop.pricing@1.1.0 --replace`,
		Args: arguments("the version"),
		RunE: c.onVersion(func(ctx context.Context, w release.Writer, id release.Identity) error {
			v, replaced, err := w.Publish(ctx, id, by, replace)
			if err != nil {
				return releaseErrors.classify(err)
			}
			return c.printScheduleChange(ctx, v, render.Publication(v, replaced))
		}),
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "retire the published versions whose dates overlap, in the same step")
	cmd.Flags().StringVar(&by, "by", "", byUsage)
	c.addKeyFlag(cmd.Flags())
	return cmd
}

func (c *releaseCommand) newRetire() *cobra.Command {
	var by string
	cmd := &cobra.Command{
		Use:   "retire ID@VERSION",
		Short: "Stop a published version from running",
		Long: `The version stays in the registry, and publishing it again is a rollback. If it has not
started yet, the version that it would have replaced stays in force.`,
		Example: `  reprise release retire shop.pricing@1.1.0`,
		Args:    arguments("the version"),
		RunE: c.onVersion(func(ctx context.Context, w release.Writer, id release.Identity) error {
			v, err := w.Retire(ctx, id, by)
			if err != nil {
				return releaseErrors.classify(err)
			}
			return c.printScheduleChange(ctx, v, "retired "+id.String())
		}),
	}
	cmd.Flags().StringVar(&by, "by", "", byUsage)
	c.addKeyFlag(cmd.Flags())
	return cmd
}

// printScheduleChange reports a publication or a retirement. It adds the dates of other versions that changed,
// and warns of the first day on which no version is in force.
func (c *releaseCommand) printScheduleChange(ctx context.Context, v *release.Version, headline string) error {
	registry := c.readAfterStep(ctx)
	if registry == nil {
		return c.printStep(v, nil, headline)
	}
	if err := c.printStep(v, nil, headline+render.DateChanges(registry, v)); err != nil {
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
