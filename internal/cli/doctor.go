package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/doctor"
	"github.com/reprise/reprise/internal/traffic/recorder"
)

func newDoctorCommand(a *app) *cobra.Command {
	var (
		dataDir string
		asJSON  bool
		names   = doctor.ModeNames()
	)
	cmd := &cobra.Command{
		Use:   "doctor [MODE...]",
		Short: "Check what recording and replay need from this machine",
		Long: `Checks the config, the data directory, namespaces, the kernel, cgroup v2 and
privileges, says which modes are ready, and gives the remedy for each lack. It
changes nothing.

It exits 3 if a mode that you name is not ready, or with none named, if no mode is.
The modes are ` + strings.Join(names, ", ") + ".",
		Example:   "  reprise doctor\n  sudo reprise doctor attach",
		ValidArgs: names,
	}
	addDataDirFlag(cmd.Flags(), &dataDir)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.RunE = func(_ *cobra.Command, wanted []string) error {
		for _, name := range wanted {
			if !slices.Contains(names, name) {
				return usagef("%q is not a mode; they are %s", name, strings.Join(names, ", "))
			}
		}
		report := a.examine(dataDir)
		if !asJSON {
			a.printDoctor(report)
		} else if err := a.printJSON(report); err != nil {
			return err
		}
		for _, mode := range report.Modes {
			if !mode.Ready && (mode.Name == names[0] || slices.Contains(wanted, mode.Name)) {
				return outcome.Exit(outcome.ExitStorage, nil)
			}
		}
		return nil
	}
	return cmd
}

// modeUses has the commands that each of the doctor's modes covers.
var modeUses = map[string]string{
	"basic":    "import, record --upstream, replay --target",
	"command":  "record -- COMMAND, replay --isolate never -- COMMAND",
	"isolated": "replay -- COMMAND",
	"attach":   "record --pid, record --cgroup",
	"ebpf":     "record --capture ebpf -- COMMAND",
}

func (a *app) examine(dataDir string) doctor.Report {
	cfg, err := config.Load(a.configPath)
	file := doctor.Config{Path: cmp.Or(a.configPath, config.DefaultFile), Err: err}
	if err == nil {
		file.Record = recorder.Settings{Redaction: cfg.Record.Redaction(), RingBytes: cfg.Record.RingBytes}
		file.Replay = replaySettingsOf(cfg.Replay)
	}
	report := doctor.Examine(doctor.Options{Config: file, Catalog: catalog.New(dataDir, flagNames), Names: flagNames})
	for i, mode := range report.Modes {
		report.Modes[i].Use = modeUses[mode.Name]
	}
	return report
}

func (a *app) printDoctor(r doctor.Report) {
	const indent = "\n                        "
	for _, c := range r.Checks {
		verdict, s := good("ok     "), c.Detail
		if !c.OK {
			verdict, s = bad("lacking"), s+"\nremedy: "+c.Remedy
		}
		fmt.Fprintf(a.stdout, "%s %-15s %s\n", verdict, c.Name, strings.ReplaceAll(text.EscapeLines(s), "\n", indent))
	}
	fmt.Fprintln(a.stdout)
	for _, m := range r.Modes {
		verdict, lacks := good("ready    "), ""
		if !m.Ready {
			verdict, lacks = doubt("not ready"), " (lacks: "+strings.Join(m.Lacks, ", ")+")"
		}
		fmt.Fprintf(a.stdout, "%s %-9s %s%s\n", verdict, m.Name, m.Use, lacks)
	}
}
