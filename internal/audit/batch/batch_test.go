package batch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
)

func TestRunAllAnswersInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		effect string
		inputs int64
	}{"pure": {"", 9500}, "with effects": {"Get the current time as now\n", 2100}} {
		t.Run(name, func(t *testing.T) {
			s := audittest.NewSite(t)
			s.Packed = true
			var number, line int64
			program := audittest.Governed(c.effect + "Require n modulo 7 > 0\nRespond with n\n")
			inputs := &audittest.Counter{Last: c.inputs, IsReady: true}
			err := s.RunAll(t.Context(), program, inputs, func(answers []reprise.Answer) error {
				if head := must(s.Log.Head(t.Context())); answers[len(answers)-1].Record.Line > head.Line {
					return errors.New("answered before it was recorded")
				}
				for _, a := range answers {
					number++
					want := fmt.Sprintf(`{"responded":true,"response":%d,"success":true}`, number)
					if number%7 == 0 {
						want = `{"error":"Requirement failed","success":false}`
					}
					refused := number%1000 == 0
					if !refused {
						line++
					}
					wrongRun := !refused && (string(a.Output) != want || a.Record.Line != line)
					if a.Number != number || (a.Refused != nil) != refused || wrongRun {
						return fmt.Errorf("input %d gave %+v", number, a)
					}
				}
				return nil
			})
			if err != nil || number != c.inputs {
				t.Fatal(number, err)
			}
			s.WantReplays(line)
		})
	}
}

func TestRunAllAnswersBeforeWaitingForTheNextInput(t *testing.T) {
	s := audittest.NewSite(t)
	answered := make(chan struct{}, 1)
	answered <- struct{}{}
	inputs := &audittest.Counter{Last: 3, Before: func(int64) { <-answered }}
	err := s.RunAll(t.Context(), audittest.Governed("Respond with n\n"), inputs, func([]reprise.Answer) error {
		answered <- struct{}{}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	s.WantReplays(3)
}

func TestRunAllRecordsWhatRanBeforeItWasStopped(t *testing.T) {
	s := audittest.NewSite(t)
	ctx, stop := context.WithCancel(t.Context())
	var calls int64
	s.OnProbe(func() error {
		calls++
		if calls == 5 {
			stop()
		}
		return nil
	})
	program := audittest.Governed("Call probe service with n as a\n")
	err := s.RunAll(ctx, program, &audittest.Counter{Last: 900, IsReady: true}, audittest.IgnoreAnswers)
	if !errors.Is(err, context.Canceled) || calls != 5 {
		t.Fatal(calls, err)
	}
	s.WantReplays(5)
}

func TestRunAllWithNoStoreRecordsEachWriteBeforeTheNext(t *testing.T) {
	s := audittest.NewSite(t)
	s.Journal = nil
	var recorded []int64
	s.OnProbe(func() error {
		recorded = append(recorded, must(s.Log.Head(t.Context())).Line)
		return nil
	})
	program := audittest.Governed("Call probe service with n as a\n")
	err := s.RunAll(t.Context(), program, &audittest.Counter{Last: 4, IsReady: true}, audittest.IgnoreAnswers)
	if err != nil || !slices.Equal(recorded, []int64{0, 1, 2, 3}) {
		t.Error(recorded, err)
	}
}

func TestLargeOutputsAreEmittedAFewAtATime(t *testing.T) {
	s := audittest.NewSite(t)
	s.Packed = true
	const large = "s equals \"x\"\nWhile length of s < n:\n  s equals s plus s\nRespond with s\n"
	numbers := append(slices.Repeat([]int{1 << 19}, 40), 1<<23, 1, 1<<23)
	var emitted int
	inputs := &listed{numbers: numbers}
	err := s.RunAll(t.Context(), audittest.Governed(large), inputs, func(answers []reprise.Answer) error {
		held := 0
		for _, a := range answers {
			want := `{"responded":true,"response":"` + strings.Repeat("x", numbers[emitted]) + `","success":true}`
			emitted++
			if held > 4<<20 || string(a.Output) != want || a.Record.Line != int64(emitted) {
				return fmt.Errorf("answer %d, at line %d, has %d bytes and follows %d",
					emitted, a.Record.Line, len(a.Output), held)
			}
			held += len(a.Output)
		}
		return nil
	})
	if err != nil || emitted != len(numbers) {
		t.Fatal(emitted, err)
	}
	s.WantReplays(int64(emitted))
}
