package answer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A replay drives a Book as package replay does.
type replay struct {
	t        *testing.T
	book     *Book
	values   *fresh.Table
	inbound  map[int]*recording.Operation // by seq
	roles    map[int]Role
	inFlight map[int]*Request
	problems []string
}

func newReplay(t *testing.T, entries []entry, settings *compare.Settings, opts compare.Options) *replay {
	r := &replay{t: t, inbound: map[int]*recording.Operation{}, roles: map[int]Role{}, inFlight: map[int]*Request{}}
	rec := record(t, entries...)
	index := must(NewIndex(rec, IndexOptions{
		Scan: func(visit func(*recording.Operation, recording.Line) error) error {
			_, err := rec.Visit(t.Context(), visit)
			return err
		},
		Role:     func(op *recording.Operation) Role { return entries[op.Seq-1].role },
		Settings: settings,
	}))
	for op, err := range rec.Operations() {
		r.inbound[must(op, err).Seq] = op
		r.roles[op.Seq] = entries[op.Seq-1].role
	}
	r.values = fresh.NewTable(rec.Limits())
	r.book = NewBook(index, r.values, opts, func(p Problem) { r.problems = append(r.problems, formatProblem(p)) })
	return r
}

func formatProblem(p Problem) string {
	text := fmt.Sprintf("#%d during #%d: %s", p.Call.Seq, p.During, p.refusal())
	if p.Inconclusive {
		text = "inconclusive " + text
	}
	for _, proposal := range p.Proposals {
		text += fmt.Sprintf("; %s %s", proposal.Kind, proposal.Path)
	}
	return text
}

// A step is one event of a replay.
type step func(*replay)

func begin(seq int) step {
	return func(r *replay) { r.inFlight[seq] = r.book.Begin(r.inbound[seq], r.roles[seq].Write) }
}

func end(seq int) step { return func(r *replay) { r.inFlight[seq].End(false) } }

func endInconclusive(seq int) step { return func(r *replay) { r.inFlight[seq].End(true) } }

// respond binds the ids in a write's live response, and ends the write.
func respond(seq int, response string) step {
	return func(r *replay) {
		recorded := http1.Of(r.inbound[seq])
		live := exchange("POST shop.test/orders", response)
		r.values.Bind(fresh.Write{Recorded: recorded, Live: live, Sent: live}, nil)
		r.inFlight[seq].End(false)
	}
}

// makes is a call by the service, with the reply that it must get.
func makes(request, want string) step {
	return func(r *replay) {
		if got := formatReply(r.book.Answer(exchange(request, ""))); got != want {
			r.t.Errorf("%s got %s, want %s", request, got, want)
		}
	}
}

func connects(address string) step {
	return func(r *replay) { r.book.UnexpectedConnection(address, "it is not HTTP") }
}

type bookTest struct {
	name       string
	recorded   []entry
	settings   *compare.Settings
	propose    bool
	steps      []step
	unfinished bool
	want       Counts   // except Recorded
	problems   []string // a part of each, in order
}

func runBookTests(t *testing.T, tests []bookTest) {
	for _, c := range tests {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newReplay(t, c.recorded, c.settings, compare.Options{Propose: c.propose})
			for _, step := range c.steps {
				step(r)
			}
			for _, e := range c.recorded {
				if e.op.Direction == recording.Out {
					c.want.Recorded++
				}
			}
			if got := must(r.book.Close(!c.unfinished)).Counts; got != c.want {
				t.Errorf("got  %+v\nwant %+v", got, c.want)
			}
			if !slices.EqualFunc(r.problems, c.problems, strings.Contains) {
				t.Errorf("problems:\n%s\nwant:\n%s", strings.Join(r.problems, "\n"), strings.Join(c.problems, "\n"))
			}
		})
	}
}

const (
	charge = `POST pay.test/charges {"cents":5}`
	stock  = "GET stock.test/left"
)

