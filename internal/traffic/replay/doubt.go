package replay

import (
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/answer"
)

// This file turns a comparison into an outcome. A response that matches proves nothing if the request lacked what made
// the recorded service refuse it. One that differs is no fault of the build if the replay itself can explain that.

// setOutcome sets the outcome of a response that has been compared.
func (w *worker) setOutcome(resp *response, res *result) {
	differs := len(res.Differences) > 0
	m := mismatch{
		differs: differs,
		byState: differs && stateCanExplain(resp.recorded.Response.Status, resp.live.Status, res.Differences),
	}
	j := resp.job
	var answers answer.Answers
	if j.calls != nil && differs {
		answers = j.calls.Answers()
		m.guessed = answers.Guessed
	}
	doubt := ""
	// A call that got no answer explains a refusal better than a stand-in does.
	if !answers.Unanswered || isRefusal(resp.live) {
		doubt = w.doubtFromSecrets(resp, m, res)
		res.lacking = doubt != ""
	}
	if doubt == "" && answers.Refused {
		doubt = reasonDiffers + ", but one of its statements had no answer, which may be why"
	}
	if conn := w.unreadable.neededBy(j.op); conn != 0 && doubt == "" {
		res.dependsOn = conn
		res.lacking = true
		if differs {
			doubt = reasonDiffers + ", but the service had a connection that could not be recorded, which may be why"
		}
	}
	if doubt == "" && differs {
		doubt = w.doubtFromOthers(j, m, res)
	}
	if doubt == "" && differs {
		if write := w.renumberedBefore(resp, m); write != 0 {
			res.dependsOn = write
			doubt = reasonDiffers + ", but it has an id that overlapping writes took in another order, which may be why"
		}
	}
	switch {
	case doubt != "":
		res.outcome = outcome.Inconclusive
		res.reason = doubt
	case differs:
		res.outcome = outcome.Failed
		res.reason = reasonDiffers
	case res.Unchecked != "":
		res.outcome = outcome.Inconclusive
		res.reason = res.Unchecked
	}
	otherStatus := resp.live.Status != resp.recorded.Response.Status
	// A database that is answered from the recording goes on as if the write had been made.
	if doubt != "" && otherStatus && j.writes && !isSignIn(j.class, j.target.Path) && !answers.Refused {
		w.doubtfulWrite.Store(int64(j.op.Seq))
	}
}

const reasonDiffers = "the response differs"

// A mismatch says how a live response relates to the recorded one.
type mismatch struct {
	differs bool
	byState bool // it differs, and see [stateCanExplain]
	guessed bool // it differs, and its calls may have had another request's answers
}

// doubtFromOthers returns how another operation may explain a response that differs, or "".
func (w *worker) doubtFromOthers(j *job, m mismatch, res *result) string {
	if j.skippedWrite != 0 && (m.byState || !j.writes) {
		res.skippedWrite = j.skippedWrite
		return reasonDiffers + ", but it follows a skipped write, which may be why"
	}
	if !m.byState {
		return ""
	}
	if m.guessed {
		return reasonDiffers + ", but the recording does not show which of several answers to its calls was its own"
	}
	settled := w.opts.Concurrency <= 1 && w.baseline.IsSettled(j.op.Seq) && (w.observer == nil || w.baseline.Forwarded)
	if write := w.writes.racingWith(j.op); write != 0 && !settled {
		res.racingWrite = write
		return reasonDiffers + ", but it overlapped a write when it was recorded, which may be why"
	}
	if write := w.writes.unorderedBefore(j.op, j.target.Path); write != 0 && !settled {
		res.dependsOn = write
		return reasonDiffers + ", but it follows writes to its path whose order the recording does not show"
	}
	if write := w.doubtfulWrite.Load(); write != 0 {
		res.dependsOn = int(write)
		return reasonDiffers + ", but it follows an inconclusive write, which may be why"
	}
	return ""
}
