package compare_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/value"
)

func TestATimeToLiveMayDifferByWhenTheClockWasRead(t *testing.T) {
	const seconds, millis = `{"args":{"ttl_seconds":"%d"}}`, `{"commands":[{"args":{"ttl_ms":"%d"}}]}`
	for _, c := range []struct {
		form     string
		was, now int
		equal    bool
	}{
		{seconds, 86400, 86399, true},
		{seconds, 59, 60, true},
		{seconds, 86400, 86398, false},
		{seconds, 86400, 3600, false},
		{seconds, 10, 9, false},
		{seconds, 1, 0, false},
		{millis, 30000, 29950, true},
		{millis, 30000, 29900, false},
		{millis, 100, 90, false},
		{`{"args":{"value":{"cookie":{"originalMaxAge":%d}}}}`, 28799987, 28800000, true},
		{`{"args":{"amount":"%d"}}`, 86400, 86399, false},
		{`{"args":{"value":{"ttl_seconds":"%d"}}}`, 86400, 86399, false},
	} {
		m := compare.NewMatcher(compare.Options{Values: fresh.NewTable()})
		call := func(n int) value.Value { return must(value.ParseString(fmt.Sprintf(c.form, n))) }
		m.Call(compare.Message{Statement: true, Window: window(recordedAt, time.Hour)}, call(c.was), call(c.now))
		if equal := m.Distance() == 0; equal != c.equal {
			t.Errorf("%s and %s: equal is %t", call(c.was), call(c.now), equal)
		}
	}
}

// Statements that differ only in these are weighed together, so that chance does not give a request another's session.
func TestTimelessLeavesOutTimesToLive(t *testing.T) {
	identity := func(seconds, millis, visits string) string {
		return `{"args":{"ttl_seconds":"` + seconds + `","value":{"cookie":{"originalMaxAge":` + millis + `},"visits":` +
			visits + `}}}`
	}
	usual := compare.Timeless(identity("28800", "28800000", "1"))
	if short := compare.Timeless(identity("28799", "28799999", "1")); short != usual {
		t.Errorf("%s is not %s", short, usual)
	}
	if other := compare.Timeless(identity("28800", "28800000", "2")); other == usual {
		t.Errorf("another value is lost from %s", other)
	}
}
