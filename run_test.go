package reprise_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

func TestRecordHoldsTheHashesThatTheFormatSays(t *testing.T) {
	s := newSite(t)
	s.Labels, s.Unsalted = map[string]string{"order": `A"7`}, true
	program := audittest.Governed("Respond with n\n")
	s.Run(program, `{ "z": {"__type": "decimal", "value": "8.40"}, "n": 9007199254740993 }`)
	s.Run(audittest.Governed("Fail with \"no\"\n"), "{}")
	first, _ := s.Record(1)
	second, _ := s.Record(2)
	sum := func(text string) ledger.Digest { return ledger.Sum([]byte(text)) }
	if first.Input != sum(`{"n":9007199254740993,"z":8.4}`) || first.Output != sum(`{"responded":true,"response":9007199254740993,"success":true}`) ||
		first.Artifact != ledger.Sum(program.Artifact()) || first.Labels["order"] != `A"7` || !first.Success || first.Runtime != "native" ||
		second.Output != sum(`{"error":"no","success":false}`) || second.Success {
		t.Errorf("got %+v\nand %+v", first, second)
	}
}

// probing registers the service "probe".
func (s *site) probing(f func() error) {
	s.Services = map[string]reprise.Service{"Probe": func(context.Context, []byte) ([]byte, error) { return []byte("1"), f() }}
}

func TestARunThatWroteNeverVanishes(t *testing.T) {
	s := newSite(t)
	program := audittest.Governed("Get the current time as now\nTry:\n  Call probe service with 1 as a\nRespond with a\n")
	s.probing(func() error {
		if got := s.verify().Unrecorded; len(got) != 1 {
			t.Errorf("the write began with %d markers", len(got))
		}
		return nil
	})
	s.Run(program, "{}")
	if got := s.verify().Unrecorded; got != nil {
		t.Fatalf("a recorded run left %+v", got)
	}

	ctx, stop := context.WithCancel(t.Context())
	s.probing(func() error { stop(); return ctx.Err() })
	s.Labels = map[string]string{"order": "7"}
	if _, err := reprise.Run(ctx, program, []byte("{}"), s.Options); !errors.Is(err, context.Canceled) {
		t.Fatalf("Try swallowed the interruption: %v", err)
	}
	if found := s.verify(); found.Records != 1 || len(found.Unrecorded) != 1 ||
		found.Unrecorded[0].Effect != "service.call" || found.Unrecorded[0].Labels["order"] != "7" {
		t.Errorf("got %+v", found)
	}
}

func TestNoWriteWithoutAMarker(t *testing.T) {
	s := newSite(t)
	s.probing(func() error { t.Error("the effect happened"); return nil })
	defer durable.Intercept(s.Path("journal"), func(durable.Step, func() error) error { return errors.New("disk full") })()
	_, err := reprise.Run(t.Context(), audittest.Governed("Try:\n  Call probe service with 1 as a\nCall probe service with 2 as a\n"), []byte("{}"), s.Options)
	if _, ok := errors.AsType[*reprise.StorageError](err); !ok {
		t.Errorf("got %v", err)
	}
}

const twoCheckpoints = `Append "a" to file "out.txt"
Checkpoint "first" asking for x
Append "b" to file "out.txt"
Call probe service with x as p
Checkpoint "second" asking for y
Append "c" to file "out.txt"
Respond with list of n, x, y
`

func TestResumeRepeatsNoEffect(t *testing.T) {
	s := newSite(t)
	s.Salted = true
	s.probing(func() error { return nil })
	if refused := s.Run(audittest.Governed(twoCheckpoints), `{"n": 0, "x": 1}`); refused.Status != rule.Failed {
		t.Fatalf("the input answered its own checkpoint: %s", refused.Output)
	}
	paused := s.Run(audittest.Governed(twoCheckpoints), `{"n": 0}`)
	later := reprise.Options{Log: s.Log, Journal: s.Journal, Services: s.Services}

	var wins atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if _, err := reprise.Resume(t.Context(), paused.Record.Line, []byte(`{"x": 1}`), later); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, reprise.ErrResumed) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	done := must(reprise.Resume(t.Context(), 3, []byte(`{"y": "z"}`), later))
	third, _ := s.Record(3)
	fourth, _ := s.Record(4)
	if out := string(must(os.ReadFile(s.Path("out.txt")))); wins.Load() != 1 || out != "abc" || string(done.Response) != `[0,1,"z"]` ||
		third.Resumes != paused.Record.Hash || fourth.Resumes != third.Hash || !fourth.Salted || s.verify().Unrecorded != nil {
		t.Fatalf("%d resumed, wrote %q, gave %s, %+v", wins.Load(), out, done.Output, fourth)
	}
	s.wantReplays(4)

	// The last journal stands alone.
	second, _ := s.Record(2)
	if err := s.Journal.Remove(t.Context(), audittest.Choosing(second.Journal, third.Journal)); err != nil {
		t.Fatal(err)
	}
	if v := must(reprise.NewArchive(s.Journal.NewReader()).Replay(t.Context(), fourth)); v.Outcome != reprise.Passed {
		t.Errorf("got %+v", v)
	}
}

