package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// replayCommand has what the two kinds of replay share. They are in replay_log.go and replay_recording.go.
type replayCommand struct {
	*app
	flags   *pflag.FlagSet
	subject string   // a log, or a recording's name or id
	command []string // what follows "--"

	json, strict, failFast bool
	html                   htmlPage

	flagKinds map[string]replayKind // for the flags that only one kind takes
}

// A replayKind says what is replayed, in the words that messages use.
type replayKind string

const (
	replayOfLog       replayKind = "an audit log"
	replayOfRecording replayKind = "a recording"
)

func newReplayCommand(a *app) *cobra.Command {
	c := &replayCommand{app: a, flagKinds: map[string]replayKind{}}
	ofLog := &logReplay{replayCommand: c}
	ofRecording := &recordingReplay{replayCommand: c}
	cmd := &cobra.Command{
		Use:   "replay LOG | RECORDING [-- COMMAND...]",
		Short: "Reproduce an audit log's runs, or check a service against a recording",
		Long: `A file or a postgres:// URL is replayed as an audit log. Anything else names a
recording, as does any argument that comes with --target or "-- COMMAND".

Replaying a log verifies its chain and attachments, then runs each archived rule on
its journal, with no live call. A run passes if it asks for the same effects in the
same order and has the same output and instruction count.

Replaying a recording sends its requests to a service and compares the responses.
"-- COMMAND" starts an isolated copy and answers its calls from the recording.
--target is a dry run until it also has --allow-host, --allow-read or
--allow-write, and --execute. Writes are sent only with --allow-write.

Exits 6 if anything differs, and 8 if something was inconclusive or nothing was checked.`,
		Example: `  reprise replay audit.jsonl
  reprise replay audit.jsonl --line 3
  reprise replay checkout -- ./my-app
  reprise replay checkout --calibrate --allow-write --allow-sign-in --secret-env ANN -- ./my-app
  reprise replay checkout --allow-write --allow-sign-in --secret-env ANN -- ./my-app-next
  reprise replay checkout --target http://127.0.0.1:8080 --allow-host 127.0.0.1 --allow-read --execute`,
		RunE: func(cmd *cobra.Command, args []string) error {
			kind, err := c.parseArguments(cmd, args)
			if err != nil {
				return err
			}
			c.html.title = "Replay of " + string(kind)
			c.html.addFlagFacts(c.flags, "strict", "fail-fast")
			if kind == replayOfLog {
				return c.html.save(ofLog.run(cmd.Context()))
			}
			return c.html.save(ofRecording.run(cmd.Context()))
		},
	}
	c.flags = cmd.Flags()
	c.flags.BoolVar(&c.json, "json", false, "print the report as one JSON object")
	c.html.addFlag(c.flags)
	c.flags.BoolVar(&c.strict, "strict", false,
		"exit 8 if anything was skipped or unsupported, except a run whose erasure the log records")
	c.flags.BoolVar(&c.failFast, "fail-fast", false, "stop at the first failure")
	c.addFlagsOf(replayOfLog, ofLog.addFlags)
	c.addFlagsOf(replayOfRecording, ofRecording.addFlags)
	cmd.SetUsageFunc(c.printUsage)
	return cmd
}

// addFlagsOf adds the flags that only one kind of replay takes.
func (c *replayCommand) addFlagsOf(kind replayKind, add func(*pflag.FlagSet)) {
	flags := pflag.NewFlagSet(string(kind), pflag.ContinueOnError)
	add(flags)
	flags.VisitAll(func(f *pflag.Flag) { c.flagKinds[f.Name] = kind })
	c.flags.AddFlagSet(flags)
}

// printUsage lists the flags in a section for each kind.
func (c *replayCommand) printUsage(cmd *cobra.Command) error {
	w := cmd.OutOrStderr()
	fmt.Fprintf(w, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	for _, kind := range []replayKind{"", replayOfLog, replayOfRecording} {
		section := pflag.NewFlagSet(string(kind), pflag.ContinueOnError)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if c.flagKinds[f.Name] == kind {
				section.AddFlag(f)
			}
		})
		fmt.Fprintf(w, "\nFlags for %s:\n%s", cmp.Or(kind, "both"), section.FlagUsages())
	}
	return nil
}

// parseArguments sets the subject and the command, and decides the kind. It refuses the flags of the other kind.
func (c *replayCommand) parseArguments(cmd *cobra.Command, args []string) (kind replayKind, err error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		c.command = args[dash:]
		args = args[:dash]
		if len(c.command) == 0 {
			return "", usagef(`a command must follow "--"`)
		}
	}
	if err := arguments("the audit log or recording to replay")(cmd, args); err != nil {
		return "", err
	}
	c.subject = args[0]
	kind = c.chooseKind()
	c.flags.Visit(func(f *pflag.Flag) {
		if owner := c.flagKinds[f.Name]; owner != "" && owner != kind {
			err = usagef("--%s is for replaying %s, but %q is taken as %s", f.Name, owner, c.subject, kind)
		}
	})
	return kind, err
}

func (c *replayCommand) chooseKind() replayKind {
	given := c.flags.Changed
	info, err := os.Stat(c.subject)
	switch {
	case c.command != nil, given("target"):
		return replayOfRecording
	case isURL(c.subject), given("line"), given("lines"), given("journal"):
		return replayOfLog
	case err == nil && !info.IsDir():
		return replayOfLog
	case err != nil && filepath.Ext(c.subject) == ".jsonl": // so that the error says that the log is missing
		return replayOfLog
	}
	return replayOfRecording
}
