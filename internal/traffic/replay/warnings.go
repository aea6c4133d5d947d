package replay

import (
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/option"
)

// warnf is Names.Sprintf for a warning.
func (r *run) warnf(format string, args ...any) {
	r.results.warn(r.opts.Names.Sprintf(format, args...))
}

// warnBefore gives the warnings that are known before anything is sent.
func (r *run) warnBefore(report *Report) {
	switch {
	case report.Recording.Interrupted:
		r.warnf("the recording was interrupted, so it is unchecked: " +
			"it has no record in the audit log, and its last moments may be missing")
	case !report.Recording.Checked:
		r.warnf("the recording is unchecked: the audit log has no record of it, so a change to it would not be noticed")
	}
	r.warnOfKey()
	if r.rec.Summary.Sanitized {
		r.warnf("the browser removed cookies and Authorization from the HAR file, so Set-Cookie is not compared")
	}
	if r.otherCalls != "" {
		r.warnf("some of the recorded calls are unsupported and cannot be checked: %s", r.otherCalls)
	}
	for _, name := range r.rec.Unset() {
		r.warnf("the value of $%s was redacted from the recording, and it is not set here, "+
			"so it cannot be recognised or hidden", name)
	}
	for i, setting := range r.classifier.routes {
		if !r.routeClassUsed[i] {
			r.warnf("the route %q, classed as %s, matches no operation", setting.pattern, setting.class)
		}
	}
	if !r.opts.startsCopy() && len(r.rec.Snapshots) > 0 {
		r.warnf("the recording's snapshots are restored only for a copy started with %s; "+
			"a target keeps the state that it has", option.Command)
	}
	if !r.opts.startsCopy() && (r.opts.Target != "" || len(r.opts.Maps) > 0) {
		r.warnf("the target's dependencies are live: its own calls reach the real ones and are not checked; "+
			"%s isolates a copy and answers them", option.Command)
	}
}

// warnAfter points out the comparison settings that did too little or too much, and forgotten values.
func (r *run) warnAfter(report *Report) {
	for _, usage := range report.Settings {
		switch {
		case usage.Sweeping:
			r.warnf("the setting %q is so wide that hardly anything under it is compared", usage)
		case usage.Hits == 0 && report.Stopped == "":
			r.warnf("the setting %q hit nothing", usage)
		}
	}
	if r.pacer.lags.Load() && r.results.counts.Failed > 0 {
		r.results.hint("the service may finish writes in the background; if a failure comes and goes, the recording " +
			"may have caught that half done, so record again with a pause after such writes")
	}
	if r.fresh.Forgot() && r.results.counts.Failed > 0 {
		r.warnf("some fresh values were forgotten after %d others had been created since their last use, "+
			"which may explain a failure", fresh.Remembered)
	}
}
