package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/render/htmlreport"
	"github.com/reprise/reprise/internal/render/junit"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// recordingReplay is "reprise replay RECORDING".
type recordingReplay struct {
	*replayCommand
	opts    replay.Options
	paths   compare.Paths
	authEnv []string
	dataDir string
	junit   string
}

func (r *recordingReplay) addFlags(f *pflag.FlagSet) {
	o := &r.opts
	addDataDirFlag(f, &r.dataDir)

	// Where requests go, and the gates.
	f.StringVar(&o.Target, "target", "", "send to this `URL`: http:// and a loopback IP address")
	f.StringVar(&o.Service, "service", "", "replay only this `host`, if several were recorded")
	f.StringArrayVar(&o.Maps, "map", nil, "send one recorded service to its own target, as `RECORDED=URL` (repeatable)")
	f.StringArrayVar(&o.AllowHosts, "allow-host", nil, "allow sending to this `address` (repeatable)")
	f.BoolVar(&o.Allowed.Read, "allow-read", false, "allow GET, HEAD and OPTIONS; a copy may always be read")
	f.BoolVar(&o.Allowed.Write, "allow-write", false, "allow POST, PUT, PATCH and DELETE")
	f.BoolVar(&o.Allowed.SignIn, "allow-sign-in", false,
		"also send an isolated copy the requests that authenticate, with a stand-in for each secret that you do not supply")
	f.BoolVar(&o.KeepHost, "keep-host", false, "send the recorded Host header, for a service that routes by it")
	f.BoolVar(&o.KeepForwarded, "keep-forwarded", false,
		"send the recorded Forwarded, X-Forwarded-* and X-Real-IP headers")
	f.BoolVar(&o.Execute, "execute", false, "send to --target; without it, only print the plan")

	// The copy.
	f.StringVar((*string)(&o.Isolate), "isolate", string(replay.IsolateAuto),
		"`when` to give the copy a network and files of its own: auto, always or never")
	f.BoolVar(&o.KeepRoot, "keep-root", false,
		"if you are root, let the isolated copy switch to another user, as nginx does")
	f.StringArrayVar(&o.Forwards, "forward", nil,
		"let the copy reach one local server, as `PORT=127.0.0.1:PORT`; either side may be a socket (repeatable)")
	f.StringArrayVar(&o.Writable, "writable", nil,
		"let the isolated copy change the real files under this `path` (repeatable)")
	f.Uint16Var(&o.Port, "port", 0, "the copy's `port`, if it listens on several")
	f.DurationVar(&o.StartTimeout, "start-timeout", replay.DefaultStartTimeout,
		"how long the copy has to start listening")
	f.StringVar(&o.Reset, "reset", "",
		"run this shell `command` before the copy starts, such as one that restores a forwarded database")
	f.StringVar(&o.Setup, "setup", "",
		"run this shell `command` in the copy's network once it listens at $REPRISE_TARGET")
	f.DurationVar(&o.QuietPeriod, "settle", replay.DefaultQuietPeriod,
		"how long to wait for the copy's calls after its last response; if not given, at least as long as the recording did")
	f.StringVar((*string)(&o.Clock), "clock", "",
		"the `time` that the copy sees: recording (the default) or now")
	f.StringArrayVar(&o.SecretEnv, "secret-env", nil,
		"send the test password or token in this `variable` wherever the recording had the same value (repeatable)")
	f.StringArrayVar(&r.authEnv, "auth-env", nil,
		"take a new credential from an environment variable, as `[LABEL=]NAME` (repeatable)")

	// Comparison settings.
	addComparisonFlags(f, &r.paths)
	f.StringArrayVar(&r.paths.Carry, "carry", nil,
		"treat the value at this `path` as fresh, and use its new value in later requests (repeatable)")
	f.BoolVar(&o.Calibrate, "calibrate", false,
		"find what varies between two runs of the recorded build, and save it as the baseline for later replays")
	f.BoolVar(&o.LearnNoise, "learn-noise", false,
		"print what --calibrate finds as comparison settings, and save nothing")

	// Which requests are sent, how fast, and the report.
	f.StringArrayVar(&o.Routes, "route", nil, "replay only this `route`, such as 'GET /orders/*' (repeatable)")
	f.StringArrayVar(&o.ExceptRoutes, "except-route", nil, "leave this `route` out (repeatable)")
	f.StringSliceVar(&o.Methods, "method", nil, "replay only this `method` (repeatable, or separated by commas)")
	f.IntVar(&o.Concurrency, "concurrency", 1, "requests in flight at once; each recorded connection keeps its order")
	f.Float64Var(&o.Speed, "speed", 0, "keep the recorded pacing, at this `multiple` of its speed")
	f.DurationVar(&o.Timeout, "timeout", replay.DefaultTimeout, "how much longer than recorded a response may take")
	f.BoolVar(&o.ShowValues, "show-values", false, "put the values that differ in the report")
	f.StringVar(&r.junit, "junit", "", "also write the report to this `file` as JUnit XML")
}

