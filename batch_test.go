package reprise_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// listed gives the input {"n":N} for each N. With trickle set, each is answered before the next is read.
type listed struct {
	numbers []int
	taken   int
	trickle bool
	first   func() // if set, is called before the first is given
}

func (l *listed) Ready() bool { return !l.trickle }

func (l *listed) Next() ([]byte, int64, error) {
	if l.taken == len(l.numbers) {
		return nil, 0, io.EOF
	}
	if l.taken == 0 && l.first != nil {
		l.first()
	}
	l.taken++
	return fmt.Appendf(nil, `{ "n": %d }`, l.numbers[l.taken-1]), int64(l.taken), nil
}

var errInterrupted = errors.New("interrupted")

const payingN = "Call probe service with n as paid\nRespond with n\n"

// payingInto registers a service that notes each n that it is paid.
func (s *site) payingInto(paid *[]string) {
	s.Services = map[string]reprise.Service{"probe": func(_ context.Context, request []byte) ([]byte, error) {
		*paid = append(*paid, string(request))
		return []byte("1"), nil
	}}
}

// batch returns a word for each answer: its line, after "=" if it is an earlier one, or "?" if it is in doubt.
// It is interrupted once it has stopAfter answers, unless that is 0.
func (s *site) batch(body string, stopAfter int, numbers ...int) (string, error) {
	var words []string
	inputs := &listed{numbers: numbers, trickle: stopAfter > 0}
	err := must(reprise.NewEngine(audittest.Governed(body), s.Options)).RunAll(s.T.Context(), inputs, func(answers []reprise.Answer) error {
		for _, a := range answers {
			word := fmt.Sprint(a.Record.Line)
			if _, inDoubt := errors.AsType[*reprise.UnrecordedError](a.Refused); inDoubt {
				word = "?"
			} else if out := string(a.Output); a.Status != rule.Responded && !strings.Contains(out, "unavailable") ||
				a.Status == rule.Responded && !strings.Contains(out, fmt.Sprintf(`"response":%d,`, numbers[a.Number-1])) {
				s.T.Errorf("input %d gave %+v: %s", a.Number, a, out)
			}
			if a.Earlier {
				word = "=" + word
			}
			words = append(words, word)
		}
		if len(words) == stopAfter {
			return errInterrupted
		}
		return nil
	})
	return strings.Join(words, " "), err
}

func (s *site) wantBatch(want string, wantErr error, body string, stopAfter int, numbers ...int) {
	s.T.Helper()
	if got, err := s.batch(body, stopAfter, numbers...); got != want || !errors.Is(err, wantErr) {
		s.T.Fatalf("got %q (%v), want %q (%v)", got, err, want, wantErr)
	}
}

func TestAnInterruptedBatchCarriesOn(t *testing.T) {
	for _, journaled := range []bool{true, false} {
		s := newSite(t)
		marks := ledger.MarkStore(s.Journal)
		if !journaled {
			s.Journal, marks = nil, s.Log.Marks()
		}
		var paid []string
		s.payingInto(&paid)
		s.wantBatch("1 2", errInterrupted, payingN, 2, 7, 7, 8, 9, 7)
		s.wantBatch("3", nil, payingN, 0, 6) // another batch, in between
		s.wantBatch("=1 =2 4", errInterrupted, payingN, 3, 7, 7, 8, 9, 7)
		s.wantBatch("=1 =2 =4 5 6", nil, payingN, 0, 7, 7, 8, 9, 7)
		if left := must(ledger.ListMarks(t.Context(), marks, "batch-")); left != nil || !slices.Equal(paid, []string{"7", "7", "6", "8", "9", "7"}) {
			t.Errorf("paid %q, and left %q", paid, left)
		}
		s.wantBatch("7 8", nil, payingN, 0, 7, 7) // one that was finished is not remembered
	}
}

func TestALongBatchWithNoEffectsCarriesOn(t *testing.T) {
	numbers := make([]int, 30_000)
	for i := range numbers {
		numbers[i] = i
	}
	for _, journaled := range []bool{true, false} {
		s := newSite(t)
		s.Packed = true
		if !journaled {
			s.Journal = nil
		}
		engine := must(reprise.NewEngine(audittest.Governed("Respond with n\n"), s.Options))
		err := engine.RunAll(t.Context(), &listed{numbers: numbers}, func([]reprise.Answer) error { return errInterrupted })
		before := int(must(s.Log.Head(t.Context())).Line)
		if !errors.Is(err, errInterrupted) || before == 0 || before == len(numbers) {
			t.Fatalf("%d were recorded: %v", before, err)
		}
		// A row was corrected meanwhile, and only that one runs again.
		edited := slices.Clone(numbers)
		edited[100] = -1
		words := must(s.batch("Respond with n\n", 0, edited...))
		if earlier := strings.Count(words, "="); earlier != before-1 || s.verify().Records != int64(len(numbers)+1) {
			t.Errorf("of %d recorded, %d were carried over; the log has %d", before, earlier, s.verify().Records)
		}
	}
}

