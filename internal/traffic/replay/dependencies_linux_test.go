package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

func TestCallsAreAnswered(t *testing.T) {
	t.Parallel()
	const (
		charge = "POST https://pay.test/charges\n\n"
		stock  = "GET http://stock.test:8080/left"
	)
	type ops = []*recording.Operation
	throughout := func(req string, state recording.State) *recording.Operation {
		return with(in(req, "200"), func(op *recording.Operation) {
			op.Start = time.Now().Add(-time.Hour)
			op.Duration = 2 * time.Hour
			op.State = state
		})
	}
	paid := ops{out(charge+`{"cents":5}`, "200\n\nok"), in("POST /pay", "200")}
	for _, c := range []struct {
		name, settings string
		recorded       ops
		service        behaviour
		readsOnly      bool
		want           outcome.Counts
		mentions       []string
	}{
		{
			name: "in order for each request, from start to stop",
			recorded: ops{
				out("GET https://conf.test/", "200"), pause,
				out(stock, "429\n\nbusy "), out(charge+`{"a":1,"b":2}`, "200\n\npaid "), out(stock, "200\n\n7"),
				in("POST /a", "200\n\npaid busy 7"),
				out("POST https://mail.test/", "200"), out("POST https://log.test/", "200"),
			},
			service: behaviour{
				"start":    {"call GET https://conf.test/"},
				"/a":       {"call " + charge + `{"b":2, "a":1}`, "call " + stock, "call " + stock},
				"later /a": {"call POST https://mail.test/"}, "stop": {"call POST https://log.test/"},
			},
			want: outcome.Counts{Passed: 1},
		},
		{
			name: "without a proxy",
			recorded: ops{
				out(charge+"1", "200\n\na"), out(stock, "200\n\nb"), out("GET https://127.0.0.9:8443/", "200\n\nc"),
				out("GET http://localhost:9000/", "200\n\nd"),
				in("POST /a", "200\n\nabcd"),
			},
			service: behaviour{
				"/a": {"direct " + charge + "1", "direct " + stock, "direct GET https://127.0.0.9:8443/",
					"direct GET http://localhost:9000/"},
			},
			want: outcome.Counts{Passed: 1},
		},
		{
			name: "a dependency that was down, or broke off",
			recorded: ops{
				with(out(charge+"1", "200"),
					func(op *recording.Operation) { op.State, http1.Of(op).Response = recording.Incomplete, nil }),
				with(out(charge+"2", "200\nContent-Length: 9\n\n, half"),
					func(op *recording.Operation) { op.State = recording.Incomplete }),
				in("POST /a", "200\n\nno answer, half (cut off)"),
			},
			service: behaviour{"/a": {"call " + charge + "1", "call " + charge + "2"}},
			want:    outcome.Counts{Passed: 1},
		},
		{
			name:     "charges twice",
			recorded: paid,
			service:  behaviour{"/pay": {"quietly " + charge + `{"cents":5}`, "quietly " + charge + `{"cents":5}`}},
			want:     outcome.Counts{Passed: 1, Failed: 1},
			mentions: []string{"more often", "during #2; nearest is #1 POST https://pay.test/charges"},
		},
		{
			name: "does not charge", recorded: paid, service: behaviour{},
			want:     outcome.Counts{Passed: 1, Failed: 1},
			mentions: []string{"no longer made", "#1 POST https://pay.test/charges, during #2"},
		},
		{
			name: "charges another amount", recorded: paid, service: behaviour{"/pay": {"quietly " + charge + `{"cents":6}`}},
			want: outcome.Counts{Passed: 1, Failed: 2}, mentions: []string{"the nearest differs in body.cents"},
		},
		{
			name:     "calls after the last response",
			recorded: ops{in("GET /a", "200")},
			service:  behaviour{"later /a": {"direct POST https://new.test/x?api_key=s3cret-key"}},
			want:     outcome.Counts{Passed: 1, Failed: 1}, mentions: []string{"POST https://new.test/x\n"},
		},
		{
			name:      "drops its start-up call",
			recorded:  ops{out(stock, "200"), pause, in("POST /pay", "200"), in("GET /a", "200")},
			service:   behaviour{},
			readsOnly: true,
			want:      outcome.Counts{Passed: 1, Failed: 1, Skipped: 1}, mentions: []string{"no longer made"},
		},
		{
			name: "a skipped write explains its calls, and keeps its answers",
			recorded: ops{
				out(stock, "200\n\n7"), paid[0], paid[1], out("POST https://mail.test/", "200"), pause, out(stock, "200\n\n6"),
				in("GET /left", "200\n\n6"),
			},
			service: behaviour{"/left": {"call " + stock}}, readsOnly: true, want: outcome.Counts{Passed: 1, Skipped: 1},
		},
		{
			name:     "a second charge does not pass for a skipped one",
			settings: "[[replay.routes]]\nroute = '/other'\neffect = 'publication'",
			recorded: append(ops{paid[0], in("POST /other", "200")}, paid...),
			service:  behaviour{"/pay": {"quietly " + charge + `{"cents":5}`, "quietly " + charge + `{"cents":5}`}},
			want:     outcome.Counts{Passed: 1, Failed: 1, Inconclusive: 1},
		},
		{
			name:      "nor does a new one",
			recorded:  append(ops{in("GET /a", "200")}, paid...),
			service:   behaviour{"/a": {"quietly " + charge + `{"cents":5}`}},
			readsOnly: true,
			want:      outcome.Counts{Passed: 1, Inconclusive: 1, Skipped: 1},
			mentions:  []string{"only a skipped operation made this call"},
		},
		{
			name: "an open stream does not excuse a lost charge", service: behaviour{},
			recorded: ops{out(stock, "200"), pause, paid[0], paid[1], throughout("GET /events", recording.Incomplete)},
			want:     outcome.Counts{Passed: 1, Failed: 1, Inconclusive: 1, Skipped: 1},
			mentions: []string{"1 failed call POST"},
		},
		{
			name:     "a charge that either of two writes may have made",
			service:  behaviour{},
			recorded: ops{paid[0], paid[1], throughout("PURGE /a", recording.Complete)},
			want:     outcome.Counts{Passed: 1, Inconclusive: 2}, mentions: []string{"may explain"},
		},
		{
			name:      "a token that a skipped operation had fetched",
			readsOnly: true,
			service:   behaviour{"/a": {"quietly " + charge + "1"}},
			recorded:  ops{out(charge+"1", "200\n\n"+`{"access_token":"x"}`), paid[1], in("GET /a", "200")},
			want:      outcome.Counts{Passed: 1, Skipped: 1},
		},
		{
			name:     "an answer that was not kept",
			service:  behaviour{"/pay": {"quietly " + stock}},
			recorded: ops{out(stock, asJSON+"{broken"), paid[1]},
			want:     outcome.Counts{Passed: 1, Inconclusive: 1}, mentions: []string{"does not hold the answer's body"},
		},
		{
			name: "waits for 100 Continue", recorded: ops{out(charge+"1", "200\n\nok"), in("POST /a", "200\n\nok")},
			service: behaviour{"/a": {"call POST https://pay.test/charges\nExpect: 100-continue\n\n1"}},
			want:    outcome.Counts{Passed: 1},
		},
		{
			name:     "noise, secrets and its own origin",
			settings: "ignore = 'query.t'\n[[replay.routes]]\nroute = 'pay.test/**'\nignore = 'body.at'\nunordered = 'body.l'",
			recorded: ops{
				out("POST https://pay.test/c?t=1&api_key=old-key-1\nX-Request-Id: 1\n\n"+
					`{"at":1,"l":[1,2],"back":"http://shop.test/done"}`, "200\n\nok"),
				in("POST /a", "200\n\nok"),
			},
			service: behaviour{
				"/a": {"call POST https://pay.test/c?api_key=s3cret-key&t=NOW\nX-Request-Id: 2\n\n" +
					`{"at":NOW,"l":[2,1],"back":"SELF/done"}`},
			},
			want: outcome.Counts{Passed: 1},
		},
		{
			name: "a header that is known to vary, and is named", settings: "match_headers = 'X-Request-Id'",
			recorded: ops{out(stock+"\nX-Request-Id: 1", "200"), in("GET /a", "200")},
			service:  behaviour{"/a": {"quietly " + stock + "\nX-Request-Id: 2"}},
			want:     outcome.Counts{Passed: 1, Failed: 2}, mentions: []string{"header.x-request-id"},
		},
		{
			name:     "a credential and a range that are lost",
			recorded: ops{out(stock+"\nAuthorization: Bearer old-key-1\nRange: bytes=0-9", "200"), in("GET /a", "200")},
			service:  behaviour{"/a": {"quietly " + stock}},
			want:     outcome.Counts{Passed: 1, Failed: 2}, mentions: []string{"header.authorization, header.range"},
		},
		{
			name:     "another credential",
			recorded: ops{out(stock+"\nAuthorization: Bearer old-key-1", "200"), in("GET /a", "200")},
			service:  behaviour{"/a": {"quietly " + stock + "\nAuthorization: Bearer s3cret-key\nUser-Agent: new/2"}},
			want:     outcome.Counts{Passed: 1},
		},
		{
			name:     "a vendor's own header",
			recorded: ops{out(stock+"\nX-Account: 1", "200"), in("GET /a", "200")},
			service:  behaviour{"/a": {"quietly " + stock + "\nX-Account: 2"}},
			want:     outcome.Counts{Passed: 1, Failed: 2}, mentions: []string{"header.x-account"},
		},
		{
			name: "a poller", settings: "[[replay.routes]]\nroute = 'stock.test/**'\nany_count = true",
			recorded: ops{out(stock, "200\n\n1"), out(stock+"/unasked", "200"), in("GET /a", "200\n\n11")},
			service:  behaviour{"/a": {"call " + stock, "call " + stock}},
			want:     outcome.Counts{Passed: 1},
		},
		{
			name: "an id that is sent before it is announced",
			recorded: ops{
				out(charge+`{"order":"ord_old1"}`, "200\n\n"+`{"id":"ch_00001","for":"ord_old1"}`),
				in("POST /orders", "200\n\n"+`{"id":"ord_old1","charge":{"id":"ch_00001","for":"ord_old1"}}`),
				out("PUT https://mail.test/orders/ord_old1", "200"),
			},
			service: behaviour{
				"/orders":       {`say {"id":"NEW","charge":`, "call " + charge + `{"order":"NEW"}`, "say }"},
				"later /orders": {"call PUT https://mail.test/orders/NEW"},
			},
			want: outcome.Counts{Passed: 1},
		},
		{
			name: "a retry with an id that has not changed",
			recorded: ops{
				out(charge+`{"order_id":2}`, "429\n\n1"), out(charge+`{"order_id":2}`, "200\n\n2"),
				in("POST /orders", "200\n\n"+`{"id":2,"n":12}`),
			},
			service: behaviour{
				"/orders": {`say {"id":NEXT,"n":`, "call " + charge + `{"order_id":NEXT}`,
					"call " + charge + `{"order_id":NEXT}`, "say }"},
			},
			want: outcome.Counts{Passed: 1},
		},
		{
			name: "counters that have shifted",
			recorded: ops{
				out(charge+`{"order_id":1}`, "200\n\n10"), in("POST /orders", "200\n\n"+`{"id":1,"n":10}`),
				out(charge+`{"order_id":2}`, "200\n\n20"), in("POST /orders", "200\n\n"+`{"id":2,"n":20}`),
			},
			service: behaviour{"/orders": {`say {"id":NEXT,"n":`, "call " + charge + `{"order_id":NEXT}`, "say }"}},
			want:    outcome.Counts{Passed: 2},
		},
		{
			name:     "charges for another order than it announces",
			recorded: ops{out(charge+`{"order":"ord_old1"}`, "200"), in("POST /orders", "200\n\n"+`{"id":"ord_old1"}`)},
			service:  behaviour{"/orders": {"call " + charge + `{"order":"ord_wrong1"}`, `say {"id":"NEW"}`}},
			want:     outcome.Counts{Failed: 1}, mentions: []string{"the response differs: body.id"},
		},
		{
			name:     "charges for the recorded order and announces a new one",
			recorded: ops{out(charge+`{"order":"ord_old1"}`, "200"), in("POST /orders", "200\n\n"+`{"id":"ord_old1"}`)},
			service:  behaviour{"/orders": {"call " + charge + `{"order":"ord_old1"}`, `say {"id":"NEW"}`}},
			want:     outcome.Counts{Failed: 1}, mentions: []string{"the response differs: body.id"},
		},
		{
			name: "cannot mint the dependency's id",
			recorded: ops{
				out(charge+"1", "200\n\n"+`{"id":"ch_00001"}`), in("POST /orders", "200\n\n"+`{"charge_id":"ch_00001"}`),
			},
			service: behaviour{"/orders": {"quietly " + charge + "1", `say {"charge_id":"NEW"}`}},
			want:    outcome.Counts{Failed: 1}, mentions: []string{"body.charge_id"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			opts := isolated(t, c.service)
			opts.Settings = settings(t, c.settings)
			opts.Allowed.Write = !c.readsOnly
			opts.ShowValues = true
			for key := range c.service {
				if strings.HasPrefix(key, "later") {
					opts.QuietPeriod = 2 * time.Second
				}
			}
			report := replay(t, recordStarted(t, c.recorded...), opts)
			wantCounts(t, report, c.want)
			wantText(t, problems(report), c.mentions...)
			if strings.Contains(everything(t, report), "s3cret") {
				t.Error("a credential is in the report")
			}
		})
	}
}

