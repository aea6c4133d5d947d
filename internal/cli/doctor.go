package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/doctor"
)

// modeUses lists the commands that each of the doctor's modes covers.
var modeUses = map[string]string{
	"basic":    "import, record --upstream, replay --target",
	"command":  "record -- COMMAND, replay --isolate never -- COMMAND",
	"isolated": "replay -- COMMAND",
	"attach":   "record --pid, record --cgroup",
	"ebpf":     "record --capture ebpf -- COMMAND",
}

type doctorCommand struct {
	*app
	dataDir string
	json    bool
}

func newDoctorCommand(a *app) *cobra.Command {
	c := &doctorCommand{app: a}
	cmd := &cobra.Command{
		Use:   "doctor [MODE...]",
		Short: "Check that this machine can record and replay",
		Long: `Checks the settings, the data directory, namespaces, copy-on-write files,
catching connections, moving a copy's clock, the kernel, cgroup v2 and privileges.
It says which modes are ready, and how to fix what is missing. It changes nothing.

Exits 3 if a mode that you name is not ready or, if you name none, if no mode is.
The modes are ` + strings.Join(doctor.ModeNames(), ", ") + ".",
		Example:   "  reprise doctor\n  sudo reprise doctor attach",
		ValidArgs: doctor.ModeNames(),
		RunE:      func(_ *cobra.Command, modes []string) error { return c.run(modes) },
	}
	addDataDirFlag(cmd.Flags(), &c.dataDir)
	cmd.Flags().BoolVar(&c.json, "json", false, "print one JSON object")
	return cmd
}

func (c *doctorCommand) run(wanted []string) error {
	modes := doctor.ModeNames()
	for _, name := range wanted {
		if !slices.Contains(modes, name) {
			return usagef("%q is not a mode; they are %s", name, strings.Join(modes, ", "))
		}
	}
	report := c.examine()
	if !c.json {
		render.Doctor(c.stdout, report)
	} else if err := c.printJSON(report); err != nil {
		return err
	}
	wanted = append(wanted, modes[0]) // every other mode needs what the first does
	for _, mode := range report.Modes {
		if !mode.Ready && slices.Contains(wanted, mode.Name) {
			return outcome.Exit(outcome.ExitStorage, nil)
		}
	}
	return nil
}

func (c *doctorCommand) examine() doctor.Report {
	cfg, err := c.loadConfig()
	file := doctor.Config{Path: c.configFile(), Err: err}
	if err == nil {
		file.Record = recordSettingsOf(cfg)
		file.Replay = replaySettingsOf(cfg.Replay)
	}
	report := doctor.Examine(doctor.Options{Config: file, Catalog: catalog.New(c.dataDir, flagNames), Names: flagNames})
	for i, mode := range report.Modes {
		report.Modes[i].Use = modeUses[mode.Name]
	}
	return report
}
