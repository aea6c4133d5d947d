package replay

import (
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

func TestCallsAreAwaitedAsLongAsTheRecordingWatched(t *testing.T) {
	t.Parallel()
	op := at(0, 1, in("GET /a", "200"))
	recordings := recordAsTimed(t, catalog.Ending{Ended: op.Start.Add(3 * time.Second)}, op)
	opts := isolated(t, behaviour{"later /a": {"sh sleep 0.5", "quietly POST http://pay.test/charges"}})
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Passed: 1, Failed: 1})

	opts.OnlyQuietPeriod = true
	wantText(t, strings.Join(replay(t, recordings, opts).Warnings, "\n"), "the recording watched for 3s")
}

func TestAnEarlierResponseIsWatchedToo(t *testing.T) {
	t.Parallel()
	first, last := at(0, 1, in("GET /a", "200")), at(3000, 3001, in("GET /b", "200"))
	recordings := recordAsTimed(t, catalog.Ending{Ended: last.Start.Add(last.Duration)}, first, last)
	opts := isolated(t, behaviour{"later /a": {"sh sleep 0.5", "quietly POST http://pay.test/charges"}})
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Passed: 2, Failed: 1})
}

func TestACalibrationLearnsNothingFromACallAfterASkippedWrite(t *testing.T) {
	t.Parallel()
	const call = "POST http://mail.test/send\nContent-Type: application/json\n\n"
	read := []*recording.Operation{out(call+`{"plan":"gold"}`, "200"), in("GET /a", "200")}
	opts := isolated(t, behaviour{"/a": {"quietly " + call + `{"plan":"free"}`}})
	opts.Calibrate = true
	opts.Allowed.Write = false
	if report := replay(t, recordStarted(t, read...), opts); report.Baseline.Entries != 1 {
		t.Errorf("with no write: %+v", report.Baseline)
	}
	afterWrite := recordStarted(t, in("POST /upgrade", "200"), read[0], read[1])
	if report := replay(t, afterWrite, opts); report.Baseline.Entries != 0 || report.Verdict == VerdictPassed {
		t.Errorf("after a write: %s, %+v", report.Verdict, report.Baseline)
	}
}

func TestAnIdempotencyKeyCountsWhateverItsName(t *testing.T) {
	t.Parallel()
	const call = "POST http://pay.test/orders\nX-Request-Id: "
	recordings := recordStarted(t, out(call+"1\nPayPal-Request-Id: order-7", "200"), in("POST /a", "200"))
	for headers, want := range map[string]Verdict{"2\nPayPal-Request-Id: order-7": VerdictPassed, "2": VerdictFailed} {
		report := replay(t, recordings, isolated(t, behaviour{"/a": {"quietly " + call + headers}}))
		if report.Verdict != want {
			t.Errorf("%q: %s\n%s", headers, report.Verdict, problems(report))
		}
	}
}