func TestResumeIsNotSpentOnAMissingCredential(t *testing.T) {
	s := newSite(t)
	t.Setenv("TEST_KEY", "0123456789")
	s.Credentials = []reprise.Credential{{Env: "TEST_KEY", Header: "X-Key", Scope: "http://127.0.0.1/"}}
	s.Run(audittest.Governed("Checkpoint \"go on?\"\n"), "{}")
	_, unbound := reprise.Resume(t.Context(), 1, []byte("{}"), reprise.Options{Log: s.Log, Journal: s.Journal})
	t.Setenv("TEST_KEY", "")
	_, unset := reprise.Resume(t.Context(), 1, []byte("{}"), s.Options)
	t.Setenv("TEST_KEY", "0123456789")
	if _, err := reprise.Resume(t.Context(), 1, []byte("{}"), s.Options); err != nil || !errors.Is(unbound, reprise.ErrNoCredential) || !errors.Is(unset, reprise.ErrNoCredential) {
		t.Error(unbound, unset, err)
	}
}

func TestAClaimWithNoRecordIsReportedAndNeverRetried(t *testing.T) {
	s := newSite(t)
	s.Run(audittest.Governed(twoCheckpoints), `{"n": 0}`)
	ctx, stop := context.WithCancel(t.Context())
	s.probing(func() error { stop(); return ctx.Err() })
	if _, err := reprise.Resume(ctx, 1, []byte(`{"x": 1}`), s.Options); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	_, err := reprise.Resume(t.Context(), 1, []byte(`{"x": 1}`), s.Options)
	if out := string(must(os.ReadFile(s.Path("out.txt")))); !errors.Is(err, reprise.ErrResumed) || out != "ab" || s.verify().Unrecorded[0].Resumes != 1 {
		t.Errorf("wrote %q: %v, %+v", out, err, s.verify().Unrecorded)
	}
}

// counting gives the inputs {"n":1}, {"n":2} and so on; every thousandth is not JSON.
type counting struct {
	n, last int64
	ready   bool
	before  func(n int64)
}

func (c *counting) Ready() bool { return c.ready }

func (c *counting) Next() ([]byte, int64, error) {
	if c.n == c.last {
		return nil, 0, io.EOF
	}
	c.n++
	if c.before != nil {
		c.before(c.n)
	}
	if c.n%1000 == 0 {
		return []byte("{"), c.n, nil
	}
	return fmt.Appendf(nil, `{"n":%d}`, c.n), c.n, nil
}

func TestRunAllAnswersInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		effect string
		inputs int64
	}{"pure": {"", 9500}, "with effects": {"Get the current time as now\n", 2100}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.Packed = true
			var number, line int64
			err := must(reprise.NewEngine(audittest.Governed(c.effect+"Require n modulo 7 > 0\nRespond with n\n"), s.Options)).
				RunAll(t.Context(), &counting{last: c.inputs, ready: true}, func(answers []reprise.Answer) error {
					if head := must(s.Log.Head(t.Context())); answers[len(answers)-1].Record.Line > head.Line {
						return errors.New("answered before it was recorded")
					}
					for _, a := range answers {
						number++
						want := fmt.Sprintf(`{"responded":true,"response":%d,"success":true}`, number)
						if number%7 == 0 {
							want = `{"error":"Requirement failed","success":false}`
						}
						if number%1000 != 0 {
							line++
						}
						if a.Number != number || (a.Refused != nil) != (number%1000 == 0) || a.Refused == nil && (string(a.Output) != want || a.Record.Line != line) {
							return fmt.Errorf("input %d gave %+v", number, a)
						}
					}
					return nil
				})
			if err != nil || number != c.inputs {
				t.Fatal(number, err)
			}
			s.wantReplays(line)
		})
	}
}

func TestRunAllAnswersAWriterThatWaits(t *testing.T) {
	s := newSite(t)
	answered := make(chan struct{}, 1)
	answered <- struct{}{}
	err := must(reprise.NewEngine(audittest.Governed("Respond with n\n"), s.Options)).RunAll(t.Context(),
		&counting{last: 3, before: func(int64) { <-answered }},
		func([]reprise.Answer) error { answered <- struct{}{}; return nil })
	if err != nil {
		t.Fatal(err)
	}
	s.wantReplays(3)
}

func TestRunAllRecordsWhatRanBeforeItWasStopped(t *testing.T) {
	s := newSite(t)
	ctx, stop := context.WithCancel(t.Context())
	var calls int64
	s.probing(func() error {
		calls++
		if calls == 5 {
			stop()
		}
		return nil
	})
	err := must(reprise.NewEngine(audittest.Governed("Call probe service with n as a\n"), s.Options)).
		RunAll(ctx, &counting{last: 900, ready: true}, func([]reprise.Answer) error { return nil })
	if !errors.Is(err, context.Canceled) || calls != 5 {
		t.Fatal(calls, err)
	}
	s.wantReplays(5)
}

