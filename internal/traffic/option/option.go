// Package option lets the traffic packages mention the user's options in messages and hints without knowing how the
// command line spells them. The caller passes [Names] along with its other settings, and a message is built with
// [Names.Of], [Names.Sprintf] or [Names.Errorf]:
//
//	names.Errorf("%s: %w", option.Upstream, err)
//
// To mention another option, add it here, and add its flag to the table in package cli.
package option

import (
	"cmp"
	"fmt"
	"slices"
)

// An Option is something that the user can set. Its value describes it in words.
type Option string

// The options that messages mention.
const (
	DataDir           Option = "a data directory"
	Name              Option = "name"
	Overwrite         Option = "the option to overwrite"
	Listen            Option = "the address to listen on"
	Upstream          Option = "the upstream URL"
	Dependency        Option = "a dependency"
	Port              Option = "the service's port"
	StartTimeout      Option = "start timeout"
	Target            Option = "a target"
	PID               Option = "a process id"
	CaptureEBPF       Option = "capture with eBPF"
	AllowSharedCgroup Option = "permission to record a shared cgroup"
	Forward           Option = "a forwarded port"
	AllowWrite        Option = "permission to write"
	AllowRead         Option = "permission to read"
	AllowHost         Option = "an allowed host"
	Execute           Option = "permission to execute"
	Command           Option = "a command"
	Service           Option = "the chosen service"
	Map               Option = "a mapping"
	Isolate           Option = "isolation"
	KeepRoot          Option = "the option to keep root"
	Writable          Option = "a writable path"
	Snapshot          Option = "a snapshot"
	Setup             Option = "setup"
	Reset             Option = "reset"
	AuthEnv           Option = "the credential's variable"
	Concurrency       Option = "concurrency"
	Speed             Option = "speed"
	Timeout           Option = "timeout"
	QuietPeriod       Option = "quiet period"
	FailFast          Option = "the option to fail fast"
	AllowSignIn       Option = "permission to sign in"
	SecretEnv         Option = "the secret's variable"
	Calibrate         Option = "calibration"
	LearnNoise        Option = "learning noise"
	Clock             Option = "the clock"
	Config            Option = "the config option"
)

// Names says how the user spells each option.
type Names map[Option]string

// Of returns the user's spelling of o, or its description if there is none.
func (n Names) Of(o Option) string { return cmp.Or(n[o], string(o)) }

// Sprintf is [fmt.Sprintf] with the user's spelling in place of each argument that is an [Option].
func (n Names) Sprintf(format string, args ...any) string {
	return fmt.Sprintf(format, n.spell(args)...)
}

// Errorf is [fmt.Errorf] with the user's spelling in place of each argument that is an [Option].
func (n Names) Errorf(format string, args ...any) error { return fmt.Errorf(format, n.spell(args)...) }

func (n Names) spell(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if o, ok := arg.(Option); ok {
			args[i] = n.Of(o)
		}
	}
	return args
}
