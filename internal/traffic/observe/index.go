package observe

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// IndexOptions say how to read a recording.
type IndexOptions struct {
	// Scan calls visit with each operation of the recording, in order. It is called once.
	Scan func(visit func(*recording.Operation, recording.Line) error) error
	// Forwarded reports whether the copy reaches a real server in place of a call's.
	Forwarded func(*recording.Operation) bool
	// Role says what the replay does with an inbound operation, and Route names the route of one.
	Role  func(*recording.Operation) answer.Role
	Route func(route.Target) string
}

// An Index is what a recording says about its statements to forwarded databases. It keeps 32 bytes for each, and reads
// a write from the recording when that is needed. It does not change once it is built.
type Index struct {
	rec    *recording.Recording
	limits recording.Limits

	origins map[string]bool
	// entries is in order of start time. Elsewhere a recorded statement is known by its position in this list.
	entries      []entry
	transactions int
	texts        []recordedText
	textIDs      map[string]textID
	// requests is in order of start time, and longest is the greatest duration of one that is not a stream.
	requests []recordedRequest
	longest  int64
	routes   []recordedRoute
	// shares counts the requests of a route during which a text was recorded.
	shares map[routeText]int32
	// tables has the kind of thing that each table holds, such as "order".
	tables map[string]bool
	// drawsIDs is true if the service takes ids from sequences itself.
	drawsIDs bool
}

type (
	textID  int32
	routeID int32
)

type routeText struct {
	route routeID
	text  textID
}

// An entry is a recorded read or write.
type entry struct {
	offset      int64
	start       int64 // in Unix microseconds
	text        textID
	transaction int32 // by the index's own count, or 0
	use         use
	fate        fate
	empty       bool
	// sent and skipped count the requests in flight, up to a bound, by whether the replay sends them.
	sent, skipped uint8
	startup       bool // it came before the first request
}

func (e *entry) inBackground() bool { return e.sent == 0 && e.skipped == 0 }

// A recordedText is what is known of the statements that differ only in their values.
type recordedText struct {
	name  answer.Name // of the first
	count int
	// idle is true if one was recorded after the first request with none in flight. One that changed no row counts
	// before the first request too, since that is when a poller has the service to itself.
	idle bool
}

type recordedRequest struct {
	offset, start, end int64
	seq                int32
	route              routeID
	answer.Role
}

type recordedRoute struct {
	name     string
	requests int
}

// Bounds on what an index keeps. Text 0 and route 0 stand for all that are past theirs.
const (
	maxTexts  = 1 << 16
	maxRoutes = 4096
	maxShares = 1 << 18
	// minStream is how long a skipped read must stay open, in microseconds, to count as a stream. One can last for the
	// whole recording, and must not excuse every write in it.
	minStream = 5_000_000
)

// NewIndex reads a recording, which must stay open while the index is in use.
func NewIndex(rec *recording.Recording, opts IndexOptions) (*Index, error) {
	b := indexer{
		Index: &Index{
			rec:     rec,
			limits:  rec.Limits(),
			origins: map[string]bool{},
			texts:   make([]recordedText, 1),
			textIDs: map[string]textID{},
			routes:  []recordedRoute{{name: "(other routes)"}},
			shares:  map[routeText]int32{},
			tables:  map[string]bool{},
		},
		opts:     opts,
		routeIDs: map[string]routeID{},
		latest:   map[int64]numbered{},
	}
	b.fates = newTransactions(func(at int, how fate) { b.entries[at].fate = how })
	err := opts.Scan(func(op *recording.Operation, line recording.Line) error {
		if op.Direction == recording.In {
			b.addRequest(op, line.Offset)
		} else if s, ok := op.Exchange.(proto.Statement); ok && s.HasRequest() && b.observes(op) {
			b.addStatement(op, s, line.Offset)
		}
		return nil
	})
	b.fates.endAll()
	b.attribute()
	return b.Index, err
}

// Origins lists the forwarded servers to which the recording has statements.
func (x *Index) Origins() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(x.origins)), func(origin string) bool { return !x.Has(origin) })
}

// Has reports whether an origin is one of [Index.Origins]. A nil index has none.
func (x *Index) Has(origin string) bool { return x != nil && x.origins[origin] }

type indexer struct {
	*Index
	opts     IndexOptions
	routeIDs map[string]routeID
	fates    transactions[int]
	latest   map[int64]numbered // by connection
}

// numbered is a transaction by its connection's count and by the index's.
type numbered struct{ own, id int }

func (b *indexer) observes(op *recording.Operation) bool {
	forwarded, known := b.origins[op.Destination]
	if !known {
		forwarded = b.opts.Forwarded(op)
		b.origins[strings.Clone(op.Destination)] = forwarded
	}
	return forwarded
}