func TestEachKindOfClientIsAnswered(t *testing.T) {
	t.Parallel()
	for program, get := range map[string]string{
		"curl": "curl -sS %s",
		"python3": `python3 -c 'import sys, urllib.request as u; ` +
			`sys.stdout.write(u.urlopen(sys.argv[1]).read().decode())' %s`,
		"node": `node -e 'const u = process.argv[1]; fetch(u + "?1").then(r => r.text()).then(t => ` +
			`require(u.split(":")[0]).get(u, r => r.pipe(process.stdout)))' %s`,
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, program)
			// Without isolation the dependency is on loopback, alive, and must stay untouched.
			real := serve(t, always("200\n\nlive"))
			for isolate, host := range map[Isolation]string{IsolateAlways: "pay.test", IsolateNever: real.addr} {
				var ops []*recording.Operation
				var steps []string
				for _, url := range []string{"http://" + host + "/a", "https://" + host + "/b"} {
					if program == "node" {
						ops = append(ops, out("GET "+url+"?1", "200"))
					}
					ops = append(ops, out("GET "+url, "200\n\n"+url[len(url)-1:]))
					steps = append(steps, "sh "+fmt.Sprintf(get, url))
				}
				opts := command(t, behaviour{"/": steps}, isolate)
				if isolate == IsolateAlways {
					opts = isolated(t, behaviour{"/": steps})
				}
				opts.ShowValues = true
				wantCounts(t, replay(t, recordStarted(t, append(ops, in("GET /", "200\n\nab"))...), opts),
					outcome.Counts{Passed: 1})
			}
			real.wantNothing(t)
		})
	}
}

