package compare_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/value"
)

func TestAKeyMayNameThePeriodOfItsRequest(t *testing.T) {
	const key, late = `{"key":"rate:7:%d"}`, 50 * time.Second
	minute := recordedAt.Unix() / 60
	for _, c := range []struct {
		name, form string
		was, now   int64
		late       time.Duration
		equal      bool
	}{
		{"the next minute", key, minute, minute + 1, late, true},
		{"the minute before", key, minute - 1, minute, late, true},
		{"its start", key, minute * 60, minute*60 + 60, late, true},
		{"a minute that has not begun", key, minute, minute + 1, time.Second, false},
		{"two minutes on", key, minute, minute + 2, late, false},
		{"another length", key, minute, minute / 60, late, false},
		{"a count", key, 7, 8, late, false},
		{"an amount", `{"amount":"%d"}`, minute, minute + 1, late, false},
	} {
		m := compare.NewMatcher(compare.Options{Values: fresh.NewTable()})
		call := func(n int64) value.Value { return must(value.ParseString(fmt.Sprintf(c.form, n))) }
		m.Call(compare.Message{Statement: true, Window: window(recordedAt, c.late)}, call(c.was), call(c.now))
		if equal := m.Distance() == 0; equal != c.equal {
			t.Errorf("%s: equal is %t", c.name, equal)
		}
	}
}
