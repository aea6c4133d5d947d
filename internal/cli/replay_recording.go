package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	page "github.com/reprise/reprise/internal/render/htmlreport"
	"github.com/reprise/reprise/internal/render/junit"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// recordingReplay is "reprise replay RECORDING".
type recordingReplay struct {
	opts    replay.Options
	noise   config.Noise
	authEnv []string
	dataDir string
	junit   string
}

func (r *recordingReplay) addFlags(f *pflag.FlagSet) {
	o := &r.opts
	addDataDirFlag(f, &r.dataDir)
	f.StringVar(&o.Target, "target", "", "send to this `URL`: http:// and a loopback IP address")
	f.StringVar(&o.Service, "service", "", "replay only this recorded `host`, of several")
	f.StringArrayVar(&o.Maps, "map", nil, "send one recorded service to its own target, as `RECORDED=URL` (repeatable)")
	f.StringArrayVar(&o.AllowHosts, "allow-host", nil, "allow sending to this `address` (repeatable)")
	f.BoolVar(&o.Allowed.Read, "allow-read", false, "allow GET, HEAD and OPTIONS; a copy may always be read")
	f.BoolVar(&o.Allowed.Write, "allow-write", false, "allow POST, PUT, PATCH and DELETE")
	f.BoolVar(&o.Execute, "execute", false, "send to --target; without it, only print the plan")

	f.StringVar((*string)(&o.Isolate), "isolate", string(replay.IsolateAuto), "`when` to give the copy a network of its own: auto, always or never")
	f.BoolVar(&o.KeepRoot, "keep-root", false, "if you are root, let the isolated copy switch to another user, as nginx does")
	f.StringArrayVar(&o.Forwards, "forward", nil, "let the copy reach one local port, as `PORT=127.0.0.1:PORT` (repeatable)")
	f.Uint16Var(&o.Port, "port", 0, "the copy's `port`, if it listens on several")
	f.DurationVar(&o.StartTimeout, "start-timeout", replay.DefaultStartTimeout, "how long the copy has to start listening")
	f.StringVar(&o.Setup, "setup", "", "run this shell `command` in the copy's network once it listens at $REPRISE_TARGET")
	f.DurationVar(&o.QuietPeriod, "settle", replay.DefaultQuietPeriod, "how long to wait for the copy's calls after its last response")
	f.StringArrayVar(&r.authEnv, "auth-env", nil, "take a fresh credential from a variable, as `[LABEL=]NAME` (repeatable)")

	addNoiseFlags(f, &r.noise)
	f.StringArrayVar((*[]string)(&r.noise.Carry), "carry", nil, "treat this `path` as holding an id (repeatable)")
	f.BoolVar(&o.LearnNoise, "learn-noise", false, "against the recorded build: print the settings that would hide its differences")

	f.StringArrayVar(&o.Routes, "route", nil, "replay only this `route`, such as 'GET /orders/*' (repeatable)")
	f.StringArrayVar(&o.ExceptRoutes, "except-route", nil, "leave this `route` out (repeatable)")
	f.StringSliceVar(&o.Methods, "method", nil, "replay only this `method` (repeatable)")
	f.IntVar(&o.Concurrency, "concurrency", 1, "requests in flight at once; each recorded connection keeps its order")
	f.Float64Var(&o.Speed, "speed", 0, "keep the recorded pacing, at this `multiple` of its speed")
	f.DurationVar(&o.Timeout, "timeout", replay.DefaultTimeout, "how much longer than when recorded a response may take")
	f.BoolVar(&o.ShowValues, "show-values", false, "put the values that differ in the report")
	f.StringVar(&r.junit, "junit", "", "also write the report to this `file` as JUnit XML")
}

func addNoiseFlags(f *pflag.FlagSet, noise *config.Noise) {
	f.StringArrayVar((*[]string)(&noise.Ignore), "ignore", nil, "compare only the type of this `path`, such as body.created_at (repeatable)")
	f.StringArrayVar((*[]string)(&noise.Unordered), "unordered", nil, "allow any order in the list at this `path` (repeatable)")
}

func (*recordingReplay) help() (long, example string) {
	return `A recording's requests are sent to a service and its responses are compared.
"-- COMMAND" starts an isolated copy and answers its calls from the recording.
--target is a dry run until it also has --allow-host, --allow-read or
--allow-write, and --execute. Writes are sent only with --allow-write.`,
		`  reprise replay checkout -- ./my-app
  reprise replay checkout --allow-write --ignore body.created_at -- ./my-app
  reprise replay checkout --target http://127.0.0.1:8080 --allow-host 127.0.0.1 --allow-read --execute`
}

