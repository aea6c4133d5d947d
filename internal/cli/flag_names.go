package cli

import (
	"github.com/reprise/reprise/internal/traffic/option"
)

// flagNames gives the traffic packages the flags to mention in their messages and hints.
var flagNames = option.Names{
	option.DataDir:           "--data-dir",
	option.Name:              "--name",
	option.Overwrite:         "--overwrite",
	option.Listen:            "--listen",
	option.Upstream:          "--upstream",
	option.Dependency:        "--dependency",
	option.Port:              "--port",
	option.StartTimeout:      "--start-timeout",
	option.Target:            "--target",
	option.PID:               "--pid",
	option.CaptureEBPF:       "--capture ebpf",
	option.AllowSharedCgroup: "--allow-shared-cgroup",
	option.Forward:           "--forward",
	option.AllowWrite:        "--allow-write",
}
