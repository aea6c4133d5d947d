package answer

import (
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A Request is an inbound request that is being replayed.
type Request struct {
	book  *Book
	seq   int
	write bool
	calls span // those that were recorded during it
	// announced returns the ids in its recorded response. Only a write has it.
	announced func() map[string]bool
	// distinctive returns the values in its recorded response that may have come from a dependency's answer.
	distinctive func() map[string]bool
	ended       bool // guarded by book.mu
}

// Begin notes that a recorded request is about to be sent. Its exchange must be [proto.Replayable].
func (b *Book) Begin(op *recording.Operation, write bool) *Request {
	exchange := op.Exchange.(proto.Replayable)
	r := &Request{
		book:        b,
		seq:         op.Seq,
		write:       write,
		calls:       b.index.during(op),
		distinctive: sync.OnceValue(func() map[string]bool { return b.fresh.DistinctiveValues(exchange) }),
	}
	if write {
		r.announced = sync.OnceValue(func() map[string]bool {
			return b.fresh.Announced(exchange, b.index.settings.ForInbound(exchange.Target()))
		})
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight = append(b.inFlight, r)
	b.position = r.calls.first
	return r
}

// End notes that the response has been compared, and so that its ids are bound. If the request neither passed nor
// failed, the calls that it did not make are inconclusive too.
func (r *Request) End(inconclusive bool) {
	b := r.book
	b.mu.Lock()
	defer b.mu.Unlock()
	r.ended = true
	b.inFlight = slices.DeleteFunc(b.inFlight, func(other *Request) bool { return other == r })
	if inconclusive {
		for at := r.calls.first; at < r.calls.end; at++ {
			b.states[at].inconclusive = true
		}
	}
	b.recheckProvisional()
}

// requestsInFlight returns the seq of the request in flight, or 0 unless there is just one, and the writes in flight.
func (b *Book) requestsInFlight() (sole int, writes []*Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.inFlight) == 1 {
		sole = b.inFlight[0].seq
	}
	for _, r := range b.inFlight {
		if r.write {
			writes = append(writes, r)
		}
	}
	return sole, writes
}

// belongsToRequestInFlight reports whether a call was recorded during a request that is in flight now.
// Call it with b.mu held.
func (b *Book) belongsToRequestInFlight(at int) bool {
	return slices.ContainsFunc(b.inFlight, func(r *Request) bool { return r.calls.contains(at) })
}
