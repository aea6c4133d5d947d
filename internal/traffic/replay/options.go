package replay

import (
	"errors"
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/outcome"
)

// Options say what to replay, against what, and how. The zero value is a dry run.
type Options struct {
	// Settings is reprise.toml's part, with whatever flags add to its lists.
	Settings config.Replay
	Gates
	// Copy is the service to start. With no Command, the replay goes to the targets in Gates.
	Copy

	// Routes and Methods, where not empty, are all that is replayed, less ExceptRoutes.
	Routes, ExceptRoutes, Methods []string

	Concurrency int           // 0 means 1
	Speed       float64       // a multiple of the recorded pace; 0 means no pauses
	Timeout     time.Duration // for a response, beyond the time that it took when recorded; 0 means DefaultTimeout
	FailFast    bool
	Strict      bool
	ShowValues  bool
	LearnNoise  bool
	// KeepResults fills Report.Results, which alone grows with the recording.
	KeepResults bool

	// Environ is the environment, for the copy and for credentials.
	Environ []string
	// Progress, if set, is told how many of how many steps are done.
	Progress func(done, total int64)
	// Warn, if set, is told at once of what the user should know before requests are sent.
	Warn func(message string)
}

// Gates are what a user must spell out, as flags, before anything is sent.
type Gates struct {
	Target string
	// Service picks one of several recorded services, and Maps gives RECORDED=URL for each.
	Service    string
	Maps       []string
	AllowHosts []string
	Allowed    Allowed
	Execute    bool
}

// Copy describes a supervised copy of the service.
type Copy struct {
	Command      []string
	Isolate      Isolation
	KeepRoot     bool     // see sandbox.Options
	Forwards     []string // PORT=IP:PORT
	Port         uint16
	StartTimeout time.Duration // 0 means DefaultStartTimeout
	Setup        string        // a shell command
	// Settle is how long calls are awaited after the last response.
	Settle time.Duration
}

// Isolation says what to do about the copy's network.
type Isolation string

// The values of --isolate. The empty one means IsolateAuto.
const (
	IsolateAuto   Isolation = "auto"
	IsolateAlways Isolation = "always"
	IsolateNever  Isolation = "never"
)

// Defaults and limits.
const (
	DefaultTimeout      = 30 * time.Second
	DefaultStartTimeout = 60 * time.Second
	DefaultSettle       = time.Second
	MaxConcurrency      = 1024
)

func (o *Options) commandMode() bool { return len(o.Command) > 0 }

// allowed is the effects that may be sent: a copy of our own may always be read.
func (o *Options) allowed() Allowed {
	return Allowed{Read: o.Allowed.Read || o.commandMode(), Write: o.Allowed.Write}
}

// check refuses options that contradict each other.
func (o *Options) check() error {
	switch {
	case o.commandMode() && (o.Target != "" || len(o.Maps) > 0):
		return errors.New(`"-- COMMAND" finds its own target, so it cannot go with --target or --map`)
	case o.Isolate != "" && o.Isolate != IsolateAuto && o.Isolate != IsolateAlways && o.Isolate != IsolateNever:
		return fmt.Errorf("--isolate is %q; it can be auto, always or never", o.Isolate)
	case !o.commandMode() && o.Isolate == IsolateAlways:
		return outcome.Refusedf(`--isolate always cannot be met: only a copy started with "-- COMMAND" can be isolated`)
	case !o.commandMode() && (len(o.Forwards) > 0 || o.Port != 0 || o.Setup != "" || o.KeepRoot):
		return errors.New(`--forward, --keep-root, --port and --setup are for a copy started with "-- COMMAND"`)
	case len(o.Forwards) > 0 && o.Isolate == IsolateNever:
		return errors.New("--forward opens a way out of the isolation, so it cannot go with --isolate never")
	case o.Concurrency < 0 || o.Concurrency > MaxConcurrency:
		return fmt.Errorf("--concurrency is %d; it can be from 1 to %d", o.Concurrency, MaxConcurrency)
	case o.Speed != 0 && !(o.Speed >= 0.001):
		return fmt.Errorf("--speed is %v; it is a multiple of the recorded pace, such as 1, 0.5 or 10", o.Speed)
	case o.Timeout < 0 || o.StartTimeout < 0 || o.Settle < 0:
		return errors.New("--timeout, --start-timeout and --settle cannot be negative")
	}
	return nil
}
