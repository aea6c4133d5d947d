package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/recorder"
)

// newRecordingFlags are the flags of the commands that make a recording: record and import.
type newRecordingFlags struct {
	name, dataDir   string
	overwrite, json bool
	snapshots       []string // only record has this flag
}

func (f *newRecordingFlags) add(flags *pflag.FlagSet) {
	addDataDirFlag(flags, &f.dataDir)
	flags.StringVar(&f.name, "name", "", "the recording's `name` (default the date and a few random digits)")
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace a recording of that name, once this one has finished")
	flags.BoolVar(&f.json, "json", false, "print the summary as one JSON object")
}

func (f *newRecordingFlags) target(a *app) (recorder.Target, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return recorder.Target{}, err
	}
	settings := recordSettingsOf(cfg)
	settings.Snapshots = append(settings.Snapshots, f.snapshots...)
	return recorder.Target{
		Catalog:   catalog.New(f.dataDir, flagNames),
		Name:      f.name,
		Overwrite: f.overwrite,
		Settings:  settings,
		Names:     flagNames,
	}, nil
}

// limitRecorderMemory keeps the garbage of one large body from lying beside the next. Redaction works on a body and a
// copy of it. If the user has set GOMEMLIMIT, that takes precedence.
func limitRecorderMemory(settings recorder.Settings) (stop func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	const largest = 1 << 40 // so that the product cannot overflow
	return heap.Limit(2 * min(max(settings.MaxBody, httpmsg.DefaultMaxBody), largest))
}

// printSummary prints the summary of a new recording. result is nil if none was made.
func (f *newRecordingFlags) printSummary(a *app, verb string, result *recorder.Result) error {
	if result == nil {
		return nil
	}
	if f.json {
		return a.startReport("").Summarize(result)
	}
	render.NewRecording(a.stdout, verb, result)
	for _, warning := range result.Warnings {
		a.warn(warning)
	}
	return nil
}

type recordCommand struct {
	*app
	flags     *pflag.FlagSet
	recording newRecordingFlags
	opts      recorder.Options

	// The flags for capture with eBPF.
	capture, cgroup   string
	pid               int
	allowSharedCgroup bool
}