func (r *recordingReplay) run(cmd *cobra.Command, a *app, req replayRequest) (err error) {
	opts := r.opts
	switch {
	case opts.Concurrency < 1:
		return usagef("--concurrency is %d; it can be from 1 to %d", opts.Concurrency, replay.MaxConcurrency)
	case opts.Speed == 0 && cmd.Flags().Changed("speed"):
		return usagef("--speed 0 would never end; leave it out to replay with no pauses")
	}
	if opts.Settings, err = a.replaySettings(r.noise); err != nil {
		return err
	}
	recordings := catalog.New(r.dataDir, flagNames)
	if err := a.checkPage(req.html, append([]string{recordings.RecordingsDir(), recordings.AuditPath()}, programFiles(req.command)...), reportFile{"junit", r.junit}); err != nil {
		return err
	}
	req.html.title = "Replay of " + req.subject
	if len(req.command) > 0 {
		req.html.fact("Copy", req.command[0]) // its arguments may hold secrets
	}
	req.html.options(cmd.Flags(), "service", "allow-read", "allow-write", "route", "except-route", "method", "forward", "keep-root", "concurrency", "speed", "timeout", "show-values")
	opts.Settings.AuthEnv = append(opts.Settings.AuthEnv, r.authEnv...)
	opts.Command, opts.FailFast, opts.Strict, opts.KeepResults, opts.Environ = req.command, req.failFast, req.strict, req.json, os.Environ()
	opts.Names = flagNames
	bar := a.progress("replaying", 1000)
	opts.Progress = func(done, total int64) { bar.set(done*1000/total, 1000) }
	opts.Warn = func(message string) { a.notef("warning: %s", message) }
	report, err := replay.Run(cmd.Context(), recordings, req.subject, opts)
	bar.stop()
	if report == nil {
		return r.noResult(req.subject, err)
	}
	if report.Executed {
		report.Hints = append(report.Hints, replayHints(report, &opts)...)
	}
	req.html.page = page.RecordingReplay{Report: report, ShowsValues: opts.ShowValues}
	if failure := r.deliver(a, report, req.json); failure != nil {
		return outcome.Exit(outcome.ExitStorage, errors.Join(failure, err))
	}
	if req.json && err == nil && report.Stopped != "" {
		a.report.markIncomplete(errors.New(report.Stopped))
	}
	switch {
	case report.Verdict == replay.VerdictFailed:
		return outcome.Exit(outcome.ExitVerifyFailed, err)
	case err != nil:
		return err
	case report.Verdict == replay.VerdictInconclusive:
		return outcome.Exit(outcome.ExitInconclusive, nil)
	}
	return nil
}

// programFiles returns the words of a command that name a file, such as its script.
func programFiles(command []string) []string {
	return slices.DeleteFunc(slices.Clone(command), func(word string) bool {
		info, err := os.Stat(word)
		return err != nil || info.IsDir()
	})
}

func (r *recordingReplay) deliver(a *app, report *replay.Report, asJSON bool) (err error) {
	switch {
	case asJSON:
		err = a.reportReplayJSON(report)
	case r.opts.LearnNoise && report.Executed:
		// Standard output is then the proposed settings alone, so that it can be added to reprise.toml.
		renderReplayReport(a.stderr, report)
		_, err = fmt.Fprint(a.stdout, proposedTOML(report.Proposals))
	default:
		renderReplayReport(a.stdout, report)
	}
	for _, hint := range report.Hints {
		fmt.Fprintf(a.stderr, "hint: %s\n", text.Escape(hint))
	}
	return errors.Join(err, r.saveJUnit(func() ([]byte, error) { return junit.Replay(report) }))
}

// noResult ends a replay that err left without a report. Unless it is bad usage,
// it replaces the JUnit file, or an old pass would stand for this failure.
func (r *recordingReplay) noResult(recording string, err error) error {
	code, cause := ending(err)
	if code == outcome.ExitUsage || cause == nil {
		return err
	}
	// The lines after the first may quote what a service printed.
	why, _, _ := strings.Cut(hidePasswords(cause.Error()), "\n")
	if failure := r.saveJUnit(func() ([]byte, error) { return junit.ReplayError(recording, why) }); failure != nil {
		return outcome.Exit(outcome.ExitStorage, errors.Join(failure, cause))
	}
	return err
}

func (r *recordingReplay) saveJUnit(render func() ([]byte, error)) error {
	if r.junit == "" {
		return nil
	}
	text, err := render()
	if err == nil {
		err = durable.WriteFile(r.junit, text)
	}
	if err != nil {
		return &reportFileError{"junit", err}
	}
	return nil
}
