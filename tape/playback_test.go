package tape_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reprise/reprise/tape"
)

// tapeOf makes a tape of calls written "ability.op ARGS RESULT".
func tapeOf(calls ...string) *tape.Tape {
	var entries []tape.Entry
	for i, call := range calls {
		parts := strings.Fields(call)
		ability, op, _ := strings.Cut(parts[0], ".")
		entries = append(entries, tape.Entry{
			Seq: i + 1, Ability: ability, Op: op, Args: js(parts[1]), Result: js(parts[2]),
		})
	}
	return must(tape.New(entries))
}

// ask makes the call "ability.op ARGS".
func ask(p *tape.Playback, call string) (string, error) {
	name, args, _ := strings.Cut(call, " ")
	ability, op, _ := strings.Cut(name, ".")
	result, err := p.Frame(ability).Call(context.Background(), op, js(args))
	return result.String(), err
}

func TestPlaybackLifeCycle(t *testing.T) {
	playback := tapeOf("a.x 1 429", "a.x 1 200").Play()
	frame := playback.Wrap(tape.NewFrame("a", tape.Op{Name: "x",
		Handler: func(context.Context, tape.Value) (tape.Value, error) {
			t.Error("the live handler ran")
			return tape.Value{}, nil
		}}))
	for i, want := range []string{"429", "200"} {
		wantEqual(t, playback.Remaining(), 2-i)
		wantEqual(t, must(frame.Call(t.Context(), "x", js(`1.0`))).String(), want)
	}
	must(0, playback.Stop())
	_, err := frame.Call(t.Context(), "x", js(`1`))
	if !errors.Is(err, tape.ErrStopped) || !errors.Is(playback.Stop(), tape.ErrStopped) {
		t.Errorf("after Stop: %v, then %v", err, playback.Stop())
	}
}

func TestAMismatchIsDescribedAndFailsThePlayback(t *testing.T) {
	const recorded = `cart.add {"id":9007199254740993,"items":[{"n":1}]}`
	for call, paths := range map[string][]string{
		`shop.add null`:  {"ability"},
		`cart.drop null`: {"op"},
		`cart.add 1`:     {"args"},
		`cart.add {"id":9007199254740992,"items":[{"n":1}]}`: {"args.id"},
		`cart.add {"id":9007199254740993,"items":[{"n":"1"},2],"a.b":null}`: {
			`args["a.b"]`, "args.items[0].n", "args.items[1]",
		},
	} {
		playback := tapeOf(recorded + " true").Play()
		_, err := ask(playback, call)
		miss, ok := errors.AsType[*tape.MismatchError](err)
		if !ok || miss.Nearest.Seq != 1 || errors.Is(err, tape.ErrExhausted) {
			t.Fatalf("%s: %v", call, err)
		}
		wantEqual(t, miss.Paths, paths)
		if _, again := ask(playback, recorded); !errors.Is(again, miss) || !errors.Is(playback.Stop(), miss) {
			t.Errorf("%s: the mismatch did not stick: %v", call, again)
		}
	}
}

func TestTooManyCallsAndTooFew(t *testing.T) {
	playback := tapeOf("a.x 1 2").Play()
	must(ask(playback, "a.x 1"))
	_, _ = ask(playback, "a.x 1")
	wantError(t, playback.Stop(), "call 2 finds the tape exhausted", "entry 1, already used")
	if !errors.Is(playback.Stop(), tape.ErrExhausted) {
		t.Error("it is not ErrExhausted")
	}

	playback = tapeOf("a.x 1 2", "a.y 3 4").Play()
	must(ask(playback, "a.x 1"))
	must(0, playback.Err())
	unused, ok := errors.AsType[*tape.UnusedError](playback.Stop())
	if !ok {
		t.Fatalf("got %v", playback.Stop())
	}
	wantEqual(t, lines(unused.Entries), []string{"2 a.y 3 -> 4"})

	_, err := ask(new(tape.Tape).Play(), "a.x 1")
	wantError(t, err, "exhausted")
}

func TestStrictOrderPointsToByRequest(t *testing.T) {
	_, err := ask(tapeOf("a.x 1 0", "a.x 2 0").Play(), "a.x 2")
	wantError(t, err, "this call is entry 2", "tape.ByRequest")
}

func TestAFailureIsDetailedOnce(t *testing.T) {
	playback := tapeOf("a.x 1 0", "a.x 2 0").Play()
	_, first := ask(playback, "a.x 3")
	_, second := ask(playback, "a.x 2")
	wantEqual(t, second.Error(), "tape: call 2 comes after a failure: call 1 does not match the tape")
	miss, _ := errors.AsType[*tape.MismatchError](second)
	if !errors.Is(miss, first) {
		t.Fatalf("%v does not wrap the first failure", second)
	}
	wantEqual(t, miss.Differences(), []tape.Difference{{Path: "args", A: "1", B: "3"}})
}

