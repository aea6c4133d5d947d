package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/inspect"
	"github.com/reprise/reprise/internal/traffic/replay"
)

type inspectCommand struct {
	*app
	dataDir              string
	json, listOperations bool
}

func newInspectCommand(a *app) *cobra.Command {
	c := &inspectCommand{app: a}
	cmd := &cobra.Command{
		Use:   "inspect RECORDING",
		Short: "Show a recording's endpoints, statements, states and labels, and what would be replayed",
		Long: `RECORDING is a recording's name, its id or "latest". No body, query, header value or
row is shown, apart from the user name beside a credential. A request's class says what
it does, such as read or write. A label stands for one redacted value.`,
		Example: `  reprise inspect checkout
  reprise inspect latest --operations`,
		Args: arguments("the recording to inspect"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	addDataDirFlag(cmd.Flags(), &c.dataDir)
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON object, with every operation")
	cmd.Flags().BoolVar(&c.listOperations, "operations", false,
		"list every operation too, and each request with its statements")
	return cmd
}

func (c *inspectCommand) run(ctx context.Context, name string) error {
	cfg, err := c.loadConfig()
	if err != nil {
		return err
	}
	recordings := catalog.New(c.dataDir, flagNames)
	r, err := recordings.Open(name)
	if err != nil {
		return err
	}
	defer r.Close()
	classifier, err := replay.NewClassifier(replaySettingsOf(cfg.Replay), flagNames)
	if err != nil {
		return err
	}

	opts := inspect.Options{Catalog: recordings, Classifier: classifier, Names: flagNames, Labels: true}
	out := render.NewInspection(c.stdout, c.startReportIf(c.json, "operations"), c.listOperations)
	bar := c.progress("reading", 0)
	visit := func(inspect.Operation) error { return nil }
	if c.json || c.listOperations {
		visit = inspect.Nest(func(op inspect.Operation) error {
			bar.stop()
			return out.Add(op)
		})
	}
	report, err := inspect.Survey(ctx, r, opts, visit)
	bar.stop()
	if err != nil {
		_ = out.Flush() // err matters more
		return err
	}
	return outcome.Storage(out.Finish(catalog.EntryOf(r), report))
}
