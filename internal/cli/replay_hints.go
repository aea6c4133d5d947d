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
	if n := r.Facts.Unauthorized; n > 0 {
		hints = append(hints, fmt.Sprintf("%d got 401 or 403, and recorded credentials are never sent: "+
			"give a new one with --auth-env NAME, or one for each user with --auth-env LABEL=NAME; "+
			"--setup COMMAND can create them in the copy and print NAME=value. The recording's labels: %s",
			n, r.Facts.CredentialLabels))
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
	switch c := r.Counts; {
	case c.Passed+c.Failed+c.Inconclusive == 0:
		hints = append(hints, "nothing was checked, so this is not a pass")
	case opts.Strict && c.Failed+c.Inconclusive == 0 && c.Skipped+c.Unsupported > 0:
		hints = append(hints, "under --strict, a replay that leaves anything out is not a pass")
	}
	return hints
}

func followsSkippedWrite(g replay.Group) bool {
	return g.First.Detail != nil && g.First.SkippedWrite != 0
}

// couldBeNoise reports whether a comparison setting could hide a group's failure.
func couldBeNoise(g replay.Group) bool {
	return g.Outcome == outcome.Failed && len(g.Paths) > 0 && g.Paths[0] != "status" &&
		(g.Direction == recording.In || g.First.Nearest != nil)
}

func noiseHints(r *replay.Report, opts *replay.Options) []string {
	const ignore = "if a path is only noise, --ignore it; --learn-noise against the recorded build proposes such paths"
	switch {
	case !opts.LearnNoise && opts.ShowValues:
		return []string{ignore}
	case !opts.LearnNoise:
		return []string{"--show-values prints what differs; " + ignore}
	case opts.Speed == 0 && r.Facts.SendsWrites:
		return []string{
			"the replay may be too fast for a service that finishes a write after it responds; " +
				"--speed 1 keeps the recorded pace",
		}
	}
	return nil
}
