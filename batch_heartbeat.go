package reprise

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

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
	beatRunning beatState = ""
	beatStopped beatState = "stopped" // it knew that it was interrupted
	beatAsked   beatState = "asked"   // it stopped with [ErrBatchChanged]
)

func (h heartbeat) write(ctx context.Context, marks ledger.MarkStore, id string) error {
	text := strings.TrimSpace(h.at.UTC().Format(time.RFC3339) + " " + string(h.state))
	return marks.SetMark(ctx, attemptPrefix+id+heartbeatSuffix, []byte(text))
}

// showsDeath reports whether the heartbeat alone shows that no other will follow.
func (h heartbeat) showsDeath() bool {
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
				// An attempt that is wrongly taken for dead learns of that from checkCurrent.
				_ = heartbeat{at: now}.write(ctx, marks, id)
			}
		}
	})
	return func() {
		cancel()
		beats.Wait()
	}
}

func (e *earlierAttempt) lastBeat(ctx context.Context) (heartbeat, error) {
	text, err := e.marks.ReadMark(ctx, attemptPrefix+e.id+heartbeatSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return heartbeat{at: e.Started}, nil
	}
	when, state, _ := strings.Cut(string(text), " ")
	at, _ := time.Parse(time.RFC3339, when)
	return heartbeat{at, beatState(state)}, err
}

// isAlive waits for an attempt's next heartbeat, unless its last settles the matter. One that has
// finished since it was listed counts as alive, since a dead one could not have.
func (e *earlierAttempt) isAlive(ctx context.Context) (bool, error) {
	first, err := e.lastBeat(ctx)
	if err != nil {
		return false, err
	}
	for beat, deadline := first, time.Now().Add(3*heartbeatEvery); ; {
		if there, err := hasMark(ctx, e.marks, attemptPrefix+e.id); err != nil || !there {
			return err == nil, err
		}
		if beat.showsDeath() || time.Now().After(deadline) {
			return false, nil
		} else if !beat.at.Equal(first.at) {
			return true, nil
		}
		if err := pause(ctx, heartbeatEvery/10); err != nil {
			return false, err
		}
		if beat, err = e.lastBeat(ctx); err != nil {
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
