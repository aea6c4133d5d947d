package junit

import (
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// everyOutcome returns a report that has text wherever recorded text can appear.
func everyOutcome(text string) *replay.Report {
	r := &replay.Report{Verdict: replay.VerdictFailed, Recording: replay.Subject{Name: text}, Seconds: 1e-7}
	r.Routes = []replay.RouteStats{{Method: "GET", Route: text, Counts: outcome.Counts{Passed: 2}}}
	for _, o := range []outcome.Outcome{outcome.Failed, outcome.Inconclusive, outcome.Unsupported, outcome.Skipped} {
		r.Groups = append(r.Groups, replay.Group{Cause: replay.Cause{Outcome: o, Route: text, Reason: text}, Count: 1})
	}
	return r
}

func TestLayout(t *testing.T) {
	data, err := Replay(everyOutcome("<\x00"))
	got := regexp.MustCompile(`timestamp="\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"`).ReplaceAllString(string(data), "TIMESTAMP")
	want := `<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="reprise replay &lt;\x00" tests="5" failures="1" errors="1" skipped="2" time="0.000" TIMESTAMP ` +
		`hostname="localhost" package="reprise" id="0">
    <properties></properties>
    <testcase classname="&lt;\x00" name="GET &lt;\x00" time="0"></testcase>
    <testcase classname="&lt;\x00" name="&lt;\x00: &lt;\x00" time="0">
      <failure message="1 failed: &lt;\x00" type="failed"></failure>
    </testcase>
    <testcase classname="&lt;\x00" name="&lt;\x00: &lt;\x00" time="0">
      <error message="1 inconclusive: &lt;\x00" type="inconclusive"></error>
    </testcase>
    <testcase classname="&lt;\x00" name="&lt;\x00: &lt;\x00" time="0">
      <skipped message="1 unsupported: &lt;\x00"></skipped>
    </testcase>
    <testcase classname="&lt;\x00" name="&lt;\x00: &lt;\x00" time="0">
      <skipped message="1 skipped: &lt;\x00"></skipped>
    </testcase>
    <system-out>GET &lt;\x00: 2 passed</system-out>
    <system-err></system-err>
  </testsuite>
</testsuites>
`
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}
