package replay

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
)

// warnAfter points out rules that did too little or too much.
func (r *run) warnAfter(report *Report, forgotIDs bool) {
	for _, use := range report.Rules {
		switch {
		case use.Sweeping:
			r.results.warn(fmt.Sprintf("the rule %q is so wide that hardly anything under it is compared", use))
		case use.Hits == 0 && report.Stopped == "":
			r.results.warn(fmt.Sprintf("the rule %q hit nothing", use))
		}
	}
	if forgotIDs && r.results.counts.Failed > 0 {
		r.results.warn(fmt.Sprintf("some carried ids were forgotten after %d others had been minted since their last use, which may explain a failure", compare.RememberedIDs))
	}
}

// advice returns the next steps that the results suggest.
func (r *run) advice(report *Report) (hints []string) {
	some := func(test func(Group) bool) bool { return slices.ContainsFunc(report.Groups, test) }
	if n := r.results.unauthorized; n > 0 {
		hints = append(hints, fmt.Sprintf("%d got 401 or 403, and recorded credentials are never sent: give a fresh one with --auth-env NAME, "+
			"or one for each user with --auth-env LABEL=NAME; --setup COMMAND can mint them in the copy and print NAME=value. The recording's labels: %s",
			n, r.auth.labels()))
	}
	if r.Denied[Write] > 0 && some(func(g Group) bool { return g.First.Detail != nil && g.First.SkippedWrite != 0 }) {
		hints = append(hints, "--allow-write replays the writes too, so that the reads after them can be judged")
	}
	if r.Outbound == 0 && !r.rec.StartedService && report.Dependencies.Extra > 0 {
		hints = append(hints, `this recording has no outbound calls to answer with; "reprise record -- COMMAND" records them`)
	}
	couldBeNoise := func(g Group) bool {
		return g.Outcome == outcome.Failed && len(g.Paths) > 0 && g.Paths[0] != "status" && (g.Direction == recording.In || g.First.Nearest != nil)
	}
	if !r.opts.LearnNoise && some(couldBeNoise) {
		hint := "if a path is only noise, --ignore it; --learn-noise against the recorded build proposes such rules"
		if !r.opts.ShowValues {
			hint = "--show-values prints what differs; " + hint
		}
		hints = append(hints, hint)
	}
	if r.opts.LearnNoise && r.opts.Speed == 0 && r.Sends[Write] > 0 && some(couldBeNoise) {
		hints = append(hints, "a service that finishes a write after answering it may only be outrun; --speed 1 keeps the recorded pace")
	}
	switch c := report.Counts; {
	case c.Passed+c.Failed+c.Inconclusive == 0:
		hints = append(hints, "nothing was checked, so this is not a pass")
	case r.opts.Strict && c.Failed+c.Inconclusive == 0 && c.Skipped+c.Unsupported > 0:
		hints = append(hints, "under --strict, a replay that leaves anything out is not a pass")
	}
	return hints
}
