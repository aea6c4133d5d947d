package tape

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/reprise/reprise/tape/internal/stored"
)

// A PlayOption changes how a [Playback] works.
type PlayOption interface{ playOption() }

type playFlag int

func (playFlag) playOption() {}

// ByRequest is a [PlayOption] that keeps order only among calls with the same ability, op
// and arguments: each gets the next unused answer to that request. It is for code whose
// goroutines race, and for trying code that may reorder its calls. After a miss the other
// calls are still answered, though the playback has failed.
const ByRequest playFlag = 1

// A Playback answers calls from a tape. It never calls a live handler, and it uses
// each entry once.
//
// Its first failure is permanent: whatever the code does with the error, [Playback.Err] and
// [Playback.Stop] report it.
type Playback struct {
	shared    //nolint:unused // See its type.
	tape      *Tape
	byRequest bool

	mu        sync.Mutex
	next      int    // every entry before this one is used
	used      []bool // by request only
	queues    map[queueKey]*queues
	remaining int
	calls     int
	stopped   bool
	err       error
	misses    int
	hints     []string
}

// Play starts a playback of t. Order is strict unless [ByRequest] is given: each call
// must be the next entry, and after a failure every call fails.
func (t *Tape) Play(opts ...PlayOption) *Playback {
	p := &Playback{tape: t, byRequest: slices.Contains(opts, PlayOption(ByRequest))}
	if t.auditOnly {
		p.next = len(t.entries)
		return p
	}
	for i := range t.entries {
		if t.entries[i].Within == 0 {
			p.remaining++
		}
	}
	if p.byRequest {
		p.used = make([]bool, len(t.entries))
	}
	return p
}

func (*Playback) sealed() {}

// Wrap returns a frame that answers f's calls from the tape. It takes from f's ops how
// to match them, and never calls their handlers.
func (p *Playback) Wrap(f *Frame) *Frame {
	return &Frame{ability: f.ability, ops: f.ops, playback: p}
}

// Frame returns a frame that answers any op of ability from the tape, for arguments
// that are exactly the recorded ones.
func (p *Playback) Frame(ability string) *Frame { return &Frame{ability: ability, playback: p} }

// serve answers one call. known is nil for an op that the frame does not describe.
func (p *Playback) serve(ability, op string, known *Op, args Value) (Value, error) {
	e, err := p.take(&request{Entry: Entry{Ability: ability, Op: op, Args: args}, op: known})
	if err != nil {
		return Value{}, err
	}
	if e.Err == nil {
		return e.Result, nil
	}
	recorded := stored.Of(e.Err)
	if recorded.Is(ErrUnfinished) {
		err := e.wrap(fmt.Errorf("it has no answer: %w", e.Err))
		p.Fail(err)
		return Value{}, err
	}
	if recorded.Panicked() {
		panic(recorded)
	}
	return Value{}, recorded.Serve(known.sentinels())
}

// take uses up the entry that answers r.
func (p *Playback) take(r *request) (*Entry, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
	r.Seq = p.calls
	if p.stopped {
		return nil, p.fail(fmt.Errorf("%w: call %d is %s", ErrStopped, r.Seq, r.Request()))
	}
	if p.err != nil && !p.byRequest {
		return nil, &afterFailure{r.Seq, p.err}
	}
	for p.next < len(p.tape.entries) && !p.unused(p.next) {
		p.next++
	}
	i, err := p.find(r)
	if err != nil {
		return nil, p.fail(fmt.Errorf("tape: call %d (%s) cannot be matched: %w", r.Seq, r.name(), err))
	}
	if i < 0 {
		miss := p.mismatch(r)
		p.misses++
		return nil, p.fail(miss)
	}
	if p.byRequest {
		p.used[i] = true
	} else {
		p.next++
	}
	p.remaining--
	return &p.tape.entries[i], nil
}

// unused reports whether entry i is still waiting for its call.
func (p *Playback) unused(i int) bool {
	return i >= p.next && p.tape.entries[i].Within == 0 && (p.used == nil || !p.used[i])
}

func (p *Playback) fail(err error) error {
	if p.err == nil {
		p.err = err
	}
	return err
}

// Remaining returns how many entries are still to be served.
func (p *Playback) Remaining() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.remaining
}

func (p *Playback) unusedEntries() []Entry {
	var entries []Entry
	for i := p.next; len(entries) < p.remaining; i++ {
		if p.unused(i) {
			entries = append(entries, p.tape.entries[i])
		}
	}
	return entries
}

// Err returns the playback's first failure, or nil. A recorded error that was served
// is not a failure, and nor are unused entries until [Playback.Stop].
func (p *Playback) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Stop ends the playback, after which a call is an error, and returns the verdict: nil
// only if nothing failed and every entry was used. Otherwise the error holds the first
// failure, an [*UnusedError], or both. Stop may be called again.
func (p *Playback) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	switch {
	case p.tape.auditOnly && p.err == nil:
		return ErrAuditOnly
	case p.remaining == 0:
		return p.err
	}
	return errors.Join(p.err, &UnusedError{Entries: p.unusedEntries()})
}

// Fail makes err the playback's failure, unless it has one. It is for an adapter that
// finds a served result unusable, such as a stream that is read past its recorded end.
func (p *Playback) Fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.fail(err)
}

// Hint adds a line of advice to every later mismatch, once however often it is given.
// It is for an adapter that has served something that may make later calls differ.
func (p *Playback) Hint(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.hints, text) {
		p.hints = append(p.hints, text)
	}
}
