package answer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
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

func newReplay(t *testing.T, entries []entry, settings *compare.Settings, calibrate bool) *replay {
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
	r.values = fresh.NewTable()
	opts := BookOptions{
		Compare:  compare.Options{Values: r.values, Writes: true},
		Secrets:  credential.NewSource(rec.ID, nil, r.values),
		Redactor: must(catalog.NewRedactor(rec.Redaction)),
		Report:   func(p Problem) { r.problems = append(r.problems, formatProblem(p)) },
	}
	if calibrate {
		opts.Learning = func() compare.Learning { return compare.LearnAll }
	}
	r.book = NewBook(index, opts)
	return r
}

func formatProblem(p Problem) string {
	text := fmt.Sprintf("#%d during #%d: %s", p.Call.Seq, p.During, p.refusal())
	if p.Inconclusive {
		text = "inconclusive " + text
	}
	return text
}

// A step is one event of a replay.
type step func(*replay)

func begin(seq int) step {
	return func(r *replay) {
		r.inFlight[seq] = r.book.NewRequest(r.inbound[seq], r.roles[seq].Write)
		r.inFlight[seq].Begin()
	}
}

func end(seq int) step { return func(r *replay) { r.inFlight[seq].End(Passed) } }

func endInconclusive(seq int) step { return func(r *replay) { r.inFlight[seq].End(Inconclusive) } }

// respond compares a write's live response, and ends the write.
func respond(seq int, body string) step {
	return func(r *replay) {
		recorded := http1.Of(r.inbound[seq])
		m := compare.NewMatcher(compare.Options{Values: r.values, Writes: true})
		m.Run(compare.Message{Site: proto.SiteOf(recorded.Target()), Creates: true}, func() {
			was, now := must(value.Parse(recorded.Response.Body.Data)), must(value.ParseString(body))
			m.Compare(value.Path{{Key: "body"}}, proto.Content, "json", was, now)
		})
		m.Commit()
		for _, d := range m.Result().Differences {
			r.problems = append(r.problems, "the response differs in "+d.Path)
		}
		r.inFlight[seq].End(Passed)
	}
}

// wasGuessed checks whether a request's answers were chosen without evidence.
func wasGuessed(seq int, want bool) step {
	return func(r *replay) {
		if guessed := r.inFlight[seq].Answers().Guessed; guessed != want {
			r.t.Errorf("the answers of #%d were guessed: %v", seq, guessed)
		}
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
	calibrate  bool
	steps      []step
	unfinished bool
	want       Counts   // except Recorded
	problems   []string // a part of each, in order
}

func runBookTests(t *testing.T, tests []bookTest) {
	for _, c := range tests {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newReplay(t, c.recorded, c.settings, c.calibrate)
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
			begin(4), makes(charge, `200 {"id":"ch_00001"}`), wasGuessed(4, false), end(4),
		},
		want: Counts{Answered: 2},
	}, {
		name: "by the times at which they were in flight",
		recorded: []entry{
			call(1, stock, "200 107"), call(11, stock, "200 114"), inbound(10, 12, read, "200"), inbound(0, 20, read, "200"),
		},
		steps: []step{begin(3), makes(stock, "200 114"), end(3), begin(4), makes(stock, "200 107"), wasGuessed(4, false)},
		want:  Counts{Answered: 2},
	}, {
		name: "by any value that their responses repeat",
		recorded: []entry{
			call(5, stock, `200 {"rate":107}`), call(6, stock, `200 {"rate":114}`),
			inbound(0, 7, read, `200 {"price":114}`), inbound(1, 8, read, `200 {"price":107}`),
		},
		steps: []step{begin(3), makes(stock, `200 {"rate":114}`), end(3), begin(4), makes(stock, `200 {"rate":107}`)},
		want:  Counts{Answered: 2},
	}, {
		name: "or else by the order in which they began, which is a guess",
		recorded: []entry{
			call(5, stock, "200 a"), call(6, stock, "200 b"), call(7, stock, "200 c"),
			inbound(2, 8, read, "200"), inbound(0, 9, read, "200"), inbound(1, 10, read, "200"),
		},
		steps: []step{
			begin(4), makes(stock, "200 c"), wasGuessed(4, true), end(4), begin(5), makes(stock, "200 a"), end(5),
			begin(6), makes(stock, "200 b"), wasGuessed(6, true),
		},
		want: Counts{Answered: 3},
	}})
}

func TestConflictKeys(t *testing.T) {
	orders := func(first, second string) []entry {
		return []entry{
			call(1, "POST pay.test/charges "+first, "200"), call(11, "POST pay.test/charges "+second, "200"),
			inbound(0, 2, write, `200 {"id":"ord_old1"}`), inbound(10, 12, write, `200 {"id":"ord_old2"}`),
		}
	}
	reads := func(first, second string) []entry {
		return append(orders(first, second)[:2], inbound(0, 2, write, "200"), inbound(10, 12, write, "200"))
	}
	for _, c := range []struct {
		name     string
		recorded []entry
		conflict bool
	}{
		{"equal calls with different answers", overlapping, true},
		{"equal calls with equal answers", reads("1", "1"), false},
		{"calls that differ", reads(`{"n":1}`, `{"n":2}`), false},
		{"calls that differ only in a time", reads(`"2026-01-02T10:00:00Z"`, `"2026-01-02T10:00:01Z"`), true},
		{"calls that differ only in new ids", orders(`{"for":"ord_old1"}`, `{"for":"ord_old2"}`), true},
	} {
		r := newReplay(t, c.recorded, nil, false)
		keys := func(seq int) []string { return r.book.ConflictKeys(r.book.NewRequest(r.inbound[seq], true)) }
		shared := slices.ContainsFunc(keys(3), func(key string) bool { return slices.Contains(keys(4), key) })
		if shared != c.conflict {
			t.Errorf("%s: the requests conflict: %v", c.name, shared)
		}
	}
}

