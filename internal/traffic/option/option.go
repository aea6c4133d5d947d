// Package option lets the traffic packages mention the user's options in messages and hints without knowing how the
// command line spells them. The caller passes [Names] along with its other settings, and a message is built with
// [Names.Of]:
//
//	fmt.Errorf("%s: %w", names.Of(option.Upstream), err)
//
// To mention another option, add it here, and add its flag to the table in package cli.
package option

import "cmp"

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
)

// Names says how the user spells each option.
type Names map[Option]string

// Of returns the user's spelling of o, or its description if there is none.
func (n Names) Of(o Option) string { return cmp.Or(n[o], string(o)) }
