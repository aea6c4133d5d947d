package engine_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/rule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// in2030 compiles a body that is in force for the year 2030.
func in2030(body string) *rule.Program {
	const header = "Rule:\n  id: t.rule\n  version: 1.0.0\n  effective from 2030-01-01\n  effective until 2030-12-31\n"
	return must(rule.Compile("t.dvl", []byte(header+"Permissions:\n  Filesystem operations\n"+body), rule.Limits{}))
}

func clockAt(text string) func() time.Time {
	return func() time.Time { return must(time.Parse(time.RFC3339, text)) }
}

func TestARuleRunsOnlyWithinItsDates(t *testing.T) {
	program := in2030("Write \"1\" to \"paid\"\nRespond with 1\n")
	for _, c := range []struct{ now, asOf, chosenOn, lastDay, want string }{
		{now: "2029-12-31T23:59:59Z"},
		{now: "2030-01-01T00:30:00+01:00"},
		{now: "2030-01-01T00:00:00Z", want: "2030-01-01"},
		{now: "2030-12-31T23:59:59Z", want: "2030-12-31"},
		{now: "2031-01-01T00:00:00Z"},
		{now: "2031-01-01T00:00:00Z", chosenOn: "2030-12-31", want: "2030-12-31"},
		{now: "2020-01-01T00:00:00Z", asOf: "2030-06-01", want: "2030-06-01"},
		{now: "2030-06-01T00:00:00Z", asOf: "2031-01-01"},
		{now: "2030-06-01T00:00:00Z", lastDay: "2030-05-31"},
		{now: "2031-06-01T00:00:00Z", lastDay: "2031-12-31"},
	} {
		s := audittest.NewSite(t)
		s.Now = clockAt(c.now)
		s.AsOf = c.asOf
		s.ChosenOn = c.chosenOn
		s.LastDay = c.lastDay
		_, err := reprise.Run(t.Context(), program, []byte("{}"), s.Options)
		if c.want == "" {
			if _, absent := os.Stat(s.Path("paid")); !errors.Is(err, reprise.ErrNotInForce) || absent == nil {
				t.Errorf("%+v ran: %v", c, err)
			}
			continue
		}
		if r, _ := s.Record(1); r.Day() != c.want || r.AsOf != c.asOf || (r.ChosenOn == "") == (r.AsOf == "") {
			t.Errorf("%+v: recorded %+v", c, r)
		}
		s.WantReplays(1)
	}
}

func TestDerivedEnginesKeepTheirOwnDays(t *testing.T) {
	s := audittest.NewSite(t)
	s.Now = clockAt("2031-01-01T00:00:00Z")
	s.Labels = map[string]string{"a": "b"}
	engine := must(reprise.NewEngine(in2030("Respond with 1\n"), s.Options))
	must(must(engine.AsOf("2030-02-03")).Run(t.Context(), []byte("{}"), map[string]string{"c": "d"}))
	must(engine.ChosenAt(s.Now().Add(-time.Second)).Run(t.Context(), []byte("{}"), nil))
	if _, err := engine.Run(t.Context(), []byte("{}"), nil); !errors.Is(err, reprise.ErrNotInForce) {
		t.Errorf("the first engine took another's day: %v", err)
	}
	first, _ := s.Record(1)
	second, _ := s.Record(2)
	if first.AsOf != "2030-02-03" || len(first.Labels) != 2 || second.AsOf != "" || second.ChosenOn != "2030-12-31" {
		t.Errorf("recorded %+v and %+v", first, second)
	}
	if _, err := engine.AsOf("2030-2-3"); err == nil {
		t.Error("it took a malformed day")
	}
}

func TestABatchStopsWhenItsLastDayEnds(t *testing.T) {
	for _, body := range []string{"Respond with 1\n", "Append \"1\" to file \"paid\"\nRespond with 1\n"} {
		s := audittest.NewSite(t)
		now := clockAt("2030-12-30T00:00:00Z")()
		s.Now = func() time.Time {
			now = now.Add(20 * time.Hour)
			return now
		}
		answered := 0
		inputs := &audittest.InputList{Inputs: []string{"{}", "{}", "{}", "{}"}}
		err := s.RunAll(t.Context(), in2030(body), inputs, func(answers []reprise.Answer) error {
			answered += len(answers)
			return nil
		})
		if !errors.Is(err, reprise.ErrNotInForce) || answered != 2 {
			t.Fatalf("it answered %d: %v", answered, err)
		}
		first, _ := s.Record(1)
		second, _ := s.Record(2)
		if first.ChosenOn != "2030-12-30" || second.ChosenOn != "2030-12-31" {
			t.Errorf("recorded %+v and %+v", first, second)
		}
		s.WantReplays(2)
	}
}

func TestAPausedRunKeepsItsDay(t *testing.T) {
	s := audittest.NewSite(t)
	s.Now = clockAt("2030-12-31T12:00:00Z")
	s.Run(in2030("Checkpoint \"a\" asking for a\nCheckpoint \"b\" asking for b\nRespond with 1\n"), "{}")
	s.Now = clockAt("2031-03-01T12:00:00Z")
	must(reprise.Resume(t.Context(), 1, []byte(`{"a":1}`), s.Options))
	must(reprise.Resume(t.Context(), 2, []byte(`{"b":1}`), s.Options))
	if r, _ := s.Record(3); r.ChosenOn != "2030-12-31" || r.Paused {
		t.Errorf("recorded %+v", r)
	}
}