func newRecordCommand(a *app) *cobra.Command {
	c := &recordCommand{app: a}
	cmd := &cobra.Command{
		Use:   "record [--upstream URL | --pid PID | --cgroup PATH | -- COMMAND...]",
		Short: "Record a service's HTTP traffic",
		Long: `Relays traffic from --listen to a service and records it, with credentials
redacted. With "-- COMMAND" it starts the service, finds its listener, and
records its outbound HTTP and HTTPS too. With --upstream it relays to one that is
already running. Requests sent straight to the service are not recorded.

With --capture ebpf, --pid or --cgroup there is no relay: the service keeps its
own port, and its plain HTTP is captured in the kernel. That needs Linux and root;
"reprise doctor" checks. A service that was already running is never sent a signal.

It stops on Ctrl-C, after --duration, or when the command exits. Exits 8 if it
saw no traffic.`,
		Example: `  reprise record --name checkout --listen 127.0.0.1:8000 -- ./my-app
  reprise record --name checkout --listen 127.0.0.1:8000 --upstream http://127.0.0.1:8080 --duration 10m
  reprise record --dependency 127.0.0.1:9000=https://pay.example.com -- ./my-app
  sudo reprise record --name checkout --capture ebpf -- ./my-app
  sudo reprise record --name production --pid 4242 --duration 10m`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	c.flags = flags
	c.recording.add(flags)
	flags.StringVar(&c.opts.Listen, "listen", "127.0.0.1:0", "listen on this `HOST:PORT`; port 0 picks a free one")
	flags.StringVar(&c.opts.Upstream, "upstream", "", "relay to the service that is running at this `URL`")
	flags.DurationVar(&c.opts.Duration, "duration", 0, "stop after this long, such as 30s or 10m")
	flags.Uint16Var(&c.opts.Port, "port", 0, "the `port` to relay to, if the command listens on several")
	flags.DurationVar(&c.opts.StartTimeout, "start-timeout", time.Minute, "how long the command may take to listen")
	flags.StringArrayVar(&c.opts.Dependencies, "dependency", nil,
		"record an HTTP, PostgreSQL or Redis server through a relay, as `LISTEN=URL` (repeatable)")
	flags.StringArrayVar(&c.recording.snapshots, "snapshot", nil,
		"keep the file or directory at this `path` as it is before the command starts, for each replay (repeatable)")
	flags.BoolVar(&c.opts.InboundOnly, "inbound-only", false,
		"leave the command's environment alone, and do not record its outbound calls")

	flags.StringVar(&c.capture, "capture", "relay",
		"`how` to capture the traffic: relay, or ebpf to leave the service on its own port")
	flags.IntVar(&c.pid, "pid", 0, "record the running process with this `PID`, with eBPF")
	flags.StringVar(&c.cgroup, "cgroup", "", "record the cgroup at this `PATH`, with eBPF")
	flags.BoolVar(&c.allowSharedCgroup, "allow-shared-cgroup", false,
		"with --pid or --cgroup, also record the other processes of the cgroup")
	return cmd
}

func (c *recordCommand) run(cmd *cobra.Command, args []string) error {
	attaches := c.flags.Changed("pid") || c.flags.Changed("cgroup")
	switch {
	case c.capture != "relay" && c.capture != "ebpf":
		return usagef("--capture is relay or ebpf, not %q", c.capture)
	case attaches && c.capture == "relay" && c.flags.Changed("capture"):
		return usagef("--pid and --cgroup need eBPF, not --capture relay")
	case c.allowSharedCgroup && !attaches:
		return usagef("--allow-shared-cgroup is for --pid and --cgroup")
	case len(args) == 0 && c.flags.Changed("snapshot"):
		return usagef(`--snapshot is for "-- COMMAND": it keeps the state from before the service starts`)
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return usagef(`unexpected argument %q; a name goes after --name, and a command after "--"`, args[0])
	}
	if len(args) > 0 {
		c.opts.Command = args
	}
	// The service's output goes to stderr, because stdout is only for the summary.
	c.opts.Output, _ = c.stderr.(*os.File)

	capture := c.recordThroughRelay
	if attaches || c.capture == "ebpf" {
		capture = c.recordInKernel
	}
	result, err := capture(cmd.Context())
	return errors.Join(err, c.recording.printSummary(c.app, "recorded", result))
}

func (c *recordCommand) recordThroughRelay(ctx context.Context) (_ *recorder.Result, err error) {
	if err := c.checkRelayFlags(); err != nil {
		return nil, err
	}
	opts := c.opts
	if opts.Target, err = c.recording.target(c.app); err != nil {
		return nil, err
	}
	defer limitRecorderMemory(opts.Settings)()
	opts.Warn = c.warn
	opts.Ready = func(r recorder.Ready) {
		c.notef("recording %q: send traffic to http://%s, and press Ctrl-C to finish", r.Name, r.Listen)
		c.notef("requests sent straight to the service, at %s, are not recorded", r.Service)
		fmt.Fprintf(c.stderr, "listening on http://%s\n", r.Listen)
	}
	return recorder.Record(ctx, opts)
}

func (c *recordCommand) checkRelayFlags() error {
	hasCommand := c.opts.Command != nil
	switch {
	case hasCommand == (c.opts.Upstream != ""):
		return usagef(`give either --upstream URL or "-- COMMAND", or else --pid or --cgroup`)
	case c.flags.Changed("duration") && c.opts.Duration <= 0, c.opts.StartTimeout <= 0:
		return usagef("--duration and --start-timeout must be more than zero")
	}
	for _, name := range []string{"port", "start-timeout"} {
		if !hasCommand && c.flags.Changed(name) {
			return usagef(`--%s is for "-- COMMAND"`, name)
		}
	}
	return nil
}

func (c *recordCommand) recordInKernel(ctx context.Context) (_ *recorder.Result, err error) {
	if err := c.checkKernelFlags(); err != nil {
		return nil, err
	}
	opts := recorder.KernelOptions{
		Command:     c.opts.Command,
		Output:      c.opts.Output,
		Duration:    c.opts.Duration,
		InboundOnly: c.opts.InboundOnly,
		PID:         c.pid,
		Cgroup:      c.cgroup,
		AllowShared: c.allowSharedCgroup,
		Warn:        c.warn,
		Attached: func(name string, group cgroup.Group) {
			c.notef("recording %q with eBPF, attached to %s: press Ctrl-C to finish", name, group)
		},
		Listening: func(addrs []netip.AddrPort) {
			for _, addr := range addrs {
				if addr.Addr().IsUnspecified() {
					addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), addr.Port())
				}
				fmt.Fprintf(c.stderr, "listening on http://%s\n", addr)
			}
		},
	}
	if opts.Target, err = c.recording.target(c.app); err != nil {
		return nil, err
	}
	defer limitRecorderMemory(opts.Settings)()
	return recorder.RecordInKernel(ctx, opts)
}

func (c *recordCommand) checkKernelFlags() error {
	for _, name := range []string{"listen", "upstream", "dependency", "port", "start-timeout"} {
		if c.flags.Changed(name) {
			return usagef("--%s is for the relay; with eBPF the service keeps its own ports, "+
				"and all of them are recorded", name)
		}
	}
	targets := 0
	for _, given := range []bool{c.flags.Changed("pid"), c.flags.Changed("cgroup"), c.opts.Command != nil} {
		if given {
			targets++
		}
	}
	switch {
	case targets != 1:
		return usagef(`give one of --pid PID, --cgroup PATH and "-- COMMAND"`)
	case c.flags.Changed("pid") && c.pid <= 0:
		return usagef("--pid must be more than zero")
	case c.flags.Changed("duration") && c.opts.Duration <= 0:
		return usagef("--duration must be more than zero")
	}
	return nil
}
