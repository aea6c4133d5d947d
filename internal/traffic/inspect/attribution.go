package inspect

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A recording does not say which request a call was made for. If one request was in flight, that is the answer. If
// several were, the call's timing, its values, its transaction or its connection may single one out. If nothing does,
// the call belongs to none of them, and is shown with the requests that it may belong to.

// An Attribution says which inbound request an outbound call was made for.
type Attribution struct {
	// Request is the seq of that request, or 0 if there is none or the recording does not show which.
	Request int   `json:"request,omitzero"`
	Basis   Basis `json:"basis,omitzero"`
	// During has the first maxDuring requests that it may have been made for, if Request is 0.
	During []int `json:"during,omitempty"`
	// Background is true if Request is 0 and the service also makes such calls while it has no request.
	Background bool `json:"background,omitzero"`
}

// A Basis is the evidence for an attribution.
type Basis string

// The bases. All but Alone are inferences.
const (
	Alone         Basis = "alone"       // no other request was in flight
	ByTiming      Basis = "timing"      // the others ended before the call did
	ByValues      Basis = "values"      // it has a credential or an id that only this request has
	ByTransaction Basis = "transaction" // the rest of its transaction is this request's
	ByConnection  Basis = "connection"  // its connection was used only during this request, and for it
)

// bases lets a call keep its basis in a byte.
var bases = []Basis{"", Alone, ByTiming, ByValues, ByTransaction, ByConnection}

const (
	maxDuring = 8
	// maxCandidates bounds the requests that are considered for one call. With more in flight, it is a tie.
	maxCandidates = 256
	// minStreamDuration is how long an unfinished request must have stayed open to count as a stream. A stream can last
	// for the whole recording, and would make a tie of every call in it.
	minStreamDuration = 5 * time.Second
	// minBackground is how often a kind of call must be made outside any request to count as background work.
	minBackground = 2
)

// A call is an outbound operation. It is kept small, since there may be millions.
type call struct {
	span
	clues clueRange
	shape uint32 // the same for calls that differ only in their values
	// transaction and connection number its groups from 1. They are 0 if it has none.
	transaction, connection int32
	owner                   int32 // a position among the requests, counted from 1
	basis                   uint8
	counted                 bool // it counts among its request's statements
	unasked                 bool // the server sent it by itself
	background              bool
}

// An attributor is given every operation, and then says whose each call is.
type attributor struct {
	requests timeline
	calls    []call // in recorded order
	clues    clueStore

	transactions, connections []span
	open                      map[int64]*connectionState
	found                     []int32 // scratch space for searches
}

type connectionState struct {
	group            int32
	transaction      int // the latest one's number on the connection
	transactionGroup int32
}

func newAttributor(r *recording.Recording) *attributor {
	const shortestLine = 100 // bounds what a damaged summary can make us allocate
	room := max(0, min(int64(r.Summary.Outbound), r.Size/shortestLine))
	return &attributor{calls: make([]call, 0, room), open: map[int64]*connectionState{}}
}

func (a *attributor) add(op *recording.Operation) {
	if op.Direction == recording.In {
		isStream := op.State != recording.Complete && op.Duration > minStreamDuration
		if op.Exchange.HasRequest() && !isStream {
			a.requests.add(request{span: spanOf(op), seq: int32(op.Seq), clues: a.clues.add(op, maxRequestClues)})
		}
		return
	}
	c := call{span: spanOf(op), clues: a.clues.add(op, maxCallClues), shape: shapeOf(op)}
	if statement, ok := op.Exchange.(proto.Statement); ok && statement.HasRequest() {
		c.counted = isCounted(statement.Purpose())
		c.unasked = statement.Purpose() == proto.Push
		a.joinGroups(&c, op.Connection, statement.Transaction())
	}
	a.calls = append(a.calls, c)
}

func (a *attributor) joinGroups(c *call, connection int64, transaction int) {
	state := a.open[connection]
	if state == nil {
		a.connections = append(a.connections, c.span)
		state = &connectionState{group: int32(len(a.connections))}
		a.open[connection] = state
	}
	c.connection = state.group
	a.connections[c.connection-1].extend(c.span)
	if transaction == 0 {
		return
	}
	if transaction != state.transaction {
		a.transactions = append(a.transactions, c.span)
		state.transaction = transaction
		state.transactionGroup = int32(len(a.transactions))
	}
	c.transaction = state.transactionGroup
	a.transactions[c.transaction-1].extend(c.span)
}

