package tape

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/tape/internal/stored"
)

// ErrUnfinished is the error of an entry whose call had not returned when the entry
// was listed. Such an entry has no answer to give, so reaching it fails a playback.
var ErrUnfinished = stored.ErrUnfinished

// A RecordOption changes how a [Recorder] works.
type RecordOption interface{ recordOption() }

type recordFlag int

func (recordFlag) recordOption() {}

// AsStored is a [RecordOption]: the caller gets only what the stored entry decodes to, so
// that a program cannot tell a live run from a replay in another process. An error
// keeps its message (made valid UTF-8) and its sentinels and loses its type, and a
// handler's panic becomes an error.
//
// Without it the caller gets the handler's own error, and a panic propagates, as
// it does again in replay. JSON results are the same either way.
const AsStored recordFlag = 1

// A Recorder records every call made through the frames that it has wrapped.
type Recorder struct {
	shared   //nolint:unused // See its type.
	asStored bool

	mu      sync.Mutex
	calls   []*call
	stopped bool
}

// A call is an entry that is being recorded. It is also the context that its handler gets, which is how the recorder
// recognizes the calls that the handler makes.
type call struct {
	context.Context
	recorder *Recorder
	entry    Entry // guarded by recorder.mu, as is running
	running  bool
	snapshot func() (args, result Value, err error)
}

func (c *call) Value(key any) any {
	if key == any(c.recorder) {
		return c
	}
	return c.Context.Value(key)
}

// NewRecorder returns a recorder that has started.
func NewRecorder(opts ...RecordOption) *Recorder {
	return &Recorder{asStored: slices.Contains(opts, RecordOption(AsStored))}
}

func (*Recorder) sealed() {}

// Wrap returns a frame that passes each call to f and records it. A call takes its
// sequence number when it starts, and no lock is held while it runs.
//
// A handler may itself call through the recorder. If it passes its context on, those
// entries have its number as their [Entry.Within], and the tape replays without them.
func (r *Recorder) Wrap(f *Frame) *Frame {
	return &Frame{ability: f.ability, ops: f.ops, recorder: r, inner: f}
}

// begin gives c its sequence number, unless the recorder has stopped.
func (r *Recorder) begin(c *call) bool {
	outer, _ := c.Context.Value(r).(*call)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return false
	}
	c.recorder = r
	c.entry.Seq = len(r.calls) + 1
	if outer != nil && outer.running {
		c.entry.Within = outer.entry.Seq
	}
	r.calls = append(r.calls, c)
	return true
}

// record passes one call to inner, and fills in its entry when the call returns or panics.
func (r *Recorder) record(
	ctx context.Context, inner *Frame, op string, sentinels []error, args Value,
) (result Value, err error) {
	c := &call{
		Context: ctx,
		running: true,
		entry:   Entry{Ability: inner.ability, Op: op, Args: args, Err: ErrUnfinished},
	}
	if !r.begin(c) {
		return inner.Call(ctx, op, args)
	}
	recorded := ErrUnfinished // This stays if the handler calls runtime.Goexit.
	defer func() {
		recovered := recover()
		switch {
		case recovered != nil && r.asStored:
			recorded, err = r.capture(errors.New(stored.Panic(recovered).Error()), nil)
		case recovered != nil:
			recorded = stored.Panic(recovered)
			defer panic(recovered)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		c.entry.Result = result
		c.entry.Err = recorded
		c.running = false
	}()
	result, err = inner.Call(c, op, args)
	recorded, err = r.capture(err, sentinels)
	return result, err
}

// capture returns a live error as the tape holds it and as the caller gets it.
func (r *Recorder) capture(live error, sentinels []error) (recorded, returned error) {
	if live == nil {
		return nil, nil
	}
	e := stored.Capture(live, sentinels)
	if !r.asStored {
		return e, live
	}
	e = e.Detached(strings.ToValidUTF8(e.Error(), "\uFFFD"))
	return e, e.Serve(sentinels)
}

// Track records a call that does not fit a [Handler] because it goes on after it has
// returned, as a stream does. It is for writers of adapters.
//
// The call takes its sequence number now. Whenever the entries are listed, from any
// goroutine, snapshot returns the state of the call so far. Track reports false,
// and records nothing, if the recorder has stopped.
func (r *Recorder) Track(
	ctx context.Context, ability, op string, snapshot func() (args, result Value, err error),
) bool {
	return r.begin(&call{Context: ctx, snapshot: snapshot, entry: Entry{Ability: ability, Op: op}})
}

// Entries returns the calls so far, in the order in which they started. One that has
// not returned yet has [ErrUnfinished] as its error.
func (r *Recorder) Entries() []Entry {
	r.mu.Lock()
	calls := r.calls
	entries := make([]Entry, len(calls))
	for i, c := range calls {
		entries[i] = c.entry
	}
	r.mu.Unlock()

	for i, c := range calls {
		if c.snapshot == nil {
			continue
		}
		e := &entries[i]
		e.Args, e.Result, e.Err = c.snapshot()
		if e.Err != nil {
			e.Result = Value{}
			e.Err, _ = r.capture(e.Err, nil)
		}
	}
	return entries
}

// Tape captures the calls so far. Recording goes on, and does not alter the tape.
func (r *Recorder) Tape() *Tape { return &Tape{entries: r.Entries()} }

// Stop ends the recording: later calls pass through unrecorded. Calls that have
// already started still get their results recorded, so stop first, wait for them if
// there may be any, and then capture the tape.
func (r *Recorder) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
}