func TestFunctions(t *testing.T) {
	s := newSite(t)
	function := func(version string, key string, markup int) *reprise.Func[int, int] {
		return &reprise.Func[int, int]{ID: "f", Version: version, Do: func(ctx context.Context, deck tape.Deck, n int) (int, error) {
			rate, _ := tape.Func(deck, "rates", "get", func(context.Context, string) (int, error) { return 12, nil })(ctx, key)
			if n < 0 {
				return 0, io.ErrUnexpectedEOF
			}
			return rate/n + markup, nil
		}}
	}
	f := function("1", "eur", 0)
	out, _, err := f.Run(t.Context(), 4, s.Options)
	_, failed, failure := f.Run(t.Context(), -1, s.Options)
	_, _, panicked := f.Run(t.Context(), 0, s.Options)
	record, stored := s.Record(1)
	if out != 3 || err != nil || failed.Line != 2 || !errors.Is(failure, io.ErrUnexpectedEOF) || !strings.HasPrefix(panicked.Error(), "panic:") ||
		record.Runtime != "go" || string(stored.Member("instruction_count")) != "null" ||
		record.Artifact != ledger.Sum(must(os.ReadFile(must(os.Executable())))) || s.verify().Journals != 3 || s.verify().Unrecorded != nil {
		t.Fatal(out, err, failed, failure, panicked, string(stored.Raw))
	}
	for name, c := range map[string]struct {
		f    reprise.Function
		want outcome.Counts
	}{
		"the same":                     {f, outcome.Counts{Passed: 3}},
		"another version":              {function("2", "eur", 0), outcome.Counts{Unsupported: 3}},
		"another result":               {function("1", "eur", 1), outcome.Counts{Passed: 2, Failed: 1}},
		"a miss that the code ignores": {function("1", "usd", 0), outcome.Counts{Failed: 3}},
	} {
		if got, _ := s.replay(c.f); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestRunAllWithNoJournalRecordsEachWriteBeforeTheNext(t *testing.T) {
	s := newSite(t)
	s.Journal = nil
	var recorded []int64
	s.probing(func() error { recorded = append(recorded, must(s.Log.Head(t.Context())).Line); return nil })
	err := must(reprise.NewEngine(audittest.Governed("Call probe service with n as a\n"), s.Options)).
		RunAll(t.Context(), &counting{last: 4, ready: true}, func([]reprise.Answer) error { return nil })
	if err != nil || !slices.Equal(recorded, []int64{0, 1, 2, 3}) {
		t.Error(recorded, err)
	}
}

func TestAResumedRunKeepsItsProtectedPaths(t *testing.T) {
	s := newSite(t)
	s.Protected = []string{s.Path("our registry.jsonl")}
	s.Run(audittest.Governed("Checkpoint \"one\"\nCheckpoint \"two\"\nAppend \"x\" to file \"our registry.jsonl\"\n"), "{}")
	s.Protected = nil
	must(reprise.Resume(t.Context(), 1, []byte("{}"), s.Options))
	result := must(reprise.Resume(t.Context(), 2, []byte("{}"), s.Options))
	if _, err := os.Stat(s.Path("our registry.jsonl")); err == nil || result.Status != rule.Failed {
		t.Errorf("it wrote there: %s", result.Output)
	}
	s.wantReplays(3)
}

// On macOS another case names the same file.
func TestAPathIsProtectedInAnyCase(t *testing.T) {
	s := newSite(t)
	s.Protected = []string{s.Path("registry.jsonl")}
	s.Run(audittest.Governed("Append \"x\" to file \"REGISTRY.jsonl\"\nAppend \"x\" to file \"after\"\n"), "{}")
	s.Run(audittest.Governed("Append \"x\" to file \"other\"\n"), "{}")
	for name, written := range map[string]bool{"REGISTRY.jsonl": false, "after": false, "other": true} {
		if _, err := os.Stat(s.Path(name)); (err == nil) != written {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Whoever has one record, as a receipt gives it, knows the next one's link and can guess the rest but for this.
func TestTheSameRunAfterTheSameRecordHasAnotherHash(t *testing.T) {
	hashes := map[ledger.Digest]bool{}
	for _, salted := range []bool{false, false, true, true} {
		s := newSite(t)
		log := must(ledger.OpenFile(t.Context(), s.Path("timeless.jsonl"), ledger.Options{Write: true, Now: func() time.Time { return time.Unix(1, 0) }}))
		defer log.Close()
		s.Log, s.Unsalted = log, !salted
		hashes[s.Run(audittest.Governed("Respond with n\n"), `{"n":1}`).Record.Hash] = true
	}
	if len(hashes) != 4 {
		t.Errorf("4 records have %d hashes", len(hashes))
	}
}
