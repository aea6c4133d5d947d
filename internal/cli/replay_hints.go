package cli

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// replayHints returns the next steps that the report of an executed replay suggests.
func replayHints(r *replay.Report, opts *replay.Options) (hints []string) {
	hints = signInHints(r, opts)
	if r.Facts.UnsentWrites > 0 {
		hints = append(hints, "with --allow-write, a write that is not sent is inconclusive; "+
			"--calibrate against the recorded build accepts those that are meant to be left out")
	}
	writesDenied := slices.ContainsFunc(r.Denied, func(d replay.Denial) bool { return d.Class == replay.Write })
	if writesDenied && slices.ContainsFunc(r.Groups, followsSkippedWrite) {
		hints = append(hints, "--allow-write replays the writes too, so that the reads after them can be judged")
	}
	if r.Recording.Outbound == 0 && !r.Facts.RecorderStartedService && r.Dependencies.Extra > 0 {
		hints = append(hints,
			`this recording has no outbound calls to answer with; "reprise record -- COMMAND" records them`)
	}
	if slices.ContainsFunc(r.Groups, couldBeNoise) {
		hints = append(hints, noiseHints(r, opts)...)
	}
	if r.Forwarded != nil && r.Clock == replay.ClockRecording && slices.ContainsFunc(r.Groups, responseDiffers) {
		hints = append(hints, "the copy's clock follows the recording, and a forwarded server's does not; "+
			`if the service compares the two, as for "3 minutes ago", add --clock now`)
	}
	switch c := r.Counts; {
	case c.Passed+c.Failed+c.Inconclusive == 0:
		hints = append(hints, "nothing was checked, so this is not a pass")
	case opts.Strict && c.Failed+c.Inconclusive == 0 && c.Skipped+c.Unsupported > 0:
		hints = append(hints, "under --strict, a replay that leaves anything out is not a pass")
	}
	return hints
}

// signInHints says how to supply the secrets that a replay lacked.
func signInHints(r *replay.Report, opts *replay.Options) (hints []string) {
	signInsDenied := slices.ContainsFunc(r.Denied, func(d replay.Denial) bool { return d.Class == replay.Authentication })
	lacks := len(r.Facts.Lacking) > 0 || signInsDenied && r.Verdict != replay.VerdictPassed
	if lacks && r.Isolated && !opts.Allowed.SignIn {
		hints = append(hints, "recorded credentials are never sent; --allow-sign-in sends the requests that "+
			"authenticate, with the secrets that you give by --secret-env NAME and a stand-in for each other")
	}
	for _, s := range r.Facts.Lacking {
		whose := "the secret"
		if s.User != "" {
			whose = fmt.Sprintf("the secret of the user %q", s.User)
		}
		remedy := "--auth-env " + s.Label + "=NAME sends a new one from $NAME"
		if opts.Allowed.SignIn {
			remedy = "put its value in $NAME and add --secret-env NAME"
		}
		hints = append(hints, fmt.Sprintf("%s is lacking (%s, in %s): %s", whose, s.Label, s.Place, remedy))
	}
	return hints
}

func followsSkippedWrite(g replay.Group) bool {
	return g.First.Detail != nil && g.First.SkippedWrite != 0
}

func responseDiffers(g replay.Group) bool { return g.Direction == recording.In && len(g.Paths) > 0 }

// couldBeNoise reports whether a comparison setting could hide a group's failure.
func couldBeNoise(g replay.Group) bool {
	return g.Outcome == outcome.Failed && len(g.Paths) > 0 && g.Paths[0] != "status" &&
		(g.Direction == recording.In || g.First.Nearest != nil)
}

func noiseHints(r *replay.Report, opts *replay.Options) []string {
	remedy := "if it varies between two runs of one build, --calibrate against the recorded build excuses it"
	if r.Baseline != nil {
		remedy = "if a path is only noise, --ignore it"
	}
	learns := opts.LearnNoise || opts.Calibrate
	switch {
	case !learns && opts.ShowValues:
		return []string{remedy}
	case !learns:
		return []string{"--show-values prints what differs; " + remedy}
	case opts.Calibrate:
		return []string{"a calibration does not excuse a change of status, type, amount or length, or what follows from " +
			"one; check that this is the recorded build, in the state in which the recording began"}
	case opts.Speed == 0 && r.Facts.SendsWrites:
		return []string{
			"the replay may be too fast for a service that finishes a write after it responds; " +
				"--speed 1 keeps the recorded pace",
		}
	}
	return nil
}
