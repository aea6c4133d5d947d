package replay

import (
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/option"
)

// Options say what to replay, against what, and how. The zero value is a dry run.
type Options struct {
	Settings Settings
	Gates
	// Copy is the service to start. With no Command, the replay goes to the targets in Gates.
	Copy

	// Routes and Methods, where not empty, limit what is replayed. ExceptRoutes is then left out of that.
	Routes, ExceptRoutes, Methods []string

	Concurrency int           // 0 means 1
	Speed       float64       // a multiple of the recorded pace; 0 means no pauses
	Timeout     time.Duration // for a response, beyond the time that it took when recorded; 0 means DefaultTimeout
	FailFast    bool
	Strict      bool
	ShowValues  bool
	// Calibrate says that the target is the recorded build, and saves what varies as the recording's baseline.
	// LearnNoise proposes the same findings as comparison settings instead.
	Calibrate, LearnNoise bool
	// KeepHost sends the recorded Host, and KeepForwarded the recorded Forwarded, X-Forwarded-* and X-Real-IP.
	KeepHost, KeepForwarded bool
	// SecretEnv names variables whose values are sent wherever the recording had them. It needs Allowed.SignIn.
	SecretEnv []string
	// KeepResults fills Report.Results, the only part of a report that grows with the recording.
	KeepResults bool

	// Names spells the options in messages.
	Names option.Names
	// Environ is the environment, for the copy and for credentials.
	Environ []string
	// Progress, if set, is told how many of how many steps are done.
	Progress func(done, total int64)
	// Warn, if set, is told at once of what the user should know before requests are sent.
	Warn func(message string)
}

// Gates are what a user must state explicitly before anything is sent. A config file cannot set them.
type Gates struct {
	Target string
	// Service picks one of several recorded services, and Maps gives RECORDED=URL for each.
	Service    string
	Maps       []string
	AllowHosts []string
	Allowed    Allowed
	Execute    bool
}

// Copy describes the copy of the service that a replay starts.
type Copy struct {
	Command      []string
	Isolate      Isolation
	KeepRoot     bool     // see sandbox.Options
	Forwards     []string // PORT=IP:PORT
	Writable     []string // paths under which the copy changes the real files
	Port         uint16
	StartTimeout time.Duration // 0 means DefaultStartTimeout
	Setup        string        // a shell command
	Reset        string        // a shell command that runs outside the sandbox, before the copy starts
	Clock        Clock
	// QuietPeriod is how long calls are awaited after the last response. Unless OnlyQuietPeriod is set, they are also
	// awaited for as long as the recording watched after its own.
	QuietPeriod     time.Duration
	OnlyQuietPeriod bool
}

// Isolation says what to do about the copy's network.
type Isolation string

// The kinds of isolation. The empty one means IsolateAuto.
const (
	IsolateAuto   Isolation = "auto"
	IsolateAlways Isolation = "always"
	IsolateNever  Isolation = "never"
)

// Defaults and limits.
const (
	DefaultTimeout      = 30 * time.Second
	DefaultStartTimeout = 60 * time.Second
	DefaultQuietPeriod  = time.Second
	MaxConcurrency      = 1024
)

func (o *Options) startsCopy() bool { return len(o.Command) > 0 }

// learns reports whether the target is the recorded build.
func (o *Options) learns() bool { return o.Calibrate || o.LearnNoise }

// allowed returns the classes that may be sent. A copy may always be read.
func (o *Options) allowed() Allowed {
	return Allowed{Read: o.Allowed.Read || o.startsCopy(), Write: o.Allowed.Write, SignIn: o.Allowed.SignIn}
}

// check refuses options that contradict each other.
func (o *Options) check() error {
	errorf := o.Names.Errorf
	switch {
	case o.startsCopy() && (o.Target != "" || len(o.Maps) > 0):
		return errorf("%s finds its own target, so it cannot go with %s or %s", option.Command, option.Target, option.Map)
	case o.Isolate != "" && o.Isolate != IsolateAuto && o.Isolate != IsolateAlways && o.Isolate != IsolateNever:
		return errorf("%s is %q; it can be auto, always or never", option.Isolate, o.Isolate)
	case !o.startsCopy() && o.Isolate == IsolateAlways:
		return outcome.Refusedf("%s always cannot be met: only a copy started with %s can be isolated",
			o.Names.Of(option.Isolate), o.Names.Of(option.Command))
	case !o.startsCopy() && (len(o.Forwards) > 0 || o.Port != 0 || o.Setup != "" || o.KeepRoot):
		return errorf("%s, %s, %s and %s are for a copy started with %s",
			option.Forward, option.KeepRoot, option.Port, option.Setup, option.Command)
	case !o.startsCopy() && o.Reset != "":
		return errorf("%s is for a copy started with %s", option.Reset, option.Command)
	case !o.startsCopy() && len(o.Writable) > 0:
		return errorf("%s is for a copy started with %s", option.Writable, option.Command)
	case o.Allowed.SignIn && (!o.startsCopy() || o.Isolate == IsolateNever):
		return outcome.Refusedf("%s", o.Names.Sprintf(
			"%s is only for an isolated copy, started with %s; for any other target, give a credential with %s",
			option.AllowSignIn, option.Command, option.AuthEnv))
	case len(o.SecretEnv) > 0 && !o.Allowed.SignIn:
		return errorf("%s needs %s", option.SecretEnv, option.AllowSignIn)
	case o.Calibrate && o.LearnNoise:
		return errorf("%s saves what %s prints, so give one of them", option.Calibrate, option.LearnNoise)
	case o.Clock != "" && o.Clock != ClockRecording && o.Clock != ClockNow:
		return errorf("%s is %q; it can be recording or now", option.Clock, o.Clock)
	case o.Clock == ClockRecording && !o.startsCopy():
		return errorf("%s recording is for a copy started with %s", option.Clock, option.Command)
	case len(o.Forwards) > 0 && o.Isolate == IsolateNever:
		return errorf("%s opens a way out of the isolation, so it cannot go with %s never", option.Forward, option.Isolate)
	case o.Concurrency < 0 || o.Concurrency > MaxConcurrency:
		return errorf("%s is %d; it can be from 1 to %d", option.Concurrency, o.Concurrency, MaxConcurrency)
	case o.Speed != 0 && !(o.Speed >= 0.001): // which also refuses NaN
		return errorf("%s is %v; it is a multiple of the recorded pace, such as 1, 0.5 or 10", option.Speed, o.Speed)
	case o.Timeout < 0 || o.StartTimeout < 0 || o.QuietPeriod < 0:
		return errorf("%s, %s and %s cannot be negative", option.Timeout, option.StartTimeout, option.QuietPeriod)
	}
	return nil
}
