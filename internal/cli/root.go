// Package cli is the reprise command: flags, rendering and exit codes. The work
// is done by the packages that it calls. Start at [Main].
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/config"
)

// app is what every command shares. Results go to stdout and messages to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configPath     string
}

// config reads the file named by --config, or reprise.toml.
func (a *app) config() (*config.Config, error) { return config.Load(a.configPath) }

// The headings of the command list.
const (
	groupRules   = "rules"
	groupAudit   = "audit"
	groupGovern  = "govern"
	groupTraffic = "traffic"
	groupOther   = ""
)

type command struct {
	group string
	build func(*app) *cobra.Command
}

var commands []command

func register(group string, build func(*app) *cobra.Command) {
	commands = append(commands, command{group, build})
}

// Main runs the command line of this process and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop. A second one ends the process.
	context.AfterFunc(ctx, stop)

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	cmd, err := newRoot(a).ExecuteContextC(ctx)
	return a.finish(cmd, err)
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "reprise",
		Short: "Record what produced a result, reproduce it, and check a new version against it",
		Example: `  reprise run pricing.dvl --input '{"amount": 100}' --audit-log audit.jsonl --journal audit.jsonl.attachments
  reprise audit-verify audit.jsonl
  reprise replay audit.jsonl`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.PersistentFlags().StringVar(&a.configPath, "config", "", "read settings from this `file` (default reprise.toml, if there is one)")
	root.AddGroup(
		&cobra.Group{ID: groupRules, Title: "Rules:"},
		&cobra.Group{ID: groupAudit, Title: "Audit and replay:"},
		&cobra.Group{ID: groupGovern, Title: "Governance and proof:"},
		&cobra.Group{ID: groupTraffic, Title: "HTTP traffic:"},
	)
	for _, c := range commands {
		cmd := c.build(a)
		cmd.GroupID = c.group
		root.AddCommand(cmd)
	}
	return root
}
