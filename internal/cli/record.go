package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/recorder"
)

// newRecordingFlags are the flags of the commands that make a recording.
type newRecordingFlags struct {
	name, dataDir   string
	overwrite, json bool
}

func (n *newRecordingFlags) add(flags *pflag.FlagSet) {
	addDataDirFlag(flags, &n.dataDir)
	flags.StringVar(&n.name, "name", "", "the recording's `name` (default the date and a few random digits)")
	flags.BoolVar(&n.overwrite, "overwrite", false, "replace a recording of that name, once this one has finished")
	flags.BoolVar(&n.json, "json", false, "print the summary as one JSON object")
}

func (n *newRecordingFlags) target(a *app) (recorder.Target, error) {
	cfg, err := a.config()
	if err != nil {
		return recorder.Target{}, err
	}
	return recorder.Target{
		Catalog:   catalog.New(n.dataDir, flagNames),
		Name:      n.name,
		Overwrite: n.overwrite,
		Settings: recorder.Settings{
			Redaction: cfg.Record.Redaction(),
			Direct:    cfg.Record.Direct,
			RingBytes: cfg.Record.RingBytes,
		},
		Names: flagNames,
	}, nil
}

func newRecordCommand(a *app) *cobra.Command {
	var (
		opts  recorder.Options
		flags newRecordingFlags
	)
	cmd := &cobra.Command{
		Use:   "record [--upstream URL | --pid PID | --cgroup PATH | -- COMMAND...]",
		Short: "Record a service's HTTP traffic",
		Long: `Relays traffic from --listen to a service and records it, with credentials
redacted. With "-- COMMAND" it starts the service, finds its listener, and
records its outbound HTTP and HTTPS too. With --upstream it fronts one that is
already running. Requests sent straight to the service are not recorded.

With --capture ebpf, --pid or --cgroup there is no relay: the service keeps its
own port, and its plain HTTP is copied in the kernel. That needs Linux and root;
"reprise doctor" checks. A running service is never signalled.

It stops on Ctrl-C, after --duration, or when the command exits, and exits 8 if
it saw nothing.`,
		Example: `  reprise record --name checkout --listen 127.0.0.1:8000 -- ./my-app
  reprise record --name checkout --listen 127.0.0.1:8000 --upstream http://127.0.0.1:8080 --duration 10m
  reprise record --dependency 127.0.0.1:9000=https://pay.example.com -- ./my-app
  sudo reprise record --name checkout --capture ebpf -- ./my-app
  sudo reprise record --name production --pid 4242 --duration 10m`,
	}
	f := cmd.Flags()
	flags.add(f)
	f.StringVar(&opts.Listen, "listen", "127.0.0.1:0", "take traffic on this `HOST:PORT`; port 0 picks a free one")
	f.StringVar(&opts.Upstream, "upstream", "", "relay to the service that is running at this `URL`")
	f.DurationVar(&opts.Duration, "duration", 0, "stop after this long, such as 30s or 10m")
	f.Uint16Var(&opts.Port, "port", 0, "the `port` to relay to, if the command listens on several")
	f.DurationVar(&opts.StartTimeout, "start-timeout", time.Minute, "how long the command may take to listen")
	f.StringArrayVar(&opts.Dependencies, "dependency", nil, "record a dependency through a relay, as `LISTEN=URL`, for a client that ignores proxies (repeatable)")
	f.BoolVar(&opts.InboundOnly, "inbound-only", false, "leave the command's environment alone, and do not record its outbound calls")
	kernel := addKernelFlags(f)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if chosen, err := kernel.chosen(f); err != nil {
			return err
		} else if chosen {
			return a.recordInKernel(cmd, args, kernel, &opts, &flags)
		}
		if opts.Command, err = recordedCommand(cmd, args, &opts); err != nil {
			return err
		}
		if opts.Target, err = flags.target(a); err != nil {
			return err
		}
		// Stdout is for the summary alone.
		opts.Output, _ = a.stderr.(*os.File)
		opts.Warn = func(message string) { a.notef("warning: %s", message) }
		opts.Ready = func(r recorder.Ready) {
			a.notef("recording %q: send traffic to http://%s, and press Ctrl-C to finish", r.Name, r.Listen)
			a.notef("requests sent straight to the service, at %s, are not recorded", r.Service)
			fmt.Fprintf(a.stderr, "listening on http://%s\n", r.Listen)
		}
		result, err := recorder.Record(cmd.Context(), opts)
		return a.reportRecording("recorded", result, err, flags.json)
	}
	return cmd
}

// recordedCommand returns what follows "--", having checked the flags that depend on it.
func recordedCommand(cmd *cobra.Command, args []string, opts *recorder.Options) ([]string, error) {
	switch {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return nil, usagef(`unexpected argument %q; a name goes after --name, and a command after "--"`, args[0])
	case (len(args) > 0) == (opts.Upstream != ""):
		return nil, usagef(`give either --upstream URL or "-- COMMAND", or else --pid or --cgroup`)
	case opts.Duration < 0 || opts.Duration == 0 && cmd.Flags().Changed("duration") || opts.StartTimeout <= 0:
		return nil, usagef("--duration and --start-timeout must be more than zero")
	case len(args) > 0:
		return args, nil
	}
	for _, name := range []string{"port", "start-timeout"} {
		if cmd.Flags().Changed(name) {
			return nil, usagef(`--%s is for "-- COMMAND"`, name)
		}
	}
	return nil, nil
}

// reportRecording prints the summary of a new recording, if there is one, and gives err its exit code.
func (a *app) reportRecording(verb string, r *recorder.Result, err error, asJSON bool) error {
	switch {
	case r == nil:
	case asJSON:
		err = errors.Join(err, a.startReport("").summarize(r))
	default:
		fmt.Fprintf(a.stdout, "%s %s (%s): %d inbound and %d outbound operations\n", verb, heading(r.Name), r.ID, r.Inbound, r.Outbound)
		if r.States[recording.Complete] != r.Operations() {
			fmt.Fprintf(a.stdout, "states: %s\n", doubt(stateCounts(r.States)))
		}
		if r.Lost > 0 {
			fmt.Fprintln(a.stdout, bad("lost: "+text.Count(r.Lost, "operation")))
		}
		for _, note := range r.Warnings {
			a.notef("warning: %s", note)
		}
	}
	return err
}

// stateCounts gives "12 complete, 1 incomplete".
func stateCounts(counts map[recording.State]int) string {
	var parts []string
	for _, state := range recording.States {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(parts, ", ")
}