func TestMatching(t *testing.T) {
	paid := []entry{call(1, charge, "200 ok"), inbound(0, 2, write, "200")}
	runBookTests(t, []bookTest{{
		name: "equal calls are answered in order, and others in any",
		recorded: []entry{
			call(1, stock, "429"), call(2, charge, "200 ok"), call(3, stock, "200 7"), inbound(0, 4, write, "200"),
		},
		steps: []step{begin(4), makes(charge, "200 ok"), makes(stock, "429"), makes(stock, "200 7"), end(4)},
		want:  Counts{Answered: 3},
	}, {
		name:     "the spelling of JSON does not count",
		recorded: paid,
		steps:    []step{begin(2), makes(`POST pay.test/charges { "cents": 5.0 }`, "200 ok"), end(2)},
		want:     Counts{Answered: 1},
	}, {
		name:     "a repeated call is extra",
		recorded: paid,
		steps:    []step{begin(2), makes(charge, "200 ok"), makes(charge, "refused"), end(2)},
		want:     Counts{Answered: 1, Extra: 1},
		problems: []string{"#0 during #2: POST http://pay.test/charges: the call is made more often"},
	}, {
		name:     "a dropped call is missing",
		recorded: paid,
		steps:    []step{begin(2), end(2)},
		want:     Counts{Missing: 1},
		problems: []string{"#1 during #2: POST http://pay.test/charges: the recorded call is no longer made"},
	}, {
		name:     "a changed call is extra, and the recorded one is missing",
		recorded: paid,
		steps:    []step{begin(2), makes(`POST pay.test/charges {"cents":6}`, "refused"), end(2)},
		want:     Counts{Extra: 1, Missing: 1},
		problems: []string{"the nearest is #1 POST http://pay.test/charges, which differs in body.cents", "no longer made"},
	}, {
		name:     "another host is another call",
		recorded: paid,
		steps:    []step{begin(2), makes(`POST other.test/charges {"cents":5}`, "refused"), end(2)},
		want:     Counts{Extra: 1, Missing: 1},
		problems: []string{"differs in origin", "no longer made"},
	}, {
		name:     "an ignore path",
		recorded: paid,
		settings: settings("pay.test/**", false, compare.Paths{Ignore: []string{"body.cents"}}),
		steps:    []step{begin(2), makes(`POST pay.test/charges {"cents":6}`, "200 ok"), end(2)},
		want:     Counts{Answered: 1},
	}, {
		name:     "a setting for the service's own route does not apply to a call",
		recorded: paid,
		settings: settings("/charges", false, compare.Paths{Ignore: []string{"body.cents"}}),
		steps:    []step{begin(2), makes(`POST pay.test/charges {"cents":6}`, "refused"), end(2)},
		want:     Counts{Extra: 1, Missing: 1},
		problems: []string{"differs in body.cents", "no longer made"},
	}, {
		name:     "a connection with no request is extra",
		steps:    []step{connects("db.test:5432")},
		want:     Counts{Extra: 1},
		problems: []string{"db.test:5432: it is not HTTP"},
	}, {
		name:     "a call whose end was not recorded is unchecked",
		recorded: []entry{call(1, stock, "200 7").withState(recording.Truncated), inbound(0, 2, read, "200")},
		steps:    []step{begin(2), makes(stock, "200 7"), end(2)},
		want:     Counts{Unchecked: 1},
		problems: []string{"inconclusive #1 during #2: GET http://stock.test/left: the recorded call is truncated"},
	}, {
		name:       "nothing is missing from a replay that did not finish",
		recorded:   paid,
		unfinished: true,
		want:       Counts{Unchecked: 1},
	}, {
		name:     "any_count repeats the last answer, and excuses the rest",
		recorded: []entry{call(1, stock, "200 1"), call(2, stock, "200 2"), call(3, stock+"/unasked", "200")},
		settings: settings("stock.test/**", true, compare.Paths{}),
		steps: []step{
			makes(stock, "200 1"), makes(stock, "200 2"), makes(stock, "200 2"),
			makes(stock+"/new", "refused"), connects("stock.test:80"),
		},
		want: Counts{Answered: 3, Excused: 3},
	}})
}

