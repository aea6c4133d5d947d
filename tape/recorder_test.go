package tape_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
)

// echo is a frame whose ops answer with their arguments.
func echo(ability string, ops ...string) *tape.Frame {
	var list []tape.Op
	for _, name := range ops {
		list = append(list, tape.Op{Name: name, Handler: func(_ context.Context, args tape.Value) (tape.Value, error) {
			return args, nil
		}})
	}
	return tape.NewFrame(ability, list...)
}

func lines(entries []tape.Entry) []string {
	var out []string
	for _, e := range entries {
		out = append(out, e.String())
	}
	return out
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRecorderLifeCycle(t *testing.T) {
	recorder := tape.NewRecorder()
	a, b := recorder.Wrap(echo("a", "x")), recorder.Wrap(echo("b", "y"))
	must(a.Call(t.Context(), "x", js(`1`)))
	early := recorder.Tape()
	must(b.Call(t.Context(), "y", js(`{"k":"v"}`)))
	_, err := b.Call(t.Context(), "z", tape.Value{})
	wantError(t, err, `no handler for op "z"`)
	recorder.Stop()
	wantEqual(t, must(a.Call(t.Context(), "x", js(`4`))).String(), "4")

	wantEqual(t, lines(early.Entries()), []string{"1 a.x 1 -> 1"})
	wantEqual(t, lines(recorder.Entries()), []string{
		"1 a.x 1 -> 1", `2 b.y {"k":"v"} -> {"k":"v"}`,
		`3 b.z null -> error: tape: ability "b" has no handler for op "z"`,
	})
}

func TestJSONIsCopiedAndOpaqueIsNot(t *testing.T) {
	type conn struct {
		Name     string
		password string
	}
	shared, opened := map[string][]int{"n": {1}}, &conn{"main", "hunter2"}
	program := func(d tape.Deck) (map[string][]int, *conn) {
		get := tape.Func(d, "store", "get", func(context.Context, []int) (map[string][]int, error) { return shared, nil })
		open := tape.Func(d, "store", "open", func(context.Context, string) (tape.Value, error) {
			return tape.Opaque(opened), nil
		})
		args := []int{7}
		got := must(get(t.Context(), args))
		args[0] = 8
		return got, must(tape.As[*conn](must(open(t.Context(), "main"))))
	}
	recorder := tape.NewRecorder()
	live, _ := program(recorder)
	live["n"][0], shared["n"][0] = 2, 3

	wantEqual(t, lines(recorder.Entries()), []string{
		`1 store.get [7] -> {"n":[1]}`, `2 store.open "main" -> <*tape_test.conn {Name:"main"}>`,
	})
	got, replayed := program(recorder.Tape().Play())
	if got["n"][0] != 1 || replayed != opened {
		t.Errorf("replayed %v and %p, want 1 and %p", got, replayed, opened)
	}
}

func TestRenderingAnyOpaqueValueEnds(t *testing.T) {
	type node struct{ Next *node }
	loop := &node{}
	loop.Next = loop
	for _, v := range []any{
		nil, loop, (*node)(nil), (*os.PathError)(nil), func() {}, make([]int, 1e6), []any{nil}, map[int]error{1: nil},
		"\xff",
	} {
		if text := tape.Opaque(v).String(); !strings.HasPrefix(text, "<") || len(text) > 200 {
			t.Errorf("%T renders as %q", v, text)
		}
	}
}

func TestTypedValuesAreExact(t *testing.T) {
	type record struct {
		ID      uint64
		Any     any
		Number  json.Number
		Wait    time.Duration
		Bytes   []byte
		Nil     []int
		Empty   []int
		Skipped int `json:"skipped,omitempty"`
		Float   float64
	}
	want := record{
		ID: math.MaxUint64, Any: json.Number("9007199254740993"), Number: "0.1", Wait: time.Second, Bytes: []byte{0xff},
		Empty: []int{}, Float: math.MaxFloat64,
	}
	wantEqual(t, must(tape.As[record](must(tape.Marshal(want)))), want)
	wantEqual(t, must(tape.As[float64](must(tape.Marshal(math.SmallestNonzeroFloat64)))), math.SmallestNonzeroFloat64)

	type unexported struct{ hidden int }
	for _, lossy := range []any{"\xff", math.NaN(), unexported{1}, make(chan int), []tape.Value{tape.Opaque(1)}} {
		if v, err := tape.Marshal(lossy); err == nil {
			t.Errorf("%#v became %v", lossy, v)
		}
	}
}

var errOutOfStock = errors.New("out of stock")

type apiError struct{ Code int }

func (e *apiError) Error() string { return fmt.Sprint("api error ", e.Code) }

type privateError struct{ code int }

func (e *privateError) Error() string { return fmt.Sprint("private error ", e.code) }

func failing(d tape.Deck, err error) error {
	call := tape.Func(d, "a", "o", func(context.Context, int) (int, error) { return 0, err },
		errOutOfStock, (*apiError)(nil), (*privateError)(nil))
	_, err = call(context.Background(), 0)
	return err
}

func TestErrorsKeepTheirSentinels(t *testing.T) {
	sentinels := []error{
		io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist, sql.ErrNoRows, context.Canceled, context.DeadlineExceeded,
		errOutOfStock,
	}
	for i, sentinel := range sentinels {
		want := make([]bool, len(sentinels))
		want[i] = true
		decktest.CheckReplay(t, want, func(d tape.Deck) (is []bool) {
			if err := failing(d, sentinel); err != sentinel { //nolint:errorlint // Callers compare io.EOF with ==.
				t.Errorf("%v came back as %#v", sentinel, err)
			}
			err := failing(d, fmt.Errorf("wrapped: %w", sentinel))
			wantEqual(t, err.Error(), "wrapped: "+sentinel.Error())
			for _, other := range sentinels {
				is = append(is, errors.Is(err, other))
			}
			return is
		})
	}
	decktest.CheckReplay(t, [2]bool{true, false}, func(d tape.Deck) [2]bool {
		_, missing := os.Open("no such file")
		return [2]bool{errors.Is(failing(d, missing), fs.ErrNotExist), errors.Is(failing(d, errors.New("EOF")), io.EOF)}
	})
}

func TestErrorsKeepTheirListedTypes(t *testing.T) {
	decktest.CheckReplay(t, []int{429, 503}, func(d tape.Deck) (codes []int) {
		for _, live := range []error{&apiError{429}, errors.Join(io.EOF, &apiError{503}), io.EOF} {
			if found, ok := errors.AsType[*apiError](failing(d, live)); ok {
				codes = append(codes, found.Code)
			}
		}
		return codes
	})

	recorder := tape.NewRecorder()
	wantError(t, failing(recorder, &privateError{7}), "private error 7")
	if found, ok := errors.AsType[*privateError](failing(reloaded(t, recorder.Tape()).Play(), nil)); ok {
		t.Errorf("an error was rebuilt without its fields: %v", found)
	}
}

func TestAsStoredHidesWhatReplayWouldNotHave(t *testing.T) {
	recorder := tape.NewRecorder(tape.AsStored)
	err := failing(recorder, &fs.PathError{Op: "open", Path: "\xff", Err: fs.ErrNotExist})
	_, typed := errors.AsType[*fs.PathError](err)
	if typed || !errors.Is(err, fs.ErrNotExist) || err.Error() != "open \uFFFD: file does not exist" {
		t.Errorf("got %#v", err)
	}
	_, err = tape.Func(recorder, "a", "o", func(context.Context, int) (int, error) { panic("boom") })(t.Context(), 0)
	wantError(t, err, "panic: boom")
}

func TestAPanicIsReplayed(t *testing.T) {
	decktest.CheckReplay(t, true, func(d tape.Deck) (panicked bool) {
		defer func() { panicked = strings.Contains(fmt.Sprint(recover()), "boom") }()
		must(tape.Func(d, "a", "o", func(context.Context, int) (int, error) { panic("boom") })(t.Context(), 0))
		return false
	})
}

func TestCallsWithinAHandlerAreNotReplayed(t *testing.T) {
	recorded := decktest.CheckReplay(t, [2]int{3, 6}, func(d tape.Deck) [2]int {
		inner := tape.Func(d, "a", "inner", func(_ context.Context, n int) (int, error) { return n + 1, nil })
		outer := tape.Func(d, "a", "outer", func(ctx context.Context, n int) (int, error) { return inner(ctx, n+1) })
		return [2]int{must(outer(t.Context(), 1)), must(inner(t.Context(), 5))}
	})
	if entries := recorded.Entries(); len(entries) != 3 || entries[1].Within != 1 || entries[2].Within != 0 {
		t.Errorf("got %+v", entries)
	}
}

func TestACallInFlightHasANumberAndNoAnswer(t *testing.T) {
	recorder := tape.NewRecorder()
	started, release, returned := make(chan struct{}), make(chan struct{}), make(chan struct{})
	slow := tape.Func(recorder, "a", "slow", func(context.Context, int) (int, error) {
		close(started)
		<-release
		return 1, nil
	})
	go func() {
		defer close(returned)
		must(slow(t.Context(), 0))
	}()
	<-started
	must(recorder.Wrap(echo("a", "fast")).Call(t.Context(), "fast", js(`2`)))
	early := reloaded(t, recorder.Tape())
	recorder.Stop()
	close(release)
	<-returned

	wantEqual(t, lines(recorder.Entries()), []string{"1 a.slow 0 -> 1", "2 a.fast 2 -> 2"})
	playback := early.Play()
	_, _ = playback.Frame("a").Call(t.Context(), "slow", js(`0`))
	if !errors.Is(playback.Err(), tape.ErrUnfinished) {
		t.Errorf("got %v", playback.Err())
	}
}