func TestAWritingBatchKnowsItsInputsWhereverTheyStand(t *testing.T) {
	for _, c := range []struct {
		again      []int
		want, last string // last is what the first try's inputs then give
	}{
		{[]int{1, 3, 4}, "=1 =3 4", "5 6 7 8"},
		{[]int{9, 1, 2, 3, 4}, "4 =1 =2 =3 5", "6 7 8 9"},
		{[]int{4, 3, 3, 2, 1}, "4 =3 5 =2 =1", "6 7 8 9"},
		{[]int{1}, "=1", "=1 =2 =3 4"}, // it stops short, and so finishes nothing
		{[]int{3}, "=3", "=1 =2 =3 4"},
		{[]int{1, 2, 5}, "=1 =2 4", "5 6 7 8"},
		{[]int{2, 4}, "=2 4", "=1 =2 =3 =4"},
	} {
		for _, journaled := range []bool{true, false} {
			s := newSite(t)
			if !journaled {
				s.Journal = nil
			}
			s.payingInto(new([]string))
			s.wantBatch("1 2 3", errInterrupted, payingN, 3, 1, 2, 3, 4)
			s.wantBatch(c.want, nil, payingN, 0, c.again...)
			s.wantBatch(c.last, nil, payingN, 0, 1, 2, 3, 4)
		}
	}
}

func TestAnAttemptIsNotForgottenBeforeTheOneThatItCarriedOn(t *testing.T) {
	s := newSite(t)
	s.payingInto(new([]string))
	s.wantBatch("1 2", errInterrupted, payingN, 2, 1, 2, 3, 4)
	s.wantBatch("=1 =2 3", errInterrupted, payingN, 3, 1, 2, 3, 4)
	s.wantBatch("=3", nil, payingN, 0, 3)
	s.wantBatch("=1 =2 =3 4", nil, payingN, 0, 1, 2, 3, 4)
}

func TestARestartForgetsEveryAttemptAtTheOldBatch(t *testing.T) {
	s := newSite(t)
	s.payingInto(new([]string))
	s.wantBatch("1", errInterrupted, payingN, 1, 1, 2, 3)
	s.wantBatch("=1 2", errInterrupted, payingN, 2, 1, 2, 3)
	s.Restart = true
	s.wantBatch("3", errInterrupted, payingN, 1, 1, 2, 3)
	s.Restart = false
	s.wantBatch("=3 4 5", nil, payingN, 0, 1, 2, 3)
}