func TestACallWithNoMatchIsNeverForwarded(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	real := serve(t, always("200"))
	curl := "sh curl -s -o /dev/null -d x "
	report := replay(t, recordStarted(t, in("GET /", "200")),
		command(t, behaviour{"/": {curl + real.url(), curl + "https://" + real.addr}}, IsolateNever))
	wantCounts(t, report, outcome.Counts{Passed: 1, Failed: 2})
	if got := real.lines(); len(got) > 0 {
		t.Errorf("the server got %q", got)
	}
}

func TestACallThatCannotBeReadFails(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	report := replay(t, recordStarted(t, in("GET /", "200")), isolated(t, behaviour{"/": {
		"sh curl -s --tls-max 1.2 --ciphers AES128-SHA https://pinned.test",
		"sh curl -s -o /dev/null -X 'NOT HTTP' http://odd.test; true",
	}}))
	wantCounts(t, report, outcome.Counts{Passed: 1, Failed: 2})
	wantText(t, problems(report), "pinned.test:443: a TLS handshake failed", "not a whole HTTP/1 request")
}

func TestAConnectionThatBypassedTheRecorderIsAWarning(t *testing.T) {
	t.Parallel()
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w, err := recordings.Create(catalog.Options{Name: "r"})
	if err != nil {
		t.Fatal(err)
	}
	w.Add(in("GET /", "200"))
	if _, err := w.Finish(catalog.Ending{Bypassed: []string{"127.0.0.1:6379"}}); err != nil {
		t.Fatal(err)
	}
	report := replay(t, recordings, isolated(t, behaviour{"/": {"try cache.test:6379"}}))
	wantCounts(t, report, outcome.Counts{Passed: 1})
	wantText(t, fmt.Sprint(report.Warnings, report.Hints), "could not reach cache.test:6379", "--forward 6379=")
}