func TestAttribution(t *testing.T) {
	const mayExplain = "inconclusive #"
	runBookTests(t, []bookTest{{
		name:     "a skipped request excuses its calls",
		recorded: []entry{call(1, charge, "200"), inbound(0, 2, skippedWrite, "200")},
		want:     Counts{Excused: 1},
	}, {
		name:     "and the background calls that follow it",
		recorded: []entry{inbound(0, 2, skippedWrite, "200"), call(5000, charge, "200")},
		want:     Counts{Excused: 1},
	}, {
		name:     "but not a call from before it",
		recorded: []entry{call(1, stock, "200"), inbound(2, 3, skippedWrite, "200")},
		want:     Counts{Missing: 1},
		problems: []string{"#1 during #0"},
	}, {
		name:     "a charge during a sent read and a skipped write is the write's",
		recorded: []entry{call(1, charge, "200"), inbound(0, 2, read, "200"), inbound(0, 3, skippedWrite, "200")},
		want:     Counts{Excused: 1},
	}, {
		name:     "a charge during a sent write and a skipped one may be either's",
		recorded: []entry{call(1, charge, "200"), inbound(0, 2, write, "200"), inbound(0, 3, skippedWrite, "200")},
		want:     Counts{Unchecked: 1},
		problems: []string{mayExplain},
	}, {
		name:     "a charge just after a skipped write may be its deferred work",
		recorded: []entry{inbound(0, 2, skippedWrite, "200"), call(50, charge, "200"), inbound(40, 60, read, "200")},
		want:     Counts{Unchecked: 1},
		problems: []string{mayExplain},
	}, {
		name:     "a later one is not",
		recorded: []entry{inbound(0, 2, skippedWrite, "200"), call(500, charge, "200"), inbound(400, 600, read, "200")},
		want:     Counts{Missing: 1},
		problems: []string{"#2 during #3"},
	}, {
		name: "an open stream does not excuse a write's charge",
		recorded: []entry{
			call(1, charge, "200"), inbound(0, 2, write, "200"),
			inbound(0, 60_000, skippedRead, "200").withState(recording.Incomplete),
		},
		want:     Counts{Missing: 1},
		problems: []string{"no longer made"},
	}, {
		name:     "the calls of an inconclusive request are unchecked",
		recorded: []entry{call(1, charge, "200"), inbound(0, 2, write, "200")},
		steps:    []step{begin(2), endInconclusive(2)},
		want:     Counts{Unchecked: 1},
		problems: []string{mayExplain},
	}, {
		name: "a second charge does not get a skipped request's answer",
		recorded: []entry{
			call(1, charge, "200 skipped"), inbound(0, 2, skippedWrite, "200"),
			call(1001, charge, "200 own"), inbound(1000, 1002, write, "200"),
		},
		steps:    []step{begin(4), makes(charge, "200 own"), makes(charge, "refused"), end(4)},
		want:     Counts{Answered: 1, Extra: 1, Excused: 1},
		problems: []string{"more often"},
	}, {
		name:     "a charge that only a skipped request made is answered and unchecked",
		recorded: []entry{inbound(0, 2, read, "200"), call(11, charge, "200 ok"), inbound(10, 12, skippedWrite, "200")},
		steps:    []step{begin(1), makes(charge, "200 ok"), end(1)},
		want:     Counts{Unchecked: 1},
		problems: []string{"only a skipped operation made this call"},
	}})
}

// overlapping has two writes whose equal calls were recorded in the opposite order.
var overlapping = []entry{
	call(1, charge, `200 {"id":"ch_00001"}`),
	call(2, charge, `200 {"id":"ch_00002"}`),
	inbound(0, 3, write, `200 {"charge":"ch_00002"}`),
	inbound(0, 4, write, `200 {"charge":"ch_00001"}`),
}

func TestOverlappingRequestsGetTheirOwnAnswers(t *testing.T) {
	runBookTests(t, []bookTest{{
		name:     "by the ids that their responses repeat",
		recorded: overlapping,
		steps: []step{
			begin(3), makes(charge, `200 {"id":"ch_00002"}`), end(3),
			begin(4), makes(charge, `200 {"id":"ch_00001"}`), end(4),
		},
		want: Counts{Answered: 2},
	}})
}