func TestAFreshValueMayFirstAppearInACall(t *testing.T) {
	const oldUUID, newUUID = "0b0e8f4e-6f0c-4f6b-9d53-1c2a7e9b1111", "7c1d2a90-3b4e-4c5f-8a67-9e0f1b2c2222"
	chargeFor := func(order string) string { return `POST pay.test/charges {"order":"` + order + `"}` }
	paid := func(order string) string { return `200 {"for":"` + order + `"}` }
	created := func(order string) string { return `{"id":"` + order + `"}` }
	order := []entry{call(1, chargeFor("ord_old1"), paid("ord_old1")), inbound(0, 2, write, "201 "+created("ord_old1"))}
	wrongOrder := []string{"which differs in body.order", "no longer made"}
	rpc := func(id string) string { return `{"id":` + id + `,"jsonrpc":"2.0"}` }
	runBookTests(t, []bookTest{{
		name:     "the write announces the id that its call had",
		recorded: order,
		steps:    []step{begin(2), makes(chargeFor("ord_new2"), paid("ord_new2")), respond(2, created("ord_new2"))},
		want:     Counts{Answered: 1},
	}, {
		name:     "the write announces another id",
		recorded: order,
		steps:    []step{begin(2), makes(chargeFor("ord_bad3"), paid("ord_bad3")), respond(2, created("ord_new2"))},
		want:     Counts{Answered: 1},
		problems: []string{"the response differs in body.id"},
	}, {
		name:     "the call has the recorded id, and the write announces a new one",
		recorded: order,
		steps:    []step{begin(2), makes(chargeFor("ord_old1"), paid("ord_old1")), respond(2, created("ord_new2"))},
		want:     Counts{Answered: 1},
		problems: []string{"the response differs in body.id"},
	}, {
		name:     "no write is in flight",
		recorded: order,
		steps:    []step{makes(chargeFor("ord_new2"), "refused")},
		want:     Counts{Extra: 1, Missing: 1},
		problems: wrongOrder,
	}, {
		name:     "a call after the response",
		recorded: []entry{order[1], call(5, chargeFor("ord_old1"), paid("ord_old1"))},
		steps:    []step{begin(1), respond(1, created("ord_new2")), makes(chargeFor("ord_new2"), paid("ord_new2"))},
		want:     Counts{Answered: 1},
	}, {
		name:     "a call after the response with the recorded id",
		recorded: []entry{order[1], call(5, chargeFor("ord_old1"), paid("ord_old1"))},
		steps:    []step{begin(1), respond(1, created("ord_new2")), makes(chargeFor("ord_old1"), "refused")},
		want:     Counts{Extra: 1, Missing: 1},
		problems: wrongOrder,
	}, {
		name: "a retry gets the next answer, and must keep its key",
		recorded: []entry{
			call(1, chargeFor("pay-"+oldUUID), "429"), call(2, chargeFor("pay-"+oldUUID), paid(oldUUID)),
			inbound(0, 3, write, "200"),
		},
		steps: []step{
			begin(3), makes(chargeFor("pay-"+newUUID), "429"),
			makes(chargeFor("pay-"+strings.Replace(newUUID, "2222", "3333", 1)), "refused"),
			makes(chargeFor("pay-"+newUUID), paid(newUUID)),
		},
		want:     Counts{Answered: 2, Extra: 1},
		problems: []string{"differs in body.order"},
	}, {
		name:     "a second charge with a new key is extra",
		recorded: []entry{call(1, chargeFor(oldUUID), "200"), inbound(0, 2, write, "200")},
		steps: []step{
			begin(2), makes(chargeFor(newUUID), "200"), makes(chargeFor(strings.Replace(newUUID, "2222", "3333", 1)), "refused"),
		},
		want:     Counts{Answered: 1, Extra: 1},
		problems: []string{"matches none"},
	}, {
		name:     "a JSON-RPC id is echoed, even a short one",
		recorded: []entry{call(1, "POST node.test/ "+rpc("1"), `200 {"id":1,"result":1}`), inbound(0, 2, read, "200")},
		steps:    []step{begin(2), makes("POST node.test/ "+rpc("8"), `200 {"id":8,"result":1}`)},
		want:     Counts{Answered: 1},
	}, {
		name:      "a calibration answers a call that varies, and echoes the value",
		recorded:  []entry{call(1, `POST pay.test/ {"try":5}`, `200 {"try":5}`), inbound(0, 2, write, "200")},
		calibrate: true,
		steps:     []step{begin(2), makes(`POST pay.test/ {"try":6}`, `200 {"try":6}`), end(2)},
		want:      Counts{Answered: 1},
	}, {
		name:      "but not one with another amount",
		recorded:  []entry{call(1, charge, "200 ok"), inbound(0, 2, write, "200")},
		calibrate: true,
		steps:     []step{begin(2), makes(`POST pay.test/charges {"cents":6}`, "refused"), end(2)},
		want:      Counts{Extra: 1, Missing: 1},
		problems:  []string{"differs in body.cents", "no longer made"},
	}})
}

// A million calls must fit in memory easily.
func TestMemoryForEachCall(t *testing.T) {
	const positions = 2 * unsafe.Sizeof(int32(0)) // in Index.byKey and Book.usedPrefix
	if size := unsafe.Sizeof(recordedCall{}) + unsafe.Sizeof(callState{}) + positions; size > 96 {
		t.Errorf("a call takes %d bytes", size)
	}
}
