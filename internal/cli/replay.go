package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// replayRequest is what both kinds of replay are given.
type replayRequest struct {
	subject  string   // a log, or a recording's name or id
	command  []string // what follows "--"
	json     bool
	strict   bool
	failFast bool
	html     *htmlPage
}

// replayKind is the replay of audit logs, or of recordings.
type replayKind interface {
	// addFlags declares the flags that only this kind takes.
	addFlags(flags *pflag.FlagSet)
	// help returns this kind's paragraphs and examples for --help.
	help() (long, example string)
	run(cmd *cobra.Command, a *app, req replayRequest) error
}

// The kinds of replay.
const (
	replayOfLog       = "an audit log"
	replayOfRecording = "a recording"
)

func newReplayCommand(a *app) *cobra.Command {
	req := replayRequest{html: new(htmlPage)}
	cmd := &cobra.Command{
		Use:   "replay LOG | RECORDING [-- COMMAND...]",
		Short: "Reproduce an audit log's runs, or check a service against a recording",
		Long: `A file or a postgres:// URL is replayed as an audit log. Anything else names a
recording, as does whatever comes with --target or "-- COMMAND".`,
	}
	cmd.Flags().BoolVar(&req.json, "json", false, "print the report as one JSON object")
	cmd.Flags().StringVar(&req.html.path, "html", "", htmlUsage)
	cmd.Flags().BoolVar(&req.strict, "strict", false, "exit 8 if anything was skipped or unsupported, other than a run that was erased on record")
	cmd.Flags().BoolVar(&req.failFast, "fail-fast", false, "stop at the first failure")
	kinds := map[string]replayKind{replayOfLog: new(logReplay), replayOfRecording: new(recordingReplay)}
	flagKinds := map[string]string{}
	for _, name := range []string{replayOfLog, replayOfRecording} {
		kind, flags := kinds[name], pflag.NewFlagSet(name, pflag.ContinueOnError)
		kind.addFlags(flags)
		flags.VisitAll(func(f *pflag.Flag) { flagKinds[f.Name] = name })
		cmd.Flags().AddFlagSet(flags)
		long, example := kind.help()
		cmd.Long += "\n\n" + long
		if cmd.Example != "" {
			cmd.Example += "\n"
		}
		cmd.Example += example
	}
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		w := cmd.OutOrStderr()
		fmt.Fprintf(w, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, name := range []string{"", replayOfLog, replayOfRecording} {
			section := pflag.NewFlagSet(name, pflag.ContinueOnError)
			cmd.Flags().VisitAll(func(f *pflag.Flag) {
				if flagKinds[f.Name] == name {
					section.AddFlag(f)
				}
			})
			fmt.Fprintf(w, "\nFlags for %s:\n%s", cmp.Or(name, "both"), section.FlagUsages())
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		dash := cmd.ArgsLenAtDash()
		if dash >= 0 {
			args, req.command = args[:dash], args[dash:]
			if len(req.command) == 0 {
				return usagef(`a command must follow "--"`)
			}
		}
		if err := arguments("the audit log or recording to replay")(cmd, args); err != nil {
			return err
		}
		req.subject = args[0]
		name := replayOfRecording
		if dash < 0 && !cmd.Flags().Changed("target") && namesLog(req.subject, cmd.Flags()) {
			name = replayOfLog
		}
		cmd.Flags().Visit(func(f *pflag.Flag) {
			if owner := flagKinds[f.Name]; owner != "" && owner != name {
				err = usagef("--%s is for replaying %s, but %q is taken as %s", f.Name, owner, req.subject, name)
			}
		})
		if err != nil {
			return err
		}
		req.html.title = "Replay of " + name
		req.html.options(cmd.Flags(), "strict", "fail-fast")
		return req.html.save(kinds[name].run(cmd, a, req))
	}
	return cmd
}

// namesLog also claims a log that is not there, so that the error says so.
func namesLog(subject string, flags *pflag.FlagSet) bool {
	info, err := os.Stat(subject)
	return err == nil && !info.IsDir() || err != nil && filepath.Ext(subject) == ".jsonl" || scheme(subject) != "" || flags.Changed("line") || flags.Changed("lines") || flags.Changed("journal")
}