func TestNearestOnALongTape(t *testing.T) {
	var calls []string
	for i := range 500 {
		calls = append(calls, fmt.Sprintf(`a.x {"id":%d,"name":"n%d","size":1} 0`, i, i))
	}
	playback := tapeOf(calls...).Play(tape.ByRequest)
	_, err := ask(playback, `a.x {"id":321,"name":"n321","size":2}`)
	wantError(t, err, "entry 322", "args.size: recorded 1, called with 2")
	must(ask(playback, `a.x {"id":400,"name":"n400","size":1}`))
	if playback.Remaining() != 499 || playback.Err() == nil {
		t.Errorf("%d remain, %v", playback.Remaining(), playback.Err())
	}
}

func TestMatchReducesArguments(t *testing.T) {
	byID := tape.NewFrame("a", tape.Op{Name: "x", Match: func(args tape.Value) (tape.Value, error) {
		id, err := tape.As[struct{ ID int }](args)
		return must(tape.Marshal(id)), err
	}})
	var calls []string
	for i := range 40 {
		calls = append(calls, fmt.Sprintf(`a.x {"ID":%d,"at":1} %d`, i, i))
	}
	playback := tapeOf(calls...).Play(tape.ByRequest)
	frame := playback.Wrap(byID)
	for i := 39; i >= 0; i-- {
		wantEqual(t, must(tape.Call[int](t.Context(), frame, "x", map[string]int{"ID": i, "at": 2})), i)
	}
	must(0, playback.Stop())

	playback = tapeOf(calls...).Play()
	_, _ = playback.Wrap(byID).Call(t.Context(), "x", js(`"text"`))
	wantError(t, playback.Err(), "cannot be matched")
}

func TestOpaqueArgumentsMatchByValueNotByRendering(t *testing.T) {
	type key struct{ hidden int }
	var entries []tape.Entry
	for i := range 40 {
		entries = append(entries, tape.Entry{
			Seq: i + 1, Ability: "a", Op: "x", Args: tape.Opaque(key{i}), Result: js(strconv.Itoa(i)),
		})
	}
	frame := must(tape.New(entries)).Play(tape.ByRequest).Frame("a")
	wantEqual(t, must(frame.Call(t.Context(), "x", tape.Opaque(key{30}))).String(), "30")
	_, err := frame.Call(t.Context(), "x", tape.Opaque(key{99}))
	wantError(t, err, "does not match")
}

func TestAResultOfAnotherTypeFailsThePlayback(t *testing.T) {
	playback := tapeOf(`a.x 1 "text"`).Play()
	_, _ = tape.Call[int](t.Context(), playback.Frame("a"), "x", 1)
	wantError(t, playback.Stop(), "the result of x")
}

func TestMessagesAreSafeToPrint(t *testing.T) {
	_, err := ask(tapeOf(`a.x {"\u001b[2J":"\u009b\u202e"} 0`).Play(), `a.x {"long":"`+strings.Repeat("é", 1e5)+`"}`)
	if text := err.Error(); strings.ContainsAny(text, "\x1b\u009b\u202e\uFFFD") || len(text) > 1000 {
		t.Errorf("%q", text)
	}
}

func TestGoroutinesEachGetTheirOwnAnswers(t *testing.T) {
	const workers, calls = 8, 100
	var counter atomic.Int64
	run := func(d tape.Deck) (answers [workers][calls]int64) {
		next := tape.Func(d, "counter", "next", func(context.Context, int) (int64, error) { return counter.Add(1), nil })
		var group sync.WaitGroup
		for w := range workers {
			group.Go(func() {
				for i := range calls {
					answers[w][i] = must(next(t.Context(), w))
				}
			})
		}
		if recorder, ok := d.(*tape.Recorder); ok {
			group.Go(func() { recorder.Tape().AuditJSON() })
		}
		group.Wait()
		return answers
	}
	recorder := tape.NewRecorder()
	want := run(recorder)
	recorded := reloaded(t, recorder.Tape())
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			playback := recorded.Play(tape.ByRequest)
			wantEqual(t, run(playback), want)
			must(0, playback.Stop())
		})
	}
	group.Wait()
}

// BenchmarkJournal measures this package's work for each effect when a rule is replayed.
func BenchmarkJournal(b *testing.B) {
	line := []byte(`{"ability":"file","args":{"path":"rates.json"},"op":"read","result":{"DE":0.19,"FR":0.2,"US":0},"seq":1}`)
	args := []byte(`{"path":"rates.json"}`)
	b.ReportAllocs()
	for b.Loop() {
		playback := must(tape.New([]tape.Entry{must(tape.ParseEntry(line))})).Play()
		must(playback.Frame("file").Call(context.Background(), "read", must(tape.JSON(args))))
		must(0, playback.Stop())
	}
}

// BenchmarkRecord measures its work for each effect when a rule runs live.
func BenchmarkRecord(b *testing.B) {
	frame, args := echo("file", "read"), []byte(`{"path":"rates.json"}`)
	var line []byte
	b.ReportAllocs()
	for b.Loop() {
		recorder := tape.NewRecorder(tape.AsStored)
		must(recorder.Wrap(frame).Call(context.Background(), "read", must(tape.JSON(args))))
		line = must(recorder.Entries()[0].AppendJSON(line[:0]))
	}
}