// ageBatches moves the unfinished batches into the past.
func (s *site) ageBatches(by time.Duration) {
	ctx, then := s.T.Context(), time.Now().Add(-by).UTC().Format(time.RFC3339)
	for _, name := range must(ledger.ListMarks(ctx, s.Journal, "batch-")) {
		text := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`).ReplaceAll(must(s.Journal.ReadMark(ctx, name)), []byte(then))
		must(0, s.Journal.SetMark(ctx, name, text))
	}
}

func TestAWritingBatchAsksWhenItMayBeAnother(t *testing.T) {
	for name, change := range map[string]func(*site) (body string){
		"another version": func(*site) string { return payingN + "# mended\n" },
		"other labels":    func(s *site) string { s.Labels = map[string]string{"month": "12"}; return payingN },
		"a day later":     func(s *site) string { s.ageBatches(24 * time.Hour); return payingN },
	} {
		t.Run(name, func(t *testing.T) {
			for _, isNew := range []bool{false, true} {
				s := newSite(t)
				s.payingInto(new([]string))
				s.wantBatch("1 2", errInterrupted, payingN, 2, 1, 2, 3)
				body := change(s)
				s.wantBatch("3", reprise.ErrBatchChanged, body, 0, 9, 1, 2, 3)
				s.Restart, s.CarryOn = isNew, !isNew
				s.wantBatch(map[bool]string{false: "=3 =1 =2 4", true: "=3 4 5 6"}[isNew], nil, body, 0, 9, 1, 2, 3)
				if left := must(ledger.ListMarks(t.Context(), s.Journal, "batch-")); left != nil {
					t.Errorf("left %q", left)
				}
			}
		})
	}
}

func TestAnInterruptedBatchIsForgottenAfterAMonth(t *testing.T) {
	s := newSite(t)
	s.payingInto(new([]string))
	s.wantBatch("1", errInterrupted, payingN, 1, 1, 2)
	s.ageBatches(31 * 24 * time.Hour)
	s.wantBatch("2 3", nil, payingN, 0, 1, 2)
}

func TestAnErasedRunOfAWritingBatchIsKnownByItsPlace(t *testing.T) {
	s := newSite(t)
	var paid []string
	s.payingInto(&paid)
	s.wantBatch("1 2 3", errInterrupted, payingN, 3, 1, 2, 3, 4)
	s.erase(byLine(2), 2)
	s.wantBatch("=1", reprise.ErrBatchChanged, payingN, 0, 1, 9, 3, 4)
	s.wantBatch("=1 =3", reprise.ErrBatchChanged, payingN, 0, 1, 3, 2, 4)
	s.CarryOn = true
	s.wantBatch("=1 =2 =3", errInterrupted, payingN, 3, 1, 2, 3, 4)
	s.CarryOn = false
	s.erase(byLine(1), 1)
	s.wantBatch("", reprise.ErrBatchChanged, payingN, 0, 1, 2, 3, 4)
	if len(paid) != 3 {
		t.Errorf("paid %q", paid)
	}
	s.Restart = true
	s.wantBatch("6 7", nil, payingN, 0, 1, 2)
	s.Restart = false
	s.wantBatch("8", nil, payingN, 0, 1)
}

func TestOfTwoBatchesThatBeginTogetherOneRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// Both have begun before either has its first input.
	var begun, ended sync.WaitGroup
	var paid, refused atomic.Int64
	begun.Add(2)
	for range 2 {
		other := s.reopened("audit.jsonl")
		other.probing(func() error { paid.Add(1); return nil })
		inputs := &listed{numbers: []int{1, 2, 3}, first: func() { begun.Done(); begun.Wait() }}
		ended.Go(func() {
			err := must(reprise.NewEngine(audittest.Governed(payingN), other.Options)).RunAll(t.Context(), inputs, func([]reprise.Answer) error {
				return nil
			})
			if errors.Is(err, reprise.ErrBatchRunning) {
				refused.Add(1)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
	ended.Wait()
	if paid.Load() != 3 || refused.Load() != 1 {
		t.Errorf("%d were paid, and %d refused", paid.Load(), refused.Load())
	}
}

func TestAnInputThatWasKilledInItsWriteIsNotRunAgain(t *testing.T) {
	for killedAt, want := range map[int][]string{1: {"? 1 2", "? =1 =2", "3 =1 =2"}, 2: {"=1 ? 2", "=1 ? =2", "=1 3 =2"}} {
		s := newSite(t)
		killed, kill := context.WithCancel(t.Context())
		calls := 0
		s.probing(func() error {
			calls++
			if calls == killedAt {
				kill()
			}
			return killed.Err()
		})
		engine := must(reprise.NewEngine(audittest.Governed(payingN), s.Options))
		if err := engine.RunAll(killed, &listed{numbers: []int{1, 2, 3}}, func([]reprise.Answer) error { return nil }); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		s.probing(func() error { return nil })
		s.wantBatch(want[0], nil, payingN, 0, 1, 2, 3)
		s.wantBatch(want[1], nil, payingN, 0, 1, 2, 3)
		must(0, s.Journal.Unmark(t.Context(), s.verify().Unrecorded[0].Mark))
		s.wantBatch(want[2], nil, payingN, 0, 1, 2, 3)
	}
}

func TestABatchThatIsStillRunningIsNotRunBesideItself(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var paid []string
	s.payingInto(&paid)
	err := must(reprise.NewEngine(audittest.Governed(payingN), s.Options)).RunAll(t.Context(), &listed{numbers: []int{1, 2}}, func(answers []reprise.Answer) error {
		if answers[0].Number == 1 {
			other := s.reopened("audit.jsonl")
			other.wantBatch("", reprise.ErrBatchRunning, payingN, 0, 1, 2)
			other.wantBatch("2", reprise.ErrBatchRunning, payingN, 0, 9, 1, 2)
			// While its output is blocked it holds nothing that an erasure needs.
			s.reopened("audit.jsonl").erase(byLine(1), 1)
		}
		return nil
	})
	if err != nil || len(paid) != 3 {
		t.Errorf("paid %q: %v", paid, err)
	}
}

func TestLargeOutputsAreEmittedAFewAtATime(t *testing.T) {
	s := newSite(t)
	s.Packed = true
	const large = "s equals \"x\"\nWhile length of s < n:\n  s equals s plus s\nRespond with s\n"
	numbers := append(slices.Repeat([]int{1 << 19}, 40), 1<<23, 1, 1<<23)
	var emitted int
	err := must(reprise.NewEngine(audittest.Governed(large), s.Options)).RunAll(t.Context(), &listed{numbers: numbers}, func(answers []reprise.Answer) error {
		held := 0
		for _, a := range answers {
			want := fmt.Sprintf(`{"responded":true,"response":"%s","success":true}`, strings.Repeat("x", numbers[emitted]))
			emitted++
			if held > 4<<20 || string(a.Output) != want || a.Record.Line != int64(emitted) {
				return fmt.Errorf("answer %d, at line %d, has %d bytes and follows %d", emitted, a.Record.Line, len(a.Output), held)
			}
			held += len(a.Output)
		}
		return nil
	})
	if err != nil || emitted != len(numbers) {
		t.Fatal(emitted, err)
	}
	s.wantReplays(int64(emitted))
}
