package reprise

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/ledger"
)

// Each try at a batch is an attempt. It has a random id, which its records carry together with their
// inputs' ordinals, and a mark that stays until the batch has been finished. So the log itself says how
// far an attempt got, and nothing about the inputs is kept outside their journals. Two more marks may
// join the first: a heartbeat, which tells an attempt that is slow from one that was killed, and the id
// of the attempt that has taken over from it.
const (
	attemptPrefix   = "batch-"
	heartbeatSuffix = ".alive"
	successorSuffix = ".next"

	heartbeatEvery = time.Second
	// stoppedBeat is the last heartbeat of an attempt that knew that it was interrupted.
	stoppedBeat = "stopped"
)

var (
	// ErrBatchChanged is matched by the error for a batch that begins as an interrupted one did and then
	// differs from it, so that either going on or starting again could repeat a write.
	ErrBatchChanged = errors.New("this batch begins as one that was interrupted, and is not the same")
	// ErrBatchRunning is matched by the error for a batch that another process is running too.
	ErrBatchRunning = errors.New("another process is running this batch")
)

// attemptMark is the value of an attempt's mark.
type attemptMark struct {
	Format   int       `json:"format"`
	FromLine int64     `json:"from_line"` // none of its records is before this
	RuleID   string    `json:"rule_id"`
	Started  time.Time `json:"started"`
}

// attempt is this process's own.
type attempt struct {
	id    string
	marks ledger.MarkStore

	stopBeating func()

	mu sync.Mutex // since end may be called while the batch's producer is still reading
	recaller
}

func beginAttempt(ctx context.Context, e *Engine) (*attempt, error) {
	const idLength = 12
	a := &attempt{id: strings.ToLower(rand.Text()[:idLength]), marks: e.trail.marks()}
	head, err := e.trail.log.Head(ctx)
	if err != nil {
		return nil, &StorageError{err}
	}
	text, err := json.Marshal(attemptMark{1, head.Line + 1, e.stamp.RuleID, time.Now().UTC().Truncate(time.Second)})
	if err != nil {
		return nil, err
	}
	if err := a.marks.Mark(ctx, attemptPrefix+a.id, text); err != nil {
		return nil, &StorageError{err}
	}
	if err := a.findEarlier(ctx, e, a.id); err != nil {
		return nil, errors.Join(&StorageError{err}, removeAttempt(context.WithoutCancel(ctx), a.marks, a.id))
	}
	beating, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var beats sync.WaitGroup
	beats.Go(func() { a.beat(beating) })
	a.stopBeating = func() {
		cancel()
		beats.Wait()
	}
	return a, nil
}

func (a *attempt) beat(ctx context.Context) {
	for tick := time.Tick(heartbeatEvery); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			// An attempt that is wrongly taken for dead learns of that from checkCurrent.
			_ = a.marks.SetMark(ctx, attemptPrefix+a.id+heartbeatSuffix, []byte(now.UTC().Format(time.RFC3339)))
		}
	}
}

// recall fills in the answer to an input that an earlier attempt has run, or that must not be run.
func (a *attempt) recall(ctx context.Context, answer *Answer, input []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.earlier)+len(a.inDoubt)+len(a.tombstones) == 0 {
		return nil
	}
	return a.recaller.recall(ctx, answer, input)
}

// checkCurrent fails if another attempt has taken over, as it may from one that was suspended. That
// one makes its mark and then looks for markers, and a run makes its marker and then calls this. So
// they cannot both write for one input.
func (a *attempt) checkCurrent(ctx context.Context) error {
	taken, err := hasMark(ctx, a.marks, attemptPrefix+a.id+successorSuffix)
	if err == nil && !taken {
		// A successor that has finished has removed both marks, this one first.
		var there bool
		there, err = hasMark(ctx, a.marks, attemptPrefix+a.id)
		taken = !there
	}
	if err != nil {
		return &StorageError{err}
	} else if taken {
		return fmt.Errorf("%w, and has taken over from this one", ErrBatchRunning)
	}
	return nil
}

// end takes the batch's error and returns it. If the batch is finished, its attempts are forgotten.
func (a *attempt) end(ctx context.Context, failure error) error {
	a.stopBeating()
	a.mu.Lock()
	defer a.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if failure != nil || a.withheld {
		// Without this the next attempt only has to wait for the heartbeats that do not come.
		_ = a.marks.SetMark(ctx, attemptPrefix+a.id+heartbeatSuffix, []byte(stoppedBeat))
		return failure
	}
	for _, id := range append(a.superseded, a.id) {
		if err := removeAttempt(ctx, a.marks, id); err != nil {
			return &StorageError{fmt.Errorf("every run is recorded, but the batch could not be marked as finished: %w", err)}
		}
	}
	return nil
}

func removeAttempt(ctx context.Context, marks ledger.MarkStore, id string) error {
	for _, suffix := range []string{"", successorSuffix, heartbeatSuffix} {
		if err := marks.Unmark(ctx, attemptPrefix+id+suffix); err != nil {
			return err
		}
	}
	return nil
}

// lastBeat returns an attempt's latest heartbeat, and whether that alone shows it to be dead.
func lastBeat(ctx context.Context, marks ledger.MarkStore, id string, started time.Time) (beat string, dead bool, err error) {
	text, err := marks.ReadMark(ctx, attemptPrefix+id+heartbeatSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = []byte(started.Format(time.RFC3339)), nil
	}
	at, notATime := time.Parse(time.RFC3339, string(text))
	const clockSkew = time.Minute
	return string(text), notATime != nil || time.Since(at) > clockSkew, err
}

// isAlive waits for an attempt's next heartbeat, unless its last settles the matter.
func isAlive(ctx context.Context, marks ledger.MarkStore, id string, started time.Time) (bool, error) {
	first, dead, err := lastBeat(ctx, marks, id, started)
	for deadline := time.Now().Add(3 * heartbeatEvery); err == nil && !dead && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(heartbeatEvery / 10):
		}
		var beat string
		if beat, dead, err = lastBeat(ctx, marks, id, started); err == nil && !dead && beat != first {
			return true, nil
		}
		// It may have finished meanwhile, which a dead one cannot.
		if there, err := hasMark(ctx, marks, attemptPrefix+id); err != nil || !there {
			return err == nil, err
		}
	}
	return false, err
}
