package replay

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

// Run replays the recording with the given name or id. If the replay is executed, its verdict is in the catalog's
// audit log before Run returns.
//
// It may return both a report and an error. The report then covers what was done before the error.
func Run(ctx context.Context, recordings catalog.Catalog, ref string, opts Options) (*Report, error) {
	rec, err := recordings.Open(ref)
	if err != nil {
		return nil, err
	}
	defer rec.Close()
	with, stored, err := readCompanions(recordings, rec, &opts)
	if err != nil {
		return nil, err
	}
	plan, err := NewPlan(ctx, rec, with, opts)
	if err != nil {
		return nil, err
	}
	checked, err := verifyRecording(ctx, recordings, rec, plan.Digest)
	if err != nil {
		return nil, err
	}
	report := &Report{Recording: Subject{
		Name:        rec.Name,
		ID:          rec.ID,
		SHA256:      plan.Digest.String(),
		Checked:     checked,
		Interrupted: rec.Interrupted,
		Inbound:     plan.Inbound,
		Outbound:    plan.Outbound,
		Lost:        rec.Summary.Lost,
	}}
	if stored != nil {
		if err := recordings.CheckBaseline(ctx, stored, plan.Digest, checked); err != nil {
			return nil, err
		}
		report.Baseline = describeBaseline(stored)
	}
	r := newRun(ctx, plan)
	defer r.halt(nil)
	if len(plan.Missing) > 0 {
		return r.dryRun(ctx, report)
	}
	return r.realRun(ctx, recordings, report)
}

// readCompanions reads the user's key and the recording's baseline. A calibration starts without a baseline.
func readCompanions(
	recordings catalog.Catalog, rec *recording.Recording, opts *Options,
) (with Companions, stored *catalog.StoredBaseline, err error) {
	with.Protected = recordings.OwnPaths()
	if with.Keyring, err = recordings.Keyring(rec); err != nil || opts.learns() {
		return with, nil, err
	}
	stored, err = recordings.ReadBaseline(rec)
	if stored != nil {
		with.Baseline = stored.Baseline
	}
	return with, stored, err
}

// verifyRecording verifies a recording's digest against the audit log, and reports whether the log has a record of it.
func verifyRecording(
	ctx context.Context, recordings catalog.Catalog, rec *recording.Recording, digest recording.Digest,
) (checked bool, err error) {
	checked, err = recordings.Check(ctx, rec, digest)
	if ctx.Err() == nil {
		err = outcome.Storage(err)
	}
	return checked, err
}

// dryRun reports the plan of a replay that lacks a gate. It also returns a refusal if the user meant to execute it.
func (r *run) dryRun(ctx context.Context, report *Report) (*Report, error) {
	r.halt(errDryRun)
	r.warnBefore(report)
	if err := r.execute(ctx); err != nil {
		return nil, err
	}
	r.conclude(report, nil)
	report.Verdict = VerdictDryRun
	report.MissingGates = r.Missing
	report.Refused = r.opts.Execute || r.opts.startsCopy()
	if report.Refused {
		return report, outcome.Refusedf("refused, and nothing was sent; this replay still needs:\n  %s",
			strings.Join(r.Missing, "\n  "))
	}
	return report, nil
}

// realRun executes a replay that has passed every gate, and records its verdict.
func (r *run) realRun(ctx context.Context, recordings catalog.Catalog, report *Report) (*Report, error) {
	// With a setup command, the credentials are resolved after it has run, since it may print them.
	if r.opts.Setup == "" {
		if err := r.resolveCredentials(r.opts.Environ); err != nil {
			return nil, err
		}
	}
	// The log is opened first, so that nothing is sent if the verdict could not be recorded.
	log, err := recordings.OpenAudit(ctx)
	if err != nil {
		return nil, outcome.Storagef("nothing was sent, because the verdict could not be recorded: %w", err)
	}
	defer log.Close()
	r.warnBefore(report)
	began := time.Now()
	if r.opts.startsCopy() {
		err = r.againstCopy(ctx, report)
	} else {
		err = r.againstTargets(ctx, report)
	}
	if !report.Executed {
		return nil, err
	}
	if cause := context.Cause(r.halted); err == nil && !errors.Is(cause, errFailFast) {
		err = cause
	}
	report.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	r.conclude(report, err)
	if r.opts.Calibrate && report.Stopped == "" {
		if err := r.saveBaseline(context.WithoutCancel(ctx), log, report); err != nil {
			return nil, outcome.Storagef("the calibration ran, but its baseline could not be saved: %w", err)
		}
	}
	if err := r.appendVerdict(context.WithoutCancel(ctx), log, report); err != nil {
		return nil, outcome.Storagef(
			"the replay ran, but its verdict is withheld because it could not be recorded: %w", err)
	}
	return report, err
}

// againstTargets replays to services that the user has started. Their calls are not seen.
func (r *run) againstTargets(ctx context.Context, report *Report) error {
	r.dial = dialLoopback
	report.Executed = true
	report.Dependencies.Live = true
	report.Dependencies.Recorded = r.Outbound
	report.Dependencies.Unchecked = r.Outbound
	return r.execute(ctx)
}

// conclude fills in the report. err is the error that ended the replay early, if one did.
func (r *run) conclude(report *Report, err error) {
	r.results.addUnseen(outcome.Inconclusive, "it was lost while recording", r.rec.Summary.Lost)
	r.results.addUnseen(outcome.Skipped, r.haltReason(), r.Inbound-r.results.inbound)
	report.Isolated = r.isolated
	report.Settings = r.settings.Usage()
	if report.Executed {
		report.Stopped = whyStopped(cmp.Or(err, context.Cause(r.halted)))
		report.Clock = r.clock.kind()
		report.Calibration = r.opts.Calibrate
		r.warnAfter(report)
	}
	if r.opts.LearnNoise {
		report.Proposals = r.proposals()
	}
	r.results.fill(report)
	report.Facts.SendsWrites = r.sendsWrites
	report.Facts.RecorderStartedService = r.rec.StartedService
	for _, s := range r.chosenServices() {
		if s.target.IsValid() {
			report.Targets = append(report.Targets, Mapping{Recorded: s.origin, Target: "http://" + s.host})
		}
	}
	for _, class := range classes {
		if n := r.Denied[class]; n > 0 {
			report.Denied = append(report.Denied, Denial{Class: class, Count: n, Flag: class.gate(r.opts.Names)})
		}
	}
	verdict := report.Counts.Verdict(r.opts.Strict)
	if verdict == outcome.Passed && (report.Stopped != "" || r.results.otherProtocolUnchecked) {
		verdict = outcome.Inconclusive
	}
	report.Verdict = Verdict(verdict)
}

// whyStopped returns the first line of err, since the others may quote what a service printed.
func whyStopped(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.Canceled):
		return "it was interrupted"
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
