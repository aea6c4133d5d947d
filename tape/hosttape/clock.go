// Package hosttape records and replays what a program takes from its host: the time
// ([NewClock]), randomness ([NewRandom]) and files ([NewFS]).
package hosttape

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/stored"
)

// A Clock is the system clock through a deck. Its effects have the ability "clock" and
// the ops "now" and "sleep". Pass clock.Now wherever code takes a func() time.Time.
type Clock struct {
	frame  *tape.Frame
	last   atomic.Int64 // Unix seconds of the latest answer
	misses atomic.Int64
}

// NewClock returns a clock that goes through d.
func NewClock(d tape.Deck) *Clock {
	return &Clock{frame: d.Wrap(tape.NewFrame("clock",
		tape.Handle("now", func(context.Context, tape.Value) (stored.Instant, error) {
			return stored.Instant(time.Now()), nil
		}),
		tape.Handle("sleep", sleep),
	))}
}

// Now returns the time, with no monotonic reading, in a zone fixed at the offset of the
// machine that recorded it.
//
// If the tape has no answer the playback has failed. Now then returns times a day
// apart, so that code which waits for a deadline comes to an end.
func (c *Clock) Now() time.Time { return c.NowContext(context.Background()) }

// NowContext is [Clock.Now] for use inside another effect's handler; see
// [tape.Recorder.Wrap].
func (c *Clock) NowContext(ctx context.Context) time.Time {
	now, err := tape.Call[stored.Instant](ctx, c.frame, "now", tape.Value{})
	if err != nil {
		return time.Unix(c.last.Load(), 0).UTC().AddDate(0, 0, int(c.misses.Add(1)))
	}
	c.last.Store(time.Time(now).Unix())
	return time.Time(now)
}

// Since returns Now().Sub(t).
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Sleep waits for d, or returns ctx's error if that ends first. In replay it checks
// that d is the recorded duration and returns at once.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	_, err := tape.Call[tape.Value](ctx, c.frame, "sleep", d.String())
	return err
}

func sleep(ctx context.Context, duration string) (tape.Value, error) {
	d, err := time.ParseDuration(duration)
	if err != nil {
		return tape.Value{}, err
	}
	select {
	case <-time.After(d):
		return tape.Value{}, nil
	case <-ctx.Done():
		return tape.Value{}, ctx.Err()
	}
}
