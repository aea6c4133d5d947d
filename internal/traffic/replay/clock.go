package replay

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// A Clock says which time a service sees.
type Clock string

// The clocks. The empty one means ClockRecording for a copy.
const (
	ClockRecording Clock = "recording"
	ClockNow       Clock = "now"
)

// calibrationSkew is how far ahead of the recording a calibration runs the copy's clock. What a service derives from
// the time, such as a signed cookie or the hash of a commit, then differs for certain. With no skew it would usually
// be the same, and fail the rare replay in which a request crosses into the next second.
const calibrationSkew = 2 * time.Second

// A serviceClock is the wall clock of the service under replay. The zero value is the real clock.
//
// It never goes back, since a service may order things by time. So it runs ahead while the replay is slower than the
// recording, until the next recorded pause.
type serviceClock struct {
	offset atomic.Int64 // from the real clock, in nanoseconds
	skew   time.Duration

	mu  sync.Mutex
	box *sandbox.Sandbox // nil if the clock is not moved
	// moves has the latest moves, the oldest first.
	moves []clockMove
}

func (c *serviceClock) now() time.Time { return time.Now().Add(c.ahead()) }

// A clockMove is a moment, by the real clock, until which the service's clock had an offset.
type clockMove struct {
	at     time.Time
	before time.Duration
}

// rememberedMoves is for how long a clock knows what it read.
const rememberedMoves = 2 * time.Second

// ago returns what the clock read a short while ago.
func (c *serviceClock) ago(d time.Duration) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	then := time.Now().Add(-d)
	i, _ := slices.BinarySearchFunc(c.moves, then, func(m clockMove, t time.Time) int { return m.at.Compare(t) })
	if i < len(c.moves) {
		return then.Add(c.moves[i].before)
	}
	return then.Add(c.ahead())
}

// ahead returns how far the clock is ahead of the real one.
func (c *serviceClock) ahead() time.Duration { return time.Duration(c.offset.Load()) }

// follow takes over a sandbox's clock, and sets it to a recorded time.
func (c *serviceClock) follow(box *sandbox.Sandbox, recorded time.Time) {
	c.box = box
	c.set(time.Until(recorded.Add(c.skew)))
}

// advance moves the clock forward to a recorded time.
func (c *serviceClock) advance(recorded time.Time) {
	if c.box == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if offset := time.Until(recorded.Add(c.skew)); int64(offset) > c.offset.Load() {
		now := time.Now()
		for len(c.moves) > 0 && now.Sub(c.moves[0].at) > rememberedMoves {
			c.moves = c.moves[1:]
		}
		c.moves = append(c.moves, clockMove{at: now, before: c.ahead()})
		c.set(offset)
	}
}

func (c *serviceClock) set(offset time.Duration) {
	c.box.SetClock(offset)
	c.offset.Store(int64(offset))
}

func (c *serviceClock) kind() Clock {
	if c.box == nil {
		return ClockNow
	}
	return ClockRecording
}

// startClock sets the copy's clock to the time at which the recorded service started, if that is wanted and possible.
func (r *run) startClock(box *sandbox.Sandbox) {
	if r.opts.Clock == ClockNow {
		return
	}
	if err := box.ClockErr(); err != nil {
		r.warnf("the copy sees today's date and time, and not the recording's: %v; %s now says that this is meant",
			err, option.Clock)
		return
	}
	if r.learner != nil {
		r.clock.skew = calibrationSkew
	}
	r.clock.follow(box, r.recordedStart())
}

// recordedStart returns when the recorded service started, or else a time just before its first operation.
func (p *Plan) recordedStart() time.Time {
	if p.earliest.seq == 0 || p.rec.StartedService && p.rec.Created.Before(p.earliest.start) {
		return p.rec.Created
	}
	return p.earliest.start.Add(-time.Second)
}

// noteStartup adds the copy's start to the timeline, for the timestamps that it took then.
func (r *run) noteStartup(began time.Time) {
	r.timeline.AddStartup(compare.Window{
		RecordedStart: r.recordedStart().UnixMicro(),
		RecordedEnd:   r.firstSent.start.UnixMicro(),
		LiveStart:     began.UnixMicro(),
		LiveEnd:       r.clock.now().UnixMicro(),
		Ahead:         r.clock.ahead().Microseconds(),
	})
}

// windowOf returns the window of a job that has just ended. sent is by the real clock, and ahead is the
// service clock's offset at that moment.
func (c *serviceClock) windowOf(j *job, sent time.Time, ahead time.Duration) compare.Window {
	return compare.Window{
		RecordedStart: j.op.Start.UnixMicro(),
		RecordedEnd:   j.op.Start.Add(j.op.Duration).UnixMicro(),
		LiveStart:     sent.Add(ahead).UnixMicro(),
		LiveEnd:       c.now().UnixMicro(),
		Ahead:         ahead.Microseconds(),
		Write:         j.writes,
	}
}
