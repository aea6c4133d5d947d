package answer

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A Mock gives a recording's answers to whoever asks: in order among the requests that mean the same,
// and then the last one again and again. A request that names a recorded host, as one through a proxy
// does, gets that host's answers. Any other gets the service's own, or failing that a dependency's.
type Mock struct {
	// Log, if set, is told of each request, one at a time. seq is 0 and why is set if it had no answer.
	Log func(call Name, status int, why string)

	rec     *recording.Recording
	compare *compare.Comparer
	hosts   map[string]bool
	samples map[string][]int64 // some offsets of each method and route
	answers []stocked          // by shelf and then in recorded order, once sealed

	mu    sync.Mutex
	taken map[shelf]int // of the shelves that have several answers
}

// A stocked is one answer on one shelf. Each is on two.
type stocked struct {
	offset int64
	shelf  shelf
}

// A shelf holds the answers to one request: at its own origin, or else at any in one direction.
type shelf compare.Key

func exactShelf(m compare.Meaning) shelf { return shelf(m.Key()) }

// anyShelf takes a meaning that has no origin.
func anyShelf(m compare.Meaning, direction recording.Direction) shelf {
	s := shelf(m.Key())
	if direction == recording.Out {
		s[0] ^= 1
	}
	return s
}

func (s shelf) compare(other shelf) int { return bytes.Compare(s[:], other[:]) }

// NewMock returns a mock with no answers: see [Mock.Add] and [Mock.Seal].
func NewMock(rec *recording.Recording, c *compare.Comparer) *Mock {
	return &Mock{rec: rec, compare: c, hosts: map[string]bool{}, samples: map[string][]int64{}, taken: map[shelf]int{}}
}

func sampleKey(req *httpmsg.Request) string { return req.Method + " " + route.Of(req.ComparablePath()) }

// Add makes an answer of an operation, if it is complete. Its line is at the given offset.
func (m *Mock) Add(op *recording.Operation, offset int64) {
	if op.State != recording.Complete {
		return
	}
	meaning := m.compare.RecordedCall(&http1.Of(op).Request, compare.Origins{})
	m.answers = append(m.answers, stocked{offset, exactShelf(meaning)}, stocked{offset, anyShelf(meaning.Anywhere(), op.Direction)})
	if op.Direction == recording.Out && len(m.hosts) < maxRoutes {
		m.hosts[route.Host(http1.Of(op).Request.Origin())] = true
	}
	if key := sampleKey(&http1.Of(op).Request); len(m.samples[key]) < maxTried && len(m.samples) < maxRoutes {
		m.samples[key] = append(m.samples[key], offset)
	}
}

// Seal ends the adding.
func (m *Mock) Seal() {
	slices.SortFunc(m.answers, func(a, b stocked) int { return cmp.Or(a.shelf.compare(b.shelf), cmp.Compare(a.offset, b.offset)) })
}

// take returns the offset of a shelf's next answer.
func (m *Mock) take(s shelf) (offset int64, ok bool) {
	at, ok := slices.BinarySearchFunc(m.answers, s, func(a stocked, s shelf) int { return a.shelf.compare(s) })
	if !ok {
		return 0, false
	}
	at += m.taken[s]
	if at+1 < len(m.answers) && m.answers[at+1].shelf == s {
		m.taken[s]++
	}
	return m.answers[at].offset, true
}

// Len returns the number of answers.
func (m *Mock) Len() int { return len(m.answers) / 2 }

// Answer implements [Answerer].
func (m *Mock) Answer(req httpmsg.Request) Reply {
	m.compare.Redact(&req)
	meaning := m.compare.LiveCall(req, compare.Origins{}, true)
	shelves := []shelf{exactShelf(meaning)}
	meaning = meaning.Anywhere()
	if !m.hosts[route.Host(req.Origin())] {
		shelves = append(shelves, anyShelf(meaning, recording.In), anyShelf(meaning, recording.Out))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range shelves {
		offset, ok := m.take(s)
		if !ok {
			continue
		}
		op, err := m.rec.At(offset)
		if err != nil {
			return m.refuse(&req, err.Error())
		}
		reply := replyFrom(op)
		m.log(nameOf(op.Seq, &req), reply.Response.Status, "")
		return reply
	}
	return m.refuse(&req, m.miss(&req, meaning).describe())
}

func (m *Mock) miss(req *httpmsg.Request, meaning compare.Meaning) Problem {
	p := Problem{Call: nameOf(0, req), Reason: "the request matches none in the recording"}
	candidates := m.samples[sampleKey(req)]
	if len(candidates) == 0 {
		for _, offsets := range m.samples {
			candidates = append(candidates, offsets[0])
		}
	}
	least := 0
	for _, offset := range candidates {
		op, err := m.rec.At(offset)
		if err != nil {
			continue // a request that needs it will say so
		}
		recorded := m.compare.RecordedCall(&http1.Of(op).Request, compare.Origins{}).Anywhere()
		if d := compare.Distance(recorded, meaning); p.Nearest == nil || d < least || d == least && op.Seq < p.Nearest.Seq {
			least, p.Nearest, p.Verdict = d, new(nameOf(op.Seq, &http1.Of(op).Request)), m.compare.Calls(recorded, meaning)
		}
	}
	return p
}

func (m *Mock) refuse(req *httpmsg.Request, why string) Reply {
	reply := refuse(why)
	m.log(nameOf(0, req), reply.Response.Status, why)
	return reply
}

func (m *Mock) log(call Name, status int, why string) {
	if m.Log != nil {
		m.Log(call, status, why)
	}
}

// Stray implements [Answerer].
func (m *Mock) Stray(address, reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log(Name{Origin: address}, 0, address+": "+reason)
}
