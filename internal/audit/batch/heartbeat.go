package batch

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

const heartbeatEvery = time.Second

// A heartbeat is the value of the mark that says when an attempt at a batch was last alive.
type heartbeat struct {
	at    time.Time // zero if a power cut garbled it
	state beatState
}

type beatState string

const (
	beatRunning   beatState = ""
	beatStopped   beatState = "stopped" // it was interrupted, and had time to say so
	beatAmbiguous beatState = "asked"   // it stopped with [ErrBatchChanged]
)

func (h heartbeat) write(ctx context.Context, marks ledger.MarkStore, id string) error {
	text := strings.TrimSpace(h.at.UTC().Format(time.RFC3339) + " " + string(h.state))
	return marks.SetMark(ctx, attemptPrefix+id+heartbeatSuffix, []byte(text))
}

// isFinal reports whether the heartbeat alone shows that no other will follow.
func (h heartbeat) isFinal() bool {
	const clockSkew = time.Minute
	return h.state != beatRunning || time.Since(h.at) > clockSkew
}

func startBeating(ctx context.Context, marks ledger.MarkStore, id string) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var beats sync.WaitGroup
	beats.Go(func() {
		for tick := time.Tick(heartbeatEvery); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-tick:
				// An attempt that is wrongly taken for dead finds that out in checkCurrent.
				_ = heartbeat{at: now}.write(ctx, marks, id)
			}
		}
	})
	return func() {
		cancel()
		beats.Wait()
	}
}

func (e *earlierAttempt) readBeat(ctx context.Context) error {
	beat := heartbeat{at: e.Started}
	if text, err := e.marks.ReadMark(ctx, attemptPrefix+e.id+heartbeatSuffix); err == nil {
		when, state, _ := strings.Cut(string(text), " ")
		beat.at, _ = time.Parse(time.RFC3339, when)
		beat.state = beatState(state)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if e.seenAt.IsZero() || !beat.at.Equal(e.beat.at) {
		e.seenAt = time.Now()
	}
	e.beat = beat
	e.lastAlive = beat.at
	return nil
}

// isAlive waits for an attempt's next heartbeat, unless its last one is final. The wait counts from
// when that was first read, so the waits for many attempts overlap. An attempt that has finished since it
// was listed counts as alive, since a dead one could not have finished.
func (e *earlierAttempt) isAlive(ctx context.Context) (bool, error) {
	if err := e.readBeat(ctx); err != nil {
		return false, err
	}
	for first := e.beat.at; ; {
		if there, err := marks.Has(ctx, e.marks, attemptPrefix+e.id); err != nil || !there {
			return err == nil, err
		}
		if e.beat.isFinal() || time.Since(e.seenAt) > 3*heartbeatEvery {
			return false, nil
		} else if !e.beat.at.Equal(first) {
			return true, nil
		}
		if err := pause(ctx, heartbeatEvery/10); err != nil {
			return false, err
		}
		if err := e.readBeat(ctx); err != nil {
			return false, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
