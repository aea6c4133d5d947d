// Package observe checks what a copy does to a real database, to which a port is forwarded. It is for a build whose
// statements were meant to change, so it compares their effects and not their text.
//
// Start with [NewIndex] and [New]. Give the [Observer] each statement that the copy makes, and tell it when each
// [Request] begins and ends.
//
//   - Committed writes are compared as [proto.Change]s, by package compare (match.go). A request's own are tried first,
//     once its response has bound its ids. What is left over is judged at the end, since work that a service does in
//     the background may come earlier or later than it did (judge.go).
//   - Reads are only listed if they are new or gone, but one that is now repeated for each row fails (reads.go).
//
// A recorded statement is known only to belong to one of the requests that were in flight, or to none (owner.go).
package observe

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// Options say how an [Observer] compares, and whom it tells. Its functions are called one at a time, and must not call
// the observer.
type Options struct {
	Compare  compare.Options
	Settings *compare.Settings
	// Redactor must remove what the recording's redactor did.
	Redactor *redact.Redactor
	// Normalize is that of [proto.IdentityOptions].
	Normalize func([]byte) []byte
	// Baseline returns the entries for a recorded write, and Habit what a calibration saw of a statement's text.
	Baseline func(route.Target) baseline.Entries
	Habit    func(statement string) baseline.Habit
	// Learning says what a calibration may learn now. LearnHabit is set only in a calibration.
	Learning   func() compare.Learning
	LearnHabit func(statement string, habit baseline.Habit)
	// Noun returns the word for a statement to the server at an origin, such as "query".
	Noun func(origin string) string
	// Now reads the service's clock, and Ago says what that read a short while ago.
	Now func() time.Time
	Ago func(time.Duration) time.Time

	// Report is told of each problem, Matched of each write that matched, and ExcusedByHabit of each statement that
	// only a baseline allows to be extra or missing.
	Report         func(answer.Problem)
	Matched        func(recorded route.Target, found compare.Result)
	ExcusedByHabit func(statement string, habit baseline.Habit)
}

// An Observer is the state of one replay's statements to forwarded databases. It is safe for concurrent use.
type Observer struct {
	index *Index
	opts  Options

	mu      sync.Mutex
	matcher *compare.Matcher
	draft   *fresh.Draft // only for looking bindings up
	// scope and excuses go with what the matcher compared last.
	scope        compare.Scope
	excuses      []compare.Excuse
	transactions transactions[*write]
	inFlight     []*Request
	// latest is the request that began last. It is nil while the service starts.
	latest *Request

	// unmatched has the live writes that were committed and have a change with no match, and undone the latest of those
	// that were not committed. Both are in order, and bounded.
	unmatched, undone backlog
	// loaded has, by position, the recorded writes that are in use or have been matched in part.
	loaded map[int]*write
	// candidates and everything are the last results of candidatesIn and allIn. Either may be nil.
	candidates, everything *neighbourhood
	// done has, by position, whether each change of a recorded write is accounted for.
	done []bool
	// makers has, by recorded transaction, the seq of a request that has made one of its writes.
	makers []int32
	// samples has, for each shape, the position of a recorded write that has been matched.
	samples map[shape]int

	texts   map[string]*liveText
	reads   readLog
	endings []ending // by index in Index.requests
	// blind is true once a connection to an observed server could not be read.
	blind   bool
	summary summarizer
	err     error // from reading the recording
}

// A liveText is what the copy has done with the statements that have one text.
type liveText struct {
	count int
	// idle is true if one was made while no request was in flight, and idleLater if that was after the first request.
	idle, idleLater bool
	// route is that of the requests during which they were made, unless manyRoutes is set.
	route      routeID
	manyRoutes bool
}

// New returns an observer that has seen nothing.
func New(index *Index, opts Options) *Observer {
	o := &Observer{
		index:   index,
		opts:    opts,
		matcher: compare.NewMatcher(opts.Compare),
		draft:   opts.Compare.Values.NewDraft(),
		loaded:  map[int]*write{},
		done:    make([]bool, len(index.entries)),
		makers:  make([]int32, index.transactions+1),
		samples: map[shape]int{},
		texts:   map[string]*liveText{},
		reads:   newReadLog(),
		endings: make([]ending, len(index.requests)),
		summary: newSummarizer(),
	}
	o.transactions = newTransactions(o.settle)
	return o
}

