package cli

import (
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
	"github.com/reprise/reprise/internal/traffic/recorder"
)

// kernelFlags are the flags of record that belong to eBPF capture.
type kernelFlags struct {
	capture, cgroup string
	pid             int
	allowShared     bool
}

func addKernelFlags(f *pflag.FlagSet) *kernelFlags {
	k := new(kernelFlags)
	f.StringVar(&k.capture, "capture", "relay", "`how` to see the traffic: relay, or ebpf to leave the service on its own port")
	f.IntVar(&k.pid, "pid", 0, "record the running process with this `PID`, with eBPF")
	f.StringVar(&k.cgroup, "cgroup", "", "record the cgroup at this `PATH`, with eBPF")
	f.BoolVar(&k.allowShared, "allow-shared-cgroup", false, "with --pid or --cgroup, also record the other processes of the cgroup")
	return k
}

// chosen reports whether the flags ask for eBPF.
func (k *kernelFlags) chosen(f *pflag.FlagSet) (bool, error) {
	attaches := f.Changed("pid") || f.Changed("cgroup")
	switch {
	case k.capture != "relay" && k.capture != "ebpf":
		return false, usagef("--capture is relay or ebpf, not %q", k.capture)
	case attaches && k.capture == "relay" && f.Changed("capture"):
		return false, usagef("--pid and --cgroup need eBPF, not --capture relay")
	case k.allowShared && !attaches:
		return false, usagef("--allow-shared-cgroup is for --pid and --cgroup")
	}
	return attaches || k.capture == "ebpf", nil
}

func (k *kernelFlags) check(cmd *cobra.Command, args []string, shared *recorder.Options) error {
	f, targets := cmd.Flags(), 0
	for _, given := range []bool{f.Changed("pid"), f.Changed("cgroup"), len(args) > 0} {
		if given {
			targets++
		}
	}
	for _, name := range []string{"listen", "upstream", "dependency", "port", "start-timeout"} {
		if f.Changed(name) {
			return usagef("--%s is for the relay; with eBPF the service keeps its own ports, and all of them are recorded", name)
		}
	}
	switch {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return usagef(`unexpected argument %q; a name goes after --name, and a command after "--"`, args[0])
	case targets != 1:
		return usagef(`give one of --pid PID, --cgroup PATH and "-- COMMAND"`)
	case f.Changed("pid") && k.pid <= 0:
		return usagef("--pid must be more than zero")
	case f.Changed("cgroup") && k.cgroup == "":
		return usagef("--cgroup is empty")
	case f.Changed("duration") && shared.Duration <= 0:
		return usagef("--duration must be more than zero")
	}
	return nil
}

func (a *app) recordInKernel(cmd *cobra.Command, args []string, k *kernelFlags, shared *recorder.Options, flags *newRecordingFlags) (err error) {
	if err := k.check(cmd, args, shared); err != nil {
		return err
	}
	opts := recorder.KernelOptions{
		Duration: shared.Duration, InboundOnly: shared.InboundOnly, PID: k.pid, Cgroup: k.cgroup, AllowShared: k.allowShared,
		Warn: func(message string) { a.notef("warning: %s", message) },
		Attached: func(name string, group cgroup.Group) {
			a.notef("recording %q with eBPF, attached to %s: press Ctrl-C to finish", name, group)
		},
		Listening: func(addrs []netip.AddrPort) {
			for _, addr := range addrs {
				if addr.Addr().IsUnspecified() {
					addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), addr.Port())
				}
				fmt.Fprintf(a.stderr, "listening on http://%s\n", addr)
			}
		},
	}
	if len(args) > 0 {
		opts.Command = args
	}
	// Stdout is for the summary alone.
	opts.Output, _ = a.stderr.(*os.File)
	if opts.Target, err = flags.target(a); err != nil {
		return err
	}
	result, err := recorder.RecordInKernel(cmd.Context(), opts)
	return a.reportRecording("recorded", result, err, flags.json)
}
