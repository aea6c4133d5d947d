package observe

import (
	"fmt"
	"hash/maphash"
	"iter"
	"net/url"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A write is a recorded or a live statement that may change data.
type write struct {
	name    answer.Name // with no secrets
	changes []change
	left    int // how many of them have no match
	rows    int
	// countsRows is true if rows is the number of rows that it changed.
	countsRows bool
	// empty is true if its answer suggests that it changed nothing.
	empty bool
	// sizeOnly is true if what it wrote was too large to keep.
	sizeOnly   bool
	fate       fate
	connection int64
	// from and to bound when the service read its clock for it, if no request does. They are in microseconds.
	from, to int64
	startup  bool

	// These are for a recorded write.
	at       int
	secrets  []secret.Info
	redacted []string

	// These are for a live one. request is the last of those in flight, or else the latest to have begun.
	live     bool
	request  *Request
	inFlight []*Request
	weight   int
	raw      rawValues
	// changed counts its changes that have been reported as such.
	changed int
	// inTransaction is true if it was not committed by itself.
	inTransaction bool
}

// A change is one of those of a write.
type change struct {
	*write
	index int // in its write
	// value is what is compared. A live one has its secrets, so only the matcher may see it. shown has none.
	value, shown value.Value
	verb, table  string
	// returned has the ids that the server gave a new row.
	returned value.Value
	shape    shape
	// key is the same for changes that are equal apart from what may be a timestamp or a long fresh value.
	key     uint64
	matched bool
}

// A shape is what two changes must share to be compared.
type shape struct{ scheme, verb, table string }

// clockRead is how long before a statement in the background a service may have read its clock for it.
const clockRead = time.Second

var (
	rowCountingVerbs = map[string]bool{"INSERT": true, "UPDATE": true, "DELETE": true, "MERGE": true, "COPY": true}
	// zeroAnsweringVerbs are those of the commands that may answer 0 or nothing when they have changed a value.
	zeroAnsweringVerbs = map[string]bool{
		"HSET": true, "ZADD": true, "SETBIT": true, "GETSET": true, "GEOADD": true, "HINCRBY": true,
		"INCR": true, "INCRBY": true, "DECR": true, "DECRBY": true,
	}
	keySeed = maphash.MakeSeed()
)

func isEmpty(s proto.Statement) bool { return s.Rows() == 0 && !zeroAnsweringVerbs[s.Target().Method] }

// during reports whether a live write was made while a request was in flight.
func (w *write) during() bool { return len(w.inFlight) > 0 }

// newWrite takes a statement, and the same without its secrets.
func newWrite(op *recording.Operation, s, clean proto.Statement, limits recording.Limits) *write {
	w := &write{name: answer.NameOf(op.Seq, clean), rows: s.Rows(), connection: op.Connection}
	w.empty = isEmpty(s)
	w.countsRows = rowCountingVerbs[w.name.Method]
	unchanged := func(text []byte) []byte { return text }
	w.sizeOnly = s.Identity(proto.IdentityOptions{Limits: limits, Normalize: unchanged}).SizeOnly
	changes := s.Changes()
	shown := changes
	if s != clean {
		shown = clean.Changes()
	}
	var returned []value.Value
	if w.name.Method == "INSERT" {
		returned = s.ResponseValue(limits).Field("rows").Items()
	}
	scheme, _, _ := strings.Cut(w.name.Origin, "://")
	w.changes = make([]change, len(changes))
	w.left = len(changes)
	for i, found := range changes {
		c := change{write: w, index: i, value: found.Value, verb: found.Verb, table: strings.TrimPrefix(w.name.Path, "/")}
		if len(shown) == len(changes) {
			c.shown = shown[i].Value
			c.table = shown[i].Table
		}
		c.shape = shape{scheme, c.verb, c.table}
		if _, hasKey := c.value.Get("key"); hasKey {
			c.shape.table = "" // a key may have fresh values, so it is compared with the rest
		}
		if len(returned) == len(changes) {
			c.returned = newIDs(returned[i], c.value.Field("values"))
		}
		text := compare.Blurred(redact.Unlabel(c.shown.String()))
		c.key = maphash.Comparable(keySeed, [2]string{c.verb + c.shape.table, text})
		w.changes[i] = c
	}
	return w
}

// newIDs returns the columns of a returned row that hold an id and were not given.
func newIDs(row, given value.Value) value.Value {
	var ids []value.Field
	for i, name := range row.Keys() {
		site := proto.Site{Path: value.Path{{Key: name}}}
		if _, wasGiven := given.Get(name); !wasGiven && (fresh.HoldsID(&site) || fresh.IsUUID(row.At(i).Text())) {
			ids = append(ids, value.Field{Key: name, Value: row.At(i)})
		}
	}
	return value.Record(ids...)
}

func (o *Observer) liveWrite(op *recording.Operation, s, clean proto.Statement) *write {
	w := newWrite(op, s, clean, o.index.limits)
	w.name.Seq = 0
	w.live = true
	w.raw = rawValuesOf(s)
	w.weight = s.Weight()
	w.inTransaction = s.Transaction() != 0
	w.to = o.opts.Now().UnixMicro()
	w.from = min(w.to, o.opts.Ago(clockRead).UnixMicro())
	return w
}

// read returns the recorded write at a position, with none of its changes matched. After an error it has none.
func (o *Observer) read(at int) *write {
	x := o.index
	e := &x.entries[at]
	op, err := x.rec.At(e.offset)
	if err != nil {
		o.err = err
		return &write{at: at}
	}
	s, ok := op.Exchange.(proto.Statement)
	if !ok {
		o.err = fmt.Errorf("%s: %w: it changed while it was in use", x.rec.Path, recording.ErrDamaged)
		return &write{at: at}
	}
	w := newWrite(op, s, s, x.limits)
	w.at = at
	w.fate = e.fate
	w.startup = e.startup
	w.secrets = op.Secrets
	w.redacted = s.Summary().Redacted
	w.to = e.start
	w.from = e.start - clockRead.Microseconds()
	return w
}

// load is read for a write whose matches must be remembered.
func (o *Observer) load(at int) *write {
	if o.loaded[at] == nil {
		o.loaded[at] = o.read(at)
	}
	return o.loaded[at]
}

// unload forgets what can be read again.
func (o *Observer) unload(writes ...*write) {
	for _, w := range writes {
		o.done[w.at] = w.left == 0
		if w.left == 0 || w.left == len(w.changes) {
			delete(o.loaded, w.at)
		}
	}
}

// isOpen reports whether the entry at a position is a write that may have been committed, and still needs a match.
func (o *Observer) isOpen(at int) bool {
	e := &o.index.entries[at]
	isPoll := e.empty && o.index.texts[e.text].idle && !e.startup
	return e.use == writes && !o.done[at] && (e.fate == committed || e.fate == unknown) && !isPoll
}

// loadOpen loads the open writes in a span that keep accepts.
func (o *Observer) loadOpen(within span, keep func(*entry) bool) (list []*write) {
	for at := max(0, within.first); at < min(within.end, len(o.done)); at++ {
		if o.isOpen(at) && keep(&o.index.entries[at]) {
			list = append(list, o.load(at))
		}
	}
	return list
}

func (c *change) match() {
	c.matched = true
	c.left--
}

// target is what settings and a baseline know a change by, however its statement was spelled.
func (c *change) target() route.Target {
	if c.shape.table == "" && c.verb == c.name.Method {
		return c.name.Target
	}
	return route.Target{Method: c.verb, Origin: c.name.Origin, Path: "/" + url.PathEscape(c.table)}
}

// unmatchedIn yields the changes of some writes that have no match yet.
func unmatchedIn(writes []*write) iter.Seq[*change] {
	return func(yield func(*change) bool) {
		for _, w := range writes {
			for i := range w.changes {
				if !w.changes[i].matched && !yield(&w.changes[i]) {
					return
				}
			}
		}
	}
}

// A pool finds the changes that may equal another, without trying each pair.
type pool struct {
	byKey   map[uint64][]*change
	byShape map[shape][]*change
}

// maxTried bounds the changes of a pool that are tried for one, by each of its indexes.
const maxTried = 48

func newPool(writes []*write) pool {
	p := pool{map[uint64][]*change{}, map[shape][]*change{}}
	for c := range unmatchedIn(writes) {
		p.byKey[c.key] = append(p.byKey[c.key], c)
		p.byShape[c.shape] = append(p.byShape[c.shape], c)
	}
	return p
}

// like returns the first unmatched changes that have the key of c, and then others that have its shape.
func (p pool) like(c *change) []*change {
	list := appendUnmatched(nil, p.byKey, c.key, func(other *change) bool { return other.shape == c.shape })
	return appendUnmatched(list, p.byShape, c.shape, func(other *change) bool { return other.key != c.key })
}

// appendUnmatched also removes the matched changes that it passes, so that they are passed only once.
func appendUnmatched[K comparable](dst []*change, index map[K][]*change, key K, keep func(*change) bool) []*change {
	list := index[key]
	var front []*change
	for len(list) > len(front) && len(front) < maxTried {
		c := list[len(front)]
		if c.matched {
			copy(list[1:], front)
			list = list[1:]
			continue
		}
		front = append(front, c)
		if keep(c) {
			dst = append(dst, c)
		}
	}
	if list != nil {
		index[key] = list
	}
	return dst
}
