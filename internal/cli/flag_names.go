package cli

import "github.com/reprise/reprise/internal/traffic/option"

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
	option.AllowRead:         "--allow-read",
	option.AllowHost:         "--allow-host",
	option.Execute:           "--execute",
	option.Command:           `"-- COMMAND"`,
	option.Service:           "--service",
	option.Map:               "--map",
	option.Isolate:           "--isolate",
	option.KeepRoot:          "--keep-root",
	option.Setup:             "--setup",
	option.AuthEnv:           "--auth-env",
	option.Concurrency:       "--concurrency",
	option.Speed:             "--speed",
	option.Timeout:           "--timeout",
	option.QuietPeriod:       "--settle",
	option.FailFast:          "--fail-fast",
	option.Config:            "--config",
}
