package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

// Run replays the recording with the given name or id. A replay that was executed has its verdict in the
// catalog's audit log before Run returns.
//
// It may return both a report and an error: the report of what was done before the error stopped it.
func Run(ctx context.Context, recordings catalog.Catalog, ref string, opts Options) (*Report, error) {
	rec, err := recordings.Open(ref)
	if err != nil {
		return nil, err
	}
	defer rec.Close()
	plan, err := NewPlan(ctx, rec, opts)
	if err != nil {
		return nil, err
	}
	checked, err := check(ctx, recordings, rec, plan.Digest)
	if err != nil {
		return nil, err
	}
	r := newRun(ctx, plan)
	defer r.halt(nil)
	report := &Report{Recording: Subject{
		Name: rec.Name, ID: rec.ID, SHA256: plan.Digest.String(), Checked: checked, Interrupted: rec.Interrupted,
		Inbound: plan.Inbound, Outbound: plan.Outbound, Lost: rec.Summary.Lost,
	}}
	if len(plan.Missing) > 0 {
		return r.rehearse(ctx, report)
	}

	// A setup command may still supply them.
	if opts.Setup == "" {
		if err := plan.auth.resolve(opts.Environ, plan.redactor); err != nil {
			return nil, err
		}
	}
	// Opened first, so that nothing is sent whose verdict could not be kept.
	log, err := recordings.OpenAudit(ctx)
	if err != nil {
		return nil, outcome.Storagef("nothing was sent, because the verdict could not be recorded: %w", err)
	}
	defer log.Close()
	r.warnBefore(report)
	began := time.Now()
	if opts.commandMode() {
		err = r.againstCopy(ctx, report)
	} else {
		r.dial, report.Executed = dialLoopback, true
		report.Dependencies.Live, report.Dependencies.Recorded, report.Dependencies.Unchecked = true, plan.Outbound, plan.Outbound
		err = r.execute(ctx)
	}
	if !report.Executed {
		return nil, err
	}
	if cause := context.Cause(r.halted); err == nil && !errors.Is(cause, errFailFast) {
		err = cause
	}
	report.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	r.conclude(report, err)
	if err := r.record(context.WithoutCancel(ctx), log, report); err != nil {
		return nil, outcome.Storagef("the replay ran, but its verdict is withheld because it could not be recorded: %w", err)
	}
	return report, err
}

// check holds a recording against its record.
func check(ctx context.Context, recordings catalog.Catalog, rec *recording.Recording, digest recording.Digest) (bool, error) {
	checked, err := recordings.Check(ctx, rec, digest)
	if ctx.Err() == nil {
		err = outcome.Storage(err)
	}
	return checked, err
}

// rehearse reports the plan of a replay that lacks a gate. It is refused if it was meant to be executed.
func (r *run) rehearse(ctx context.Context, report *Report) (*Report, error) {
	r.halt(errDryRun)
	r.warnBefore(report)
	if err := r.execute(ctx); err != nil {
		return nil, err
	}
	r.conclude(report, nil)
	report.Verdict, report.MissingGates = VerdictDryRun, r.Missing
	report.Refused = r.opts.Execute || r.opts.commandMode()
	if report.Refused {
		return report, outcome.Refusedf("refused, and nothing was sent; this replay still needs:\n  %s", strings.Join(r.Missing, "\n  "))
	}
	return report, nil
}

func (r *run) warnBefore(report *Report) {
	switch {
	case report.Recording.Interrupted:
		r.results.warn("the recording was interrupted, so it is unchecked: it has no record in the audit log, and its last moments may be missing")
	case !report.Recording.Checked:
		r.results.warn("the recording is unchecked: the audit log has no record of it, so a change to it would not be noticed")
	}
	if r.otherCalls != "" {
		r.results.warn("some of the recorded calls are unsupported and cannot be checked: " + r.otherCalls)
	}
	for _, name := range r.rec.Unset() {
		r.results.warn(fmt.Sprintf("the value of $%s was redacted from the recording, and it is not set here, so it cannot be recognised or hidden", name))
	}
	for i, met := range r.marksMet {
		if m := r.classifier.marks[i]; !met {
			r.results.warn(fmt.Sprintf("the route %q, marked as %s, matches no operation", m.route, m.effect))
		}
	}
	if !r.opts.commandMode() && (r.opts.Target != "" || len(r.opts.Maps) > 0) {
		r.results.warn(`the target's dependencies are live: its own calls reach the real ones and are not checked; "-- COMMAND" isolates a copy and answers them`)
	}
}

// conclude fills in the report. stopped is the error that ended the replay early, if one did.
func (r *run) conclude(report *Report, stopped error) {
	r.results.unseen(outcome.Inconclusive, "it was lost while recording", r.rec.Summary.Lost)
	r.results.unseen(outcome.Skipped, r.haltReason(), r.Inbound-r.results.seen)
	report.Isolated, report.Rules = r.isolated, r.rules.Uses()
	var forgot bool
	report.Bindings, forgot = r.comparer.Bindings()
	if report.Executed {
		if cause := context.Cause(r.halted); stopped == nil {
			stopped = cause
		}
		if errors.Is(stopped, context.Canceled) {
			report.Stopped = "it was interrupted"
		} else if stopped != nil {
			report.Stopped, _, _ = strings.Cut(stopped.Error(), "\n")
		}
		r.warnAfter(report, forgot)
	}
	r.results.fill(report)
	for _, s := range r.chosenServices() {
		if s.target.IsValid() {
			report.Targets = append(report.Targets, Mapping{s.origin, "http://" + s.host})
		}
	}
	for _, effect := range effects {
		if n := r.Denied[effect]; n > 0 {
			report.Denied = append(report.Denied, Denial{effect, n, effect.Flag()})
		}
	}
	verdict := report.Counts.Verdict(r.opts.Strict)
	if verdict == outcome.Passed && (report.Stopped != "" || r.results.otherCallsUnchecked) {
		verdict = outcome.Inconclusive
	}
	report.Verdict = Verdict(verdict)
	if report.Executed {
		report.Hints = slices.Concat(report.Hints, r.advice(report))
	}
}