// options returns the options that the flags and the settings give.
func (r *recordingReplay) options() (opts replay.Options, err error) {
	opts = r.opts
	switch {
	case opts.Concurrency < 1:
		return opts, usagef("--concurrency is %d; it can be from 1 to %d", opts.Concurrency, replay.MaxConcurrency)
	case opts.Speed == 0 && r.flags.Changed("speed"):
		return opts, usagef("--speed 0 would never end; leave it out to replay with no pauses")
	}
	if opts.Settings, err = r.replaySettings(r.paths); err != nil {
		return opts, err
	}
	opts.Settings.AuthEnv = append(opts.Settings.AuthEnv, r.authEnv...)
	opts.OnlyQuietPeriod = r.flags.Changed("settle")
	opts.Command = r.command
	opts.FailFast = r.failFast
	opts.Strict = r.strict
	opts.KeepResults = r.json
	opts.Environ = os.Environ()
	opts.Names = flagNames
	opts.Warn = r.warn
	return opts, nil
}

func (r *recordingReplay) run(ctx context.Context) error {
	opts, err := r.options()
	if err != nil {
		return err
	}
	recordings := catalog.New(r.dataDir, flagNames)
	read := append([]string{recordings.RecordingsDir(), recordings.AuditPath()}, filesNamedIn(r.command)...)
	if err := r.prepareReports(&r.html, read, reportFile{"junit", r.junit}); err != nil {
		return err
	}
	r.html.title = "Replay of " + r.subject
	if r.command != nil {
		r.html.addFact("Copy", r.command[0]) // its arguments may contain secrets
	}
	r.html.addFlagFacts(r.flags, "service", "allow-read", "allow-write", "allow-sign-in", "keep-host", "keep-forwarded",
		"route", "except-route", "method", "forward", "keep-root", "writable",
		"concurrency", "speed", "timeout", "show-values")

	const barSteps = 1000
	bar := r.progress("replaying", barSteps)
	opts.Progress = func(done, total int64) { bar.set(done*barSteps/total, barSteps) }
	defer limitReplayGarbage()()
	report, err := replay.Run(ctx, recordings, r.subject, opts)
	bar.stop()
	if report == nil {
		return r.finishWithoutReport(err)
	}
	if report.Executed {
		report.Hints = append(report.Hints, replayHints(report, &opts)...)
	}
	return r.finish(report, err)
}

// filesNamedIn returns the words of a command that name a file, such as its script.
func filesNamedIn(command []string) []string {
	return slices.DeleteFunc(slices.Clone(command), func(word string) bool {
		info, err := os.Stat(word)
		return err != nil || info.IsDir()
	})
}

// finish writes the reports of a replay that ended with replayErr, and returns an error with its exit code.
func (r *recordingReplay) finish(report *replay.Report, replayErr error) error {
	r.html.page = htmlreport.RecordingReplay{Report: report, ShowsValues: r.opts.ShowValues}
	printErr := r.print(report)
	saveErr := r.saveJUnit(func() ([]byte, error) { return junit.Replay(report) })
	if printErr != nil || saveErr != nil {
		return outcome.Exit(outcome.ExitStorage, errors.Join(printErr, saveErr, replayErr))
	}
	if replayErr == nil && report.Stopped != "" {
		r.stoppedEarly = errors.New(report.Stopped)
	}
	switch {
	case report.Verdict == replay.VerdictFailed:
		return outcome.Exit(outcome.ExitVerifyFailed, replayErr)
	case replayErr != nil:
		return replayErr
	case report.Verdict == replay.VerdictInconclusive:
		return outcome.Exit(outcome.ExitInconclusive, nil)
	}
	return nil
}

func (r *recordingReplay) print(report *replay.Report) (err error) {
	switch {
	case r.json:
		err = render.RecordingReplayJSON(r.startReport("results"), report)
	case r.opts.LearnNoise && report.Executed:
		// Standard output has only the proposed settings, so that it can be appended to reprise.toml.
		render.RecordingReplay(r.stderr, report)
		_, err = fmt.Fprint(r.stdout, render.ProposedSettings(report.Proposals))
	default:
		render.RecordingReplay(r.stdout, report)
	}
	for _, hint := range report.Hints {
		fmt.Fprintf(r.stderr, "hint: %s\n", text.Escape(hint))
	}
	return err
}

// finishWithoutReport ends a replay that err stopped before it had a report. Unless that is bad usage,
// it replaces the JUnit file, so that an earlier pass is not mistaken for this replay's result.
func (r *recordingReplay) finishWithoutReport(err error) error {
	code, cause := exitStatus(err)
	if code == outcome.ExitUsage || cause == nil {
		return err
	}
	saveErr := r.saveJUnit(func() ([]byte, error) { return junit.ReplayError(r.subject, errorSummary(cause)) })
	if saveErr != nil {
		return outcome.Exit(outcome.ExitStorage, errors.Join(saveErr, cause))
	}
	return err
}

// saveJUnit writes what encode returns to the file of --junit, if that was given.
func (r *recordingReplay) saveJUnit(encode func() ([]byte, error)) error {
	if r.junit == "" {
		return nil
	}
	data, err := encode()
	if err == nil {
		err = durable.WriteFile(r.junit, data)
	}
	if err != nil {
		return &reportFileError{"junit", err}
	}
	return nil
}
