// Package cli is the reprise command: flags, rendering and exit codes. The work
// is done by the packages that it calls. Start at [Main].
package cli

import (
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/config"
)

// app is what every command shares. Results go to stdout and messages to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configPath     string

	report      *jsonReport // the object that finish has to close, if one was started
	printedJSON atomic.Bool
}

// config reads the file named by --config, or reprise.toml.
func (a *app) config() (*config.Config, error) { return config.Load(a.configPath) }

// Main runs the command line of this process and returns its exit code.
func Main() int {
	ctx, stop := untilSignal()
	defer stop()

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	cmd, err := newRoot(a).ExecuteContextC(ctx)
	return a.finish(cmd, err)
}

// Help lists commands in the order of their use.
func init() { cobra.EnableCommandSorting = false }

// Commands returns the tree of commands and flags, to be looked at and not run.
func Commands() *cobra.Command { return newRoot(new(app)) }

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "reprise",
		Short: "Record what produced a result, reproduce it, and check a new version against it",
		Example: `  reprise run pricing.dvl --input '{"amount": 100}' --audit-log audit.jsonl --journal audit.jsonl.attachments
  reprise audit-verify audit.jsonl
  reprise replay audit.jsonl`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: refuseEmptyFlags,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.PersistentFlags().StringVar(&a.configPath, "config", "", "read settings from this `file` (default reprise.toml, if there is one)")
	group := func(title string, commands ...func(*app) *cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, build := range commands {
			cmd := build(a)
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Rules", newRunCommand, newCheckCommand, newResumeCommand, newServeCommand)
	group("Audit and replay", newAuditVerifyCommand, newLogCommand, newShowCommand, newReplayCommand, newBacktestCommand, newDiffCommand)
	group("Governance and proof", newEvidenceCommand, newReleaseCommand, newKeygenCommand, newSealCommand, newReceiptCommand, newEraseCommand, newAuditCopyCommand)
	group("HTTP traffic", newRecordCommand, newImportCommand, newExportCommand, newListCommand, newInspectCommand, newMockCommand, newDoctorCommand)
	root.AddCommand(newUICommand(a), newWorkerCommand(a), newVersionCommand(a))
	addCompletions(root)
	return root
}
