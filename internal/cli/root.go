// Package cli is the reprise command line. A command declares its flags, calls the library, passes the result to
// package render, and returns an error. Start at [Main].
//
// Each command is in the file of its name, and a large one has further files with that prefix. The other files are
// shared: flags.go, settings.go, input.go, storage.go, registry.go, output.go, output_files.go, exit.go and so on.
//
// To add a command, follow "A command" in docs/architecture.md.
//
// Shell completion is derived from the command's usage line and flags; see complete.go.
package cli

import (
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/render"
)

// app is what every command shares. Results go to stdout and messages to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configPath     string

	// The state of the --json object, which finish completes.
	report       *render.JSONReport // nil unless startReport was called
	stoppedEarly error              // why the report is incomplete, if the command's error does not say
	printedJSON  atomic.Bool        // a whole object has been printed
}

// Main runs the command line of this process and returns its exit code.
func Main() int {
	ctx, stop := untilSignal()
	defer stop()

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	cmd, err := newRoot(a).ExecuteContextC(ctx)
	return a.finish(cmd, err)
}

// The help lists commands in the order in which they are added.
func init() { cobra.EnableCommandSorting = false }

// Commands returns the tree of commands and flags, for tests to examine. The commands cannot be run.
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
	root.PersistentFlags().StringVar(&a.configPath, "config", "",
		"read settings from this `file` (default reprise.toml, if there is one)")

	group := func(title string, constructors ...func(*app) *cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, newCommand := range constructors {
			cmd := newCommand(a)
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Rules",
		newRunCommand, newCheckCommand, newResumeCommand, newServeCommand)
	group("Audit and replay",
		newAuditVerifyCommand, newLogCommand, newShowCommand, newReplayCommand, newBacktestCommand, newDiffCommand)
	group("Governance and proof",
		newEvidenceCommand, newReleaseCommand, newKeygenCommand, newSealCommand, newReceiptCommand,
		newEraseCommand, newAuditCopyCommand)
	group("HTTP traffic",
		newRecordCommand, newImportCommand, newExportCommand, newListCommand, newInspectCommand,
		newMockCommand, newDoctorCommand)
	root.AddCommand(newUICommand(a), newWorkerCommand(a), newVersionCommand(a))
	addCompletions(root)
	return root
}