func TestConflictKeys(t *testing.T) {
	orders := func(first, second string) []entry {
		return []entry{
			call(1, "POST pay.test/charges "+first, "200"), call(11, "POST pay.test/charges "+second, "200"),
			inbound(0, 2, write, `200 {"id":"ord_old1"}`), inbound(10, 12, write, `200 {"id":"ord_old2"}`),
		}
	}
	for _, c := range []struct {
		name     string
		recorded []entry
		conflict bool
	}{
		{"equal calls with different answers", overlapping, true},
		{"equal calls with equal answers", orders("1", "1"), false},
		{"calls that differ only in new ids", orders(`{"for":"ord_old1"}`, `{"for":"ord_old2"}`), true},
		{"calls that differ in more", orders(`{"for":"ord_old1","n":1}`, `{"for":"ord_old2","n":2}`), false},
	} {
		r := newReplay(t, c.recorded, nil, compare.Options{})
		keys := func(seq int) []string {
			op := r.inbound[seq]
			return r.book.ConflictKeys(op, true, r.values.Announced(http1.Of(op), nil))
		}
		shared := slices.ContainsFunc(keys(3), func(key string) bool { return slices.Contains(keys(4), key) })
		if shared != c.conflict {
			t.Errorf("%s: the requests conflict: %v", c.name, shared)
		}
	}
}

func TestProvisionalAnswers(t *testing.T) {
	chargeFor := func(order string) string { return `POST pay.test/charges {"order":"` + order + `"}` }
	paid := func(order string) string { return `200 {"for":"` + order + `"}` }
	created := func(order string) string { return `201 {"id":"` + order + `"}` }
	order := []entry{call(1, chargeFor("ord_old1"), paid("ord_old1")), inbound(0, 2, write, created("ord_old1"))}
	wrongOrder := []string{"which differs in body.order", "no longer made"}
	runBookTests(t, []bookTest{{
		name:     "the write announces the id that its call had",
		recorded: order,
		steps:    []step{begin(2), makes(chargeFor("ord_new2"), paid("ord_new2")), respond(2, created("ord_new2"))},
		want:     Counts{Answered: 1},
	}, {
		name:     "the write announces another id",
		recorded: order,
		steps:    []step{begin(2), makes(chargeFor("ord_bad3"), paid("ord_bad3")), respond(2, created("ord_new2"))},
		want:     Counts{Extra: 1, Missing: 1},
		problems: wrongOrder,
	}, {
		name:     "the call has the recorded id, and the write announces a new one",
		recorded: order,
		steps:    []step{begin(2), makes(chargeFor("ord_old1"), paid("ord_old1")), respond(2, created("ord_new2"))},
		want:     Counts{Extra: 1, Missing: 1},
		problems: wrongOrder,
	}, {
		name:     "the write never ends",
		recorded: order,
		steps:    []step{begin(2), makes(chargeFor("ord_new2"), paid("ord_new2"))},
		want:     Counts{Extra: 1, Missing: 1},
		problems: wrongOrder,
	}, {
		name:     "no write is in flight",
		recorded: order,
		steps:    []step{makes(chargeFor("ord_new2"), "refused")},
		want:     Counts{Extra: 1, Missing: 1},
		problems: wrongOrder,
	}, {
		name:     "a call after the response needs no guess",
		recorded: []entry{order[1], call(5, chargeFor("ord_old1"), paid("ord_old1"))},
		steps:    []step{begin(1), respond(1, created("ord_new2")), makes(chargeFor("ord_new2"), paid("ord_new2"))},
		want:     Counts{Answered: 1},
	}, {
		name: "a retry gets the next answer",
		recorded: []entry{
			call(1, chargeFor("ord_old1"), "429"), call(2, chargeFor("ord_old1"), "200"),
			inbound(0, 3, write, created("ord_old1")),
		},
		steps: []step{
			begin(3), makes(chargeFor("ord_new2"), "429"), makes(chargeFor("ord_new2"), "200"),
			respond(3, created("ord_new2")),
		},
		want: Counts{Answered: 2},
	}, {
		name:     "while noise is learned, a changed call is answered and still fails",
		recorded: []entry{call(1, charge, "200 ok"), inbound(0, 2, write, "200")},
		propose:  true,
		steps:    []step{begin(2), makes(`POST pay.test/charges {"cents":6}`, "200 ok"), end(2)},
		want:     Counts{Extra: 1},
		problems: []string{"differs in body.cents; ignore body.cents"},
	}})
}

// A million calls must fit in memory easily.
func TestMemoryForEachCall(t *testing.T) {
	const positions = 2 * unsafe.Sizeof(int32(0)) // in Index.byKey and Book.usedPrefix
	if size := unsafe.Sizeof(recordedCall{}) + unsafe.Sizeof(callState{}) + positions; size > 68 {
		t.Errorf("a call takes %d bytes", size)
	}
}
