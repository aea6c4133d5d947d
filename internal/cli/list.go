package cli

import (
	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

type listCommand struct {
	*app
	dataDir string
	json    bool
}

func newListCommand(a *app) *cobra.Command {
	c := &listCommand{app: a}
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List recordings, oldest first",
		Example: "  reprise list",
		Args:    arguments(),
		RunE:    func(*cobra.Command, []string) error { return c.run() },
	}
	addDataDirFlag(cmd.Flags(), &c.dataDir)
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON object")
	return cmd
}

func (c *listCommand) run() error {
	recordings := catalog.New(c.dataDir, flagNames)
	bar := c.progress("counting", 0)
	entries, err := recordings.Describe()
	bar.stop()
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.Err != nil {
			c.warn(e.Err.Error())
		}
	}
	if c.json {
		return c.printJSON(render.RecordingsJSON(entries))
	}
	if len(entries) == 0 {
		c.notef("%s has no recordings; make one with reprise record or reprise import", recordings.Dir)
		return nil
	}
	return outcome.Storage(render.Recordings(c.stdout, entries))
}