func TestASecretInACallsPathIsNamedByItsVariable(t *testing.T) {
	t.Setenv("HOOK", "T0/old-s3cret")
	recordings := record(t, recording.Header{Redaction: recording.Redaction{Env: []string{"HOOK"}}},
		out("POST https://chat.test/hooks/T0/old-s3cret\n\nhi", "200\n\nok"), in("GET /", "200\n\nok"))
	stored, err := os.ReadFile(filepath.Join(recordings.RecordingsDir(), "r", "recording.jsonl"))
	if err != nil || strings.Contains(string(stored), "s3cret") {
		t.Errorf("%v: %s", err, stored)
	}
	t.Setenv("HOOK", "T1/new-s3cret")
	opts := isolated(t, behaviour{"/": {"call POST https://chat.test/hooks/T1/new-s3cret\n\nhi"}})
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Passed: 1})

	t.Setenv("HOOK", "")
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Passed: 1})
	wantText(t, fmt.Sprint(report.Warnings), "$HOOK was redacted")
}

func TestACallThatWasNeverReadIsNotTakenAsChecked(t *testing.T) {
	t.Parallel()
	call := func(to string, state recording.State) *recording.Operation {
		return &recording.Operation{Direction: recording.Out, Destination: to, State: state, Exchange: new(http1.Exchange)}
	}
	recordings := recordStarted(t,
		call("https://pay.test", recording.Unsupported), call("http://stock.test", recording.AmbiguousLoss),
		call("http://cache.test:81", recording.Unmatched), in("POST /pay", "200"))
	opts := isolated(t, behaviour{})
	opts.Settings = settings(t, "[[replay.routes]]\nroute = 'cache.test:81/**'\nany_count = true")
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Passed: 1, Inconclusive: 2})
	if got, want := report.Dependencies.Counts, (answer.Counts{Recorded: 3, Excused: 1, Unchecked: 2}); got != want {
		t.Errorf("the calls are %+v, want %+v", got, want)
	}
}