func (b *indexer) addRequest(op *recording.Operation, offset int64) {
	r := recordedRequest{offset: offset, start: op.Start.UnixMicro(), seq: int32(op.Seq), Role: b.opts.Role(op)}
	r.end = r.start + op.Duration.Microseconds()
	if !r.Sent && !r.Write && r.end-r.start >= minStream {
		return
	}
	if request, ok := answer.CallOf(op); ok {
		name := b.opts.Route(request.Target())
		r.route = b.routeIDs[name]
		if r.route == 0 && len(b.routes) < maxRoutes {
			r.route = routeID(len(b.routes))
			b.routeIDs[name] = r.route
			b.routes = append(b.routes, recordedRoute{name: name})
		}
	}
	b.routes[r.route].requests++
	b.requests = append(b.requests, r)
	b.longest = max(b.longest, r.end-r.start)
}

func (b *indexer) addStatement(op *recording.Operation, s proto.Statement, offset int64) {
	use := useOf(s)
	if use != uncounted {
		e := entry{offset: offset, start: startOf(op, s), text: b.addText(s), use: use, empty: isEmpty(s)}
		if own := s.Transaction(); own != 0 {
			if b.latest[op.Connection].own != own {
				b.transactions++
				b.latest[op.Connection] = numbered{own, b.transactions}
			}
			e.transaction = int32(b.latest[op.Connection].id)
		}
		b.entries = append(b.entries, e)
	}
	b.fates.note(op.Connection, s, len(b.entries)-1, use == writes)
}

// startOf returns when a statement took place. For a blocking one that is when it was answered.
func startOf(op *recording.Operation, s proto.Statement) int64 {
	if s.Purpose() == proto.Wait {
		return op.Start.Add(op.Duration).UnixMicro()
	}
	return op.Start.UnixMicro()
}

func (b *indexer) addText(s proto.Statement) textID {
	id := b.textIDs[s.Text()]
	if id == 0 && len(b.texts) < maxTexts {
		id = textID(len(b.texts))
		name := cloneName(answer.NameOf(0, s))
		b.textIDs[name.Text] = id
		b.texts = append(b.texts, recordedText{name: name})
		b.tables[kindOf(strings.TrimPrefix(name.Path, "/"))] = true
		b.drawsIDs = b.drawsIDs || drawsID(s)
	}
	b.texts[id].count++
	return id
}

func kindOf(table string) string { return fresh.SubjectKind(&proto.Site{Subject: table}) }

func cloneName(n answer.Name) answer.Name {
	n.Method = strings.Clone(n.Method)
	n.Origin = strings.Clone(n.Origin)
	n.Path = strings.Clone(n.Path)
	n.Text = strings.Clone(n.Text)
	return n
}

// attribute notes which requests were in flight at each statement.
func (x *Index) attribute() {
	slices.SortFunc(x.entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.offset, b.offset))
	})
	slices.SortFunc(x.requests, func(a, b recordedRequest) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.seq, b.seq))
	})
	lastSeenBy := make([]int32, len(x.texts))
	for _, r := range x.requests {
		during := x.between(r.start, r.end)
		for at := during.first; at < during.end; at++ {
			e := &x.entries[at]
			count := &e.skipped
			if r.Sent {
				count = &e.sent
			}
			*count = min(*count, math.MaxUint8-1) + 1
			key := routeText{r.route, e.text}
			if lastSeenBy[e.text] != r.seq && (len(x.shares) < maxShares || x.shares[key] > 0) {
				lastSeenBy[e.text] = r.seq
				x.shares[key]++
			}
		}
	}
	for at := range x.entries {
		e := &x.entries[at]
		e.startup = len(x.requests) == 0 || e.start < x.requests[0].start
		if e.inBackground() && e.text != 0 && (!e.startup || e.empty && e.use == writes) {
			x.texts[e.text].idle = true
		}
	}
}

// text returns what is known of a text, which may be nothing.
func (x *Index) text(text string) recordedText {
	if id := x.textIDs[text]; id != 0 {
		return x.texts[id]
	}
	return recordedText{}
}

// A span is the positions from first up to, but not including, end.
type span struct{ first, end int }

// between returns the statements that started from one moment to another.
func (x *Index) between(from, to int64) span {
	firstFrom := func(moment int64) int {
		return sort.Search(len(x.entries), func(at int) bool { return x.entries[at].start >= moment })
	}
	return span{firstFrom(from), firstFrom(to + 1)}
}

// requestIndex finds an inbound operation in requests.
func (x *Index) requestIndex(op *recording.Operation) int {
	i, _ := slices.BinarySearchFunc(x.requests, op, func(r recordedRequest, op *recording.Operation) int {
		return cmp.Or(cmp.Compare(r.start, op.Start.UnixMicro()), cmp.Compare(int(r.seq), op.Seq))
	})
	return i
}