// finish attributes every call, and counts each request's statements.
func (a *attributor) finish() {
	a.open = nil
	a.requests.finish()
	if len(a.requests.list) == 0 {
		return
	}
	background := a.backgroundShapes()
	for i := range a.calls {
		c := &a.calls[i]
		c.background = background[c.shape] >= minBackground
		a.attribute(c)
	}
	a.spread(a.transactions, ByTransaction, func(c *call) int32 { return c.transaction })
	a.spread(a.connections, ByConnection, func(c *call) int32 { return c.connection })
	for i := range a.calls {
		switch c := &a.calls[i]; {
		case !c.counted:
		case c.owner != 0:
			a.requests.list[c.owner-1].statements++
		default:
			candidates, _ := a.candidates(c)
			for _, at := range candidates {
				a.requests.list[at].possible++
			}
		}
	}
}

// backgroundShapes counts the calls of each shape that began with no request in flight. It leaves out those before the
// first request, since a service that is starting makes the same calls as it does for requests.
func (a *attributor) backgroundShapes() map[uint32]int {
	counts := map[uint32]int{}
	for i := range a.calls {
		c := &a.calls[i]
		if c.start > a.requests.list[0].start && len(a.containing(span{c.start, c.start}, 1)) == 0 {
			counts[c.shape]++
		}
	}
	return counts
}

// containing returns the positions of the requests that were in flight for all of s. The next call overwrites them.
func (a *attributor) containing(s span, limit int) []int32 {
	a.found = a.requests.containing(a.found[:0], s, limit)
	return a.found
}

// candidates returns the requests that were in flight for all of a call, or failing that when it began. narrowed is
// true if that leaves some out.
func (a *attributor) candidates(c *call) (found []int32, narrowed bool) {
	if c.unasked {
		return nil, false
	}
	found = a.containing(span{c.start, c.start}, maxCandidates)
	endedFirst := func(at int32) bool { return a.requests.list[at].end < c.end }
	lasted := func(at int32) bool { return !endedFirst(at) }
	if len(found) == maxCandidates || !slices.ContainsFunc(found, lasted) {
		return found, false
	}
	all := len(found)
	found = slices.DeleteFunc(found, endedFirst)
	return found, len(found) < all
}

func (c *call) assign(at int32, basis Basis) {
	c.owner = at + 1
	c.basis = uint8(slices.Index(bases, basis))
}

// attribute judges a call by itself.
func (a *attributor) attribute(c *call) {
	candidates, narrowed := a.candidates(c)
	switch {
	case len(candidates) == 0, len(candidates) == maxCandidates:
	case len(candidates) == 1 && !c.background && narrowed:
		c.assign(candidates[0], ByTiming)
	case len(candidates) == 1 && !c.background:
		c.assign(candidates[0], Alone)
	default:
		if at, ok := a.holderOf(a.clues.of(c.clues), candidates); ok {
			c.assign(at, ByValues)
		}
	}
}

// holderOf returns the candidate that has a clue which no other has, if just one does.
func (a *attributor) holderOf(clues []clue, candidates []int32) (holder int32, ok bool) {
	for _, sought := range clues {
		has := func(at int32) bool { return slices.Contains(a.clues.of(a.requests.list[at].clues), sought) }
		first := slices.IndexFunc(candidates, has)
		if first < 0 || slices.ContainsFunc(candidates[first+1:], has) {
			continue
		}
		if ok && holder != candidates[first] {
			return 0, false
		}
		holder = candidates[first]
		ok = true
	}
	return holder, ok
}

// spread gives a group's tied calls to the request that has all its others, if that was in flight for the whole group.
// A group that outlasts every request, as a pool's connection does, shows nothing.
func (a *attributor) spread(groups []span, basis Basis, groupOf func(*call) int32) {
	const several = -1
	owners := make([]int32, len(groups))
	for i := range a.calls {
		c := &a.calls[i]
		group := groupOf(c) - 1
		switch {
		case group < 0, c.owner == 0:
		case owners[group] == 0:
			owners[group] = c.owner
		case owners[group] != c.owner:
			owners[group] = several
		}
	}
	for i := range a.calls {
		c := &a.calls[i]
		group := groupOf(c) - 1
		if group < 0 || c.owner != 0 || c.unasked {
			continue
		}
		switch owner := owners[group]; {
		case owner > 0 && a.requests.list[owner-1].contains(groups[group]):
			c.assign(owner-1, basis)
		case owner == 0 && basis == ByTransaction && !c.background:
			if around := a.containing(groups[group], 2); len(around) == 1 {
				c.assign(around[0], basis)
			}
		}
	}
}

// ofCall returns the attribution of the nth outbound operation, counted from 0.
func (a *attributor) ofCall(n int) Attribution {
	if n >= len(a.calls) {
		return Attribution{}
	}
	c := &a.calls[n]
	if c.owner != 0 {
		return Attribution{Request: int(a.requests.list[c.owner-1].seq), Basis: bases[c.basis]}
	}
	candidates, _ := a.candidates(c)
	found := Attribution{Background: c.background && len(candidates) > 0}
	for _, at := range candidates[:min(len(candidates), maxDuring)] {
		found.During = append(found.During, int(a.requests.list[at].seq))
	}
	slices.Sort(found.During)
	return found
}