// Observe takes an operation on a connection to a server that the index has. The operation must not be redacted, and
// is not changed.
func (o *Observer) Observe(op *recording.Operation) {
	s, ok := op.Exchange.(proto.Statement)
	if !ok || !s.HasRequest() {
		o.noteUnreadable(op)
		return
	}
	var name answer.Name
	var w *write
	use := useOf(s)
	if use != uncounted {
		clean := s.Clone().(proto.Statement)
		clean.Redact(o.opts.Redactor)
		name = answer.NameOf(0, clean)
		if use == writes {
			w = o.liveWrite(op, s, clean)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if use != uncounted {
		o.countText(name.Text)
	}
	switch use {
	case reads:
		for _, r := range o.inFlight {
			r.tally.add(name, s, o.index.limits)
		}
	case writes:
		w.startup = o.latest == nil
		w.request = o.latest
		w.inFlight = slices.Clone(o.inFlight)
		for _, r := range o.inFlight {
			r.wrote = r.wrote || !w.empty
			w.request = r
		}
	}
	o.transactions.note(op.Connection, s, w, use == writes)
}

func (o *Observer) noteUnreadable(op *recording.Operation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.blind {
		o.opts.Report(answer.Problem{
			Inconclusive: true,
			Call:         answer.Name{Target: route.Target{Origin: op.Destination}},
			Reason:       "a forwarded connection could not be read, so its writes were not compared: " + op.Reason,
		})
	}
	o.blind = true
}

func (o *Observer) countText(text string) {
	t := o.texts[text]
	if t == nil {
		if len(o.texts) >= maxTexts {
			return
		}
		t = new(liveText)
		o.texts[strings.Clone(text)] = t
	}
	if len(o.inFlight) == 0 {
		t.idle = true
		t.idleLater = t.idleLater || o.latest != nil
	} else {
		t.manyRoutes = t.manyRoutes || t.count > 0 && t.route != o.inFlight[0].route
		t.route = o.inFlight[0].route
	}
	t.count++
}

// text returns what the copy has done with a text, which may be nothing.
func (o *Observer) text(text string) liveText {
	if t := o.texts[text]; t != nil {
		return *t
	}
	return liveText{}
}

// settle takes a live write whose fate has become known.
func (o *Observer) settle(w *write, how fate) {
	w.fate = how
	switch {
	case len(w.changes) == 0, w.empty && how == committed && o.isPolled(w.name.Text) && !w.startup:
	case how == committed:
		o.unmatched.add(w)
		if o.unmatched.isFull() {
			o.makeRoom()
		}
	default:
		o.undone.add(w)
		for o.undone.isFull() {
			o.undone.takeOldest()
		}
	}
}

// isPolled reports whether the service makes a statement by itself, then or now.
func (o *Observer) isPolled(text string) bool {
	return o.index.text(text).idle || o.text(text).idleLater || o.opts.Habit(text) == baseline.Polled
}

// A use says how a statement is checked.
type use uint8

const (
	uncounted use = iota
	reads
	writes
)

func useOf(s proto.Statement) use {
	purpose := s.Purpose()
	switch {
	case purpose != proto.Work && purpose != proto.Wait, savepointVerbs[s.Target().Method]:
		return uncounted
	case s.MayWrite() && !drawsID(s) && (purpose == proto.Work || s.Rows() > 0):
		return writes
	case purpose == proto.Wait:
		return uncounted
	}
	return reads
}

// drawsID reports whether a statement only takes numbers from a sequence. How many are taken at once is up to a driver,
// and they show in the writes that use them.
func drawsID(s proto.Statement) bool {
	to := s.Target()
	return to.Method == "SELECT" && to.Path == "/" && strings.HasPrefix(strings.ToLower(s.Text()), "select nextval(")
}

// A backlog is a list of live writes whose memory is bounded.
type backlog struct {
	writes []*write
	weight int
}

const (
	maxBacklog       = 16 << 10
	maxBacklogWeight = 32 << 20
)

func (b *backlog) add(w *write) {
	b.writes = append(b.writes, w)
	b.weight += w.weight
}

// isFull is false for one write, however large.
func (b *backlog) isFull() bool {
	return len(b.writes) > maxBacklog || len(b.writes) > 1 && b.weight > maxBacklogWeight
}

func (b *backlog) takeOldest() *write {
	w := b.writes[0]
	b.writes[0] = nil
	b.writes = b.writes[1:]
	b.weight -= w.weight
	return w
}

// dropMatched removes the writes from an index on that have no change left.
func (b *backlog) dropMatched(from int) {
	kept := b.writes[:from]
	for _, w := range b.writes[from:] {
		if w.left > 0 {
			kept = append(kept, w)
		} else {
			b.weight -= w.weight
		}
	}
	clear(b.writes[len(kept):])
	b.writes = kept
}
