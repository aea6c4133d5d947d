package replay

import (
	"context"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/ledger"
)

// This file has what a replay does when its target is the recorded build: for Options.Calibrate and Options.LearnNoise.

// learning says what may be learned now. Once a write has gone otherwise than it was recorded, the service's state
// could explain any change but a random one.
func (r *run) learning() compare.Learning {
	switch {
	case r.learner == nil:
		return compare.LearnNothing
	case r.diverged.Load(), r.racing.Load() > 0:
		return compare.LearnRandom
	}
	return compare.LearnAll
}

// limitLearning keeps a calibration from learning, in a job's response or its calls, what another operation may
// explain. Call the result when the job has ended.
func (r *run) limitLearning(j *job) (end func()) {
	if j.skippedWrite != 0 {
		r.diverged.Store(true)
	}
	if !r.dependsOnOrder(j) || r.stateIsOnTape() {
		return func() {}
	}
	r.racing.Add(1)
	return func() { r.racing.Add(-1) }
}

// stateIsOnTape reports whether the service keeps its data in databases that are answered from the recording, as far as
// anything shows. The order of its requests then changes nothing that it reads.
func (r *run) stateIsOnTape() bool {
	return r.book != nil && r.countedStatements > 0 && len(r.forwards) == 0 && len(r.rec.Snapshots) == 0
}

// learningFrom is [run.learning] for the response to a job.
func (r *run) learningFrom(j *job) compare.Learning {
	learning := r.learning()
	if learning > compare.LearnRandom && j.calls != nil && j.calls.Answers().Guessed {
		return compare.LearnRandom
	}
	return learning
}

// hasVaried returns the [compare.Message.HasVaried] of the response to a job.
func (r *run) hasVaried(j *job) func(baseline.Finding) bool {
	if r.learner == nil {
		return nil
	}
	return func(f baseline.Finding) bool { return r.learner.HasFound(j.route, f) }
}

// dependsOnOrder reports whether a job's response may depend on the order of requests that overlapped.
func (r *run) dependsOnOrder(j *job) bool {
	return r.writes.racingWith(j.op) != 0 || r.writes.unorderedBefore(j.op, j.target.Path) != 0
}

// learn takes the findings of a message that matched. For Options.LearnNoise it returns them as differences, since no
// setting is applied that the user has not seen.
func (r *run) learn(route string, findings []baseline.Finding) (unsettled []compare.Difference) {
	if r.learner == nil {
		return nil
	}
	r.learner.Add(route, findings)
	if !r.opts.LearnNoise {
		return nil
	}
	listed := map[string]bool{}
	for _, f := range findings {
		d := compare.Difference{
			Path:    baseline.FormatPath(f.Path),
			Pattern: baseline.FormatPath(compare.Generalize(f.Path)),
			Change:  "varies",
		}
		if f.Kind != baseline.Stable && !f.ByForm && !listed[d.Path] {
			listed[d.Path] = true
			unsettled = append(unsettled, d)
		}
	}
	return unsettled
}

// proposalKinds has the setting that comes nearest to each kind of finding.
var proposalKinds = map[baseline.Kind]compare.Kind{
	baseline.Fresh:     compare.Carry,
	baseline.Varies:    compare.Ignore,
	baseline.Unordered: compare.Unordered,
	baseline.Layout:    compare.Unordered,
}

// proposals returns the findings as comparison settings, sorted by route and then by kind.
func (r *run) proposals() []Proposal {
	counts := map[Proposal]int64{}
	for _, p := range r.learner.Places() {
		if kind, ok := proposalKinds[p.Kind]; ok {
			counts[Proposal{Route: p.Route, Kind: kind, Path: p.Path}] += p.Count
		}
	}
	return sortedProposals(counts)
}

// saveBaseline stores what a calibration that ran to its end has learned.
func (r *run) saveBaseline(ctx context.Context, log *ledger.Log, report *Report) error {
	learned, err := r.learner.Baseline(r.Digest.String())
	if err != nil {
		return err
	}
	learned.Forwarded = r.observer != nil
	stored, err := catalog.SaveBaseline(ctx, log, r.rec, learned)
	if err != nil {
		return err
	}
	report.Baseline = describeBaseline(stored)
	return nil
}

func describeBaseline(b *catalog.StoredBaseline) *BaselineInfo {
	return &BaselineInfo{File: b.Path, SHA256: b.SHA256, Entries: len(b.Entries), Skips: len(b.Skips)}
}