func TestARelayStandsForItsDependency(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{
		StartedService: true, Dependencies: []recording.Dependency{{Listen: "127.0.0.1:9100", URL: "https://pay.test"}},
	},
		out("GET https://pay.test/rates", "200\n\n7"), in("GET /", "200\n\n7"))
	wantCounts(t, replay(t, recordings, isolated(t, behaviour{"/": {"direct GET http://127.0.0.1:9100/rates"}})),
		outcome.Counts{Passed: 1})
}

func TestNoiseIsLearntFromCallsToo(t *testing.T) {
	t.Parallel()
	recordings := recordStarted(t,
		out("POST https://pay.test/charges\n\n"+`{"at":1,"order":"ord_old1"}`, "200\n\n7"),
		in("POST /orders", "200\n\n"+`{"id":"ord_old1","at":1,"fee":7}`))
	opts := isolated(t, behaviour{
		"/orders": {`say {"id":"NEW","at":NOW,"fee":`,
			"call POST https://pay.test/charges\n\n" + `{"at":NOW,"order":"NEW"}`, "say }"},
	})
	opts.LearnNoise = true
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Failed: 2})
	wantText(t, proposed(report), "POST /orders: ignore body.at\nPOST pay.test/charges: ignore body.at\n")
	opts.LearnNoise = false
	opts.Settings = accepted(report)
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Passed: 1})
}

func TestEqualCallsRecordedTogetherGoToTheirOwnOperations(t *testing.T) {
	t.Parallel()
	const charge = "POST https://pay.test/\n\n" + `{"card_number":"4242"}`
	overlapping := func(id string) *recording.Operation {
		return with(in("POST /orders", "200\n\n"+`{"id":"`+id+`"}`), func(op *recording.Operation) {
			op.Start = time.Now().Add(-time.Hour)
			op.Duration = 2 * time.Hour
		})
	}
	recordings := recordStarted(t,
		out(charge, "200\n\n"+`{"id":"ch_00001"}`), out(charge, "200\n\n"+`{"id":"ch_00002"}`), overlapping("ch_00002"),
		overlapping("ch_00001"))
	report := replay(t, recordings, isolated(t, behaviour{"/orders": {"call " + charge}}))
	wantCounts(t, report, outcome.Counts{Passed: 2})
	if len(report.Bindings) != 0 || len(report.NotCompared) != 0 {
		t.Errorf("bindings: %v; not compared: %v", report.Bindings, report.NotCompared)
	}
}

func TestConcurrentOrdersEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]string{"equal calls": `{"cents":5}`, "equal but for a new id": `{"order":"NEW"}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var ops []*recording.Operation
			for i := range 40 {
				id := fmt.Sprint("ord_old", i)
				ops = append(ops,
					out("POST https://pay.test/\n\n"+strings.Replace(call, "NEW", id, 1), fmt.Sprint("200\n\n", i)),
					in("POST /orders", fmt.Sprintf("200\n\n"+`{"id":%q,"receipt":%d}`, id, i)))
			}
			opts := isolated(t, behaviour{
				"/orders": {`say {"id":"NEW","receipt":`, "call POST https://pay.test/\n\n" + call, "say }"},
			})
			opts.Concurrency = 8
			report := replay(t, recordStarted(t, ops...), opts)
			wantCounts(t, report, outcome.Counts{Passed: 40})
			if report.Dependencies.Answered != 40 {
				t.Errorf("%+v", report.Dependencies)
			}
		})
	}
}
