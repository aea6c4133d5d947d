package batch_test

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

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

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

// payingInto registers a service that appends each n that it is paid to *paid.
func payingInto(s *audittest.Site, paid *[]string) {
	s.Services = map[string]reprise.Service{"probe": func(_ context.Context, request []byte) ([]byte, error) {
		*paid = append(*paid, string(request))
		return []byte("1"), nil
	}}
}

// batch runs a batch, and returns a word for each answer: the line of its record, after "=" if it is an earlier
// answer, or "?" if it was refused as unrecorded. It is interrupted after stopAfter answers, unless that is 0.
func batch(s *audittest.Site, body string, stopAfter int, numbers ...int) (string, error) {
	var words []string
	inputs := &listed{numbers: numbers, trickle: stopAfter > 0}
	err := s.RunAll(s.T.Context(), audittest.Governed(body), inputs, func(answers []reprise.Answer) error {
		for _, a := range answers {
			word := fmt.Sprint(a.Record.Line)
			want := "unavailable"
			if a.Status == rule.Responded {
				want = fmt.Sprintf(`"response":%d,`, numbers[a.Number-1])
			}
			if _, unrecorded := errors.AsType[*reprise.UnrecordedError](a.Refused); unrecorded {
				word = "?"
			} else if !strings.Contains(string(a.Output), want) {
				s.T.Errorf("input %d gave %+v: %s", a.Number, a, a.Output)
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

func wantBatch(s *audittest.Site, want string, wantErr error, body string, stopAfter int, numbers ...int) {
	s.T.Helper()
	if got, err := batch(s, body, stopAfter, numbers...); got != want || !errors.Is(err, wantErr) {
		s.T.Fatalf("got %q (%v), want %q (%v)", got, err, want, wantErr)
	}
}

func TestAnInterruptedBatchContinues(t *testing.T) {
	for _, journaled := range []bool{true, false} {
		s := audittest.NewSite(t)
		marks := ledger.MarkStore(s.Journal)
		if !journaled {
			s.Journal = nil
			marks = s.Log.Marks()
		}
		var paid []string
		payingInto(s, &paid)
		wantBatch(s, "1 2", errInterrupted, payingN, 2, 7, 7, 8, 9, 7)
		wantBatch(s, "3", nil, payingN, 0, 6) // another batch, in between
		wantBatch(s, "=1 =2 4", errInterrupted, payingN, 3, 7, 7, 8, 9, 7)
		wantBatch(s, "=1 =2 =4 5 6", nil, payingN, 0, 7, 7, 8, 9, 7)
		left := must(ledger.ListMarks(t.Context(), marks, "batch-"))
		if left != nil || !slices.Equal(paid, []string{"7", "7", "6", "8", "9", "7"}) {
			t.Errorf("paid %q, and left %q", paid, left)
		}
		wantBatch(s, "7 8", nil, payingN, 0, 7, 7) // one that was finished is not remembered
	}
}

func TestALongBatchWithNoEffectsContinues(t *testing.T) {
	numbers := make([]int, 30_000)
	for i := range numbers {
		numbers[i] = i
	}
	for _, journaled := range []bool{true, false} {
		s := audittest.NewSite(t)
		s.Packed = true
		if !journaled {
			s.Journal = nil
		}
		interrupt := func([]reprise.Answer) error { return errInterrupted }
		err := s.RunAll(t.Context(), audittest.Governed("Respond with n\n"), &listed{numbers: numbers}, interrupt)
		before := int(must(s.Log.Head(t.Context())).Line)
		if !errors.Is(err, errInterrupted) || before == 0 || before == len(numbers) {
			t.Fatalf("%d were recorded: %v", before, err)
		}
		// A row was corrected meanwhile, and only that one runs again.
		edited := slices.Clone(numbers)
		edited[100] = -1
		words := must(batch(s, "Respond with n\n", 0, edited...))
		if earlier := strings.Count(words, "="); earlier != before-1 || s.Verify().Records != int64(len(numbers)+1) {
			t.Errorf("of %d recorded, %d were carried over; the log has %d", before, earlier, s.Verify().Records)
		}
	}
}

func TestAWritingBatchRecognizesReorderedInputs(t *testing.T) {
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
			s := audittest.NewSite(t)
			if !journaled {
				s.Journal = nil
			}
			payingInto(s, new([]string))
			wantBatch(s, "1 2 3", errInterrupted, payingN, 3, 1, 2, 3, 4)
			wantBatch(s, c.want, nil, payingN, 0, c.again...)
			wantBatch(s, c.last, nil, payingN, 0, 1, 2, 3, 4)
		}
	}
}

func TestAnAttemptIsKeptAsLongAsItsPredecessor(t *testing.T) {
	s := audittest.NewSite(t)
	payingInto(s, new([]string))
	wantBatch(s, "1 2", errInterrupted, payingN, 2, 1, 2, 3, 4)
	wantBatch(s, "=1 =2 3", errInterrupted, payingN, 3, 1, 2, 3, 4)
	wantBatch(s, "=3", nil, payingN, 0, 3)
	wantBatch(s, "=1 =2 =3 4", nil, payingN, 0, 1, 2, 3, 4)
}

func TestARestartForgetsEveryAttemptAtTheOldBatch(t *testing.T) {
	s := audittest.NewSite(t)
	payingInto(s, new([]string))
	wantBatch(s, "1", errInterrupted, payingN, 1, 1, 2, 3)
	wantBatch(s, "=1 2", errInterrupted, payingN, 2, 1, 2, 3)
	s.Restart = true
	wantBatch(s, "3", errInterrupted, payingN, 1, 1, 2, 3)
	s.Restart = false
	wantBatch(s, "=3 4 5", nil, payingN, 0, 1, 2, 3)
}

// ageBatches moves the unfinished batches into the past.
func ageBatches(s *audittest.Site, by time.Duration) {
	ctx := s.T.Context()
	then := []byte(time.Now().Add(-by).UTC().Format(time.RFC3339))
	times := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)
	for _, name := range must(ledger.ListMarks(ctx, s.Journal, "batch-")) {
		text := times.ReplaceAll(must(s.Journal.ReadMark(ctx, name)), then)
		must(0, s.Journal.SetMark(ctx, name, text))
	}
}

func TestAWritingBatchStopsWhenItMayBeADifferentBatch(t *testing.T) {
	for name, change := range map[string]func(*audittest.Site) (body string){
		"another version": func(*audittest.Site) string { return payingN + "# mended\n" },
		"other labels": func(s *audittest.Site) string {
			s.Labels = map[string]string{"month": "12"}
			return payingN
		},
		"a day later": func(s *audittest.Site) string {
			ageBatches(s, 24*time.Hour)
			return payingN
		},
	} {
		t.Run(name, func(t *testing.T) {
			for isNew, want := range map[bool]string{false: "=3 =1 =2 4", true: "=3 4 5 6"} {
				s := audittest.NewSite(t)
				payingInto(s, new([]string))
				wantBatch(s, "1 2", errInterrupted, payingN, 2, 1, 2, 3)
				body := change(s)
				wantBatch(s, "3", reprise.ErrBatchChanged, body, 0, 9, 1, 2, 3)
				s.Restart = isNew
				s.CarryOn = !isNew
				wantBatch(s, want, nil, body, 0, 9, 1, 2, 3)
				if left := must(ledger.ListMarks(t.Context(), s.Journal, "batch-")); left != nil {
					t.Errorf("left %q", left)
				}
			}
		})
	}
}

func TestAnInterruptedBatchIsForgottenAfterAMonth(t *testing.T) {
	s := audittest.NewSite(t)
	payingInto(s, new([]string))
	wantBatch(s, "1", errInterrupted, payingN, 1, 1, 2)
	ageBatches(s, 31*24*time.Hour)
	wantBatch(s, "2 3", nil, payingN, 0, 1, 2)
}

func TestAnErasedRunOfAWritingBatchIsMatchedByPosition(t *testing.T) {
	s := audittest.NewSite(t)
	var paid []string
	payingInto(s, &paid)
	wantBatch(s, "1 2 3", errInterrupted, payingN, 3, 1, 2, 3, 4)
	s.Erase(audittest.ByLine(2), 2)
	wantBatch(s, "=1", reprise.ErrBatchChanged, payingN, 0, 1, 9, 3, 4)
	wantBatch(s, "=1 =3", reprise.ErrBatchChanged, payingN, 0, 1, 3, 2, 4)
	s.CarryOn = true
	wantBatch(s, "=1 =2 =3", errInterrupted, payingN, 3, 1, 2, 3, 4)
	s.CarryOn = false
	s.Erase(audittest.ByLine(1), 1)
	wantBatch(s, "", reprise.ErrBatchChanged, payingN, 0, 1, 2, 3, 4)
	if len(paid) != 3 {
		t.Errorf("paid %q", paid)
	}
	s.Restart = true
	wantBatch(s, "6 7", nil, payingN, 0, 1, 2)
	s.Restart = false
	wantBatch(s, "8", nil, payingN, 0, 1)
}

func TestOnlyOneOfTwoSimultaneousBatchesRuns(t *testing.T) {
	t.Parallel()
	s := audittest.NewSite(t)
	// Both have begun before either has its first input.
	var begun, ended sync.WaitGroup
	var paid, refused atomic.Int64
	begun.Add(2)
	for range 2 {
		other := s.Reopen("audit.jsonl")
		other.OnProbe(func() error {
			paid.Add(1)
			return nil
		})
		inputs := &listed{numbers: []int{1, 2, 3}, first: func() {
			begun.Done()
			begun.Wait()
		}}
		ended.Go(func() {
			err := other.RunAll(t.Context(), audittest.Governed(payingN), inputs, audittest.IgnoreAnswers)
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
	for killedAt, want := range map[int][]string{
		1: {"? 1 2", "? =1 =2", "3 =1 =2"},
		2: {"=1 ? 2", "=1 ? =2", "=1 3 =2"},
	} {
		s := audittest.NewSite(t)
		killBatch(s, killedAt, 1, 2, 3)
		s.OnProbe(func() error { return nil })
		wantBatch(s, want[0], nil, payingN, 0, 1, 2, 3)
		wantBatch(s, want[1], nil, payingN, 0, 1, 2, 3)
		must(0, s.Journal.Unmark(t.Context(), s.Verify().Unrecorded[0].Mark))
		wantBatch(s, want[2], nil, payingN, 0, 1, 2, 3)
	}
}

func TestARunningBatchCannotBeStartedAgain(t *testing.T) {
	t.Parallel()
	s := audittest.NewSite(t)
	var paid []string
	payingInto(s, &paid)
	inputs := &listed{numbers: []int{1, 2}}
	err := s.RunAll(t.Context(), audittest.Governed(payingN), inputs, func(answers []reprise.Answer) error {
		if answers[0].Number == 1 {
			other := s.Reopen("audit.jsonl")
			wantBatch(other, "", reprise.ErrBatchRunning, payingN, 0, 1, 2)
			wantBatch(other, "2", reprise.ErrBatchRunning, payingN, 0, 9, 1, 2)
			// While emit is blocked, the batch holds nothing that an erasure needs.
			s.Reopen("audit.jsonl").Erase(audittest.ByLine(1), 1)
		}
		return nil
	})
	if err != nil || len(paid) != 3 {
		t.Errorf("paid %q: %v", paid, err)
	}
}
