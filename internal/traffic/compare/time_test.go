package compare_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

const day = 24 * time.Hour

var recordedAt = time.Date(2026, time.March, 10, 12, 0, 17, 0, time.UTC)

// window is that of a request of 50 ms, which is replayed so much later.
func window(at time.Time, later time.Duration) compare.Window {
	const length = 50_000
	start, liveStart := at.UnixMicro(), at.Add(later).UnixMicro()
	return compare.Window{
		RecordedStart: start, RecordedEnd: start + length, LiveStart: liveStart, LiveEnd: liveStart + length,
	}
}

func TestATimestampKeepsItsDistanceFromItsRequest(t *testing.T) {
	in := func(layout string) func(time.Time) string {
		return func(at time.Time) string { return `{"at":"due ` + at.Format(layout) + ` or so"}` }
	}
	spellings := []func(time.Time) string{
		in(time.RFC3339), in("2006-01-02T15:04:05.000Z07:00"), in(time.RFC1123), in(time.DateTime), in(time.DateOnly),
		in("Jan 2, 2006"),
		func(at time.Time) string { return in(time.RFC3339)(at.In(time.FixedZone("", -5*60*60))) },
		func(at time.Time) string { return `{"at":` + strconv.FormatInt(at.Unix(), 10) + "}" },
		func(at time.Time) string { return `{"at":` + strconv.FormatInt(at.UnixMilli(), 10) + "}" },
	}
	for _, later := range []time.Duration{0, 90 * time.Second, 365*day + 7*time.Second} {
		for _, spell := range spellings {
			for _, c := range []struct {
				was, now time.Duration
				differs  string
			}{
				{was: 0, now: 30 * time.Millisecond},
				{was: 30 * day, now: 30 * day},
				{was: 30 * day, now: 3 * day, differs: "body.at"},
				{was: 30 * day, now: 31 * day, differs: "body.at"},
				{was: 0, now: -day, differs: "body.at"},
			} {
				was, now := spell(recordedAt.Add(c.was)), spell(recordedAt.Add(later+c.now))
				r := newReplay(t, compare.Options{})
				r.msg.Window = window(recordedAt, later)
				r.run(step{was: was, now: now, differs: c.differs})
			}
		}
	}
}

func TestTimestamps(t *testing.T) {
	// A write, and ten minutes later a read. The replay is an hour later, and has no pause between them.
	write := window(recordedAt, time.Hour)
	write.Write = true
	for _, s := range []step{
		{was: "2026-03-10T12:00:17Z", now: "2026-03-10T13:00:17Z"},
		{was: "2026-04-09T12:00:17Z", now: "2026-04-09T13:00:17Z"},
		{was: "2026-03-10T12:00:17Z", now: "2026-03-10T13:00:25Z", differs: "body"},
		{was: "2020-01-01T09:30:41Z", now: "2020-01-01T10:30:41Z", differs: "body"},
		{was: "2026-03-10T12:00:17Z", now: "2026-03-10 13:00:17", differs: "body"},
		{was: "2026-03-10T13:00:17+01:00", now: "2026-03-10T15:00:17+02:00", differs: "body"},
		{was: `{"total":1773144017}`, now: `{"total":1773147617}`, differs: "body.total"},
	} {
		timeline := new(compare.Timeline)
		timeline.Add(write)
		r := newReplay(t, compare.Options{Timeline: timeline})
		r.msg.Window = window(recordedAt.Add(10*time.Minute), 50*time.Minute+time.Second)
		r.run(s)
	}
}

func TestBackgroundWorkMayStoreATimestampShortlyAfterItsWrite(t *testing.T) {
	const deferred = 5 * time.Second
	// The write is at 12:00:17, and its replay an hour later.
	for _, c := range []struct {
		deferred, readAfter time.Duration
		step
	}{
		{deferred, time.Minute, step{was: "2026-03-10T12:00:20Z", now: "2026-03-10T13:00:17Z"}},
		{deferred, time.Minute, step{was: "2026-03-10T12:00:17Z", now: "2026-03-10T13:00:21Z"}},
		{deferred, time.Minute, step{was: "2026-03-10T12:00:18.300Z", now: "2026-03-10T13:00:17.400Z"}},
		{0, time.Minute, step{was: "2026-03-10T12:00:20Z", now: "2026-03-10T13:00:17Z", differs: "body"}},
		// Too late, before the write, an expiry, another zone, taken by the write itself, and still to come.
		{deferred, time.Minute, step{was: "2026-03-10T12:00:20Z", now: "2026-03-10T13:00:23Z", differs: "body"}},
		{deferred, time.Minute, step{was: "2026-03-10T12:00:20Z", now: "2026-03-10T13:00:16Z", differs: "body"}},
		{deferred, time.Minute, step{was: "2026-03-10T12:30:17Z", now: "2026-03-10T13:30:20Z", differs: "body"}},
		{deferred, time.Minute, step{
			was: "2026-03-10T13:00:20+01:00", now: "2026-03-10T15:00:17+02:00", differs: "body",
		}},
		{deferred, time.Minute, step{was: "2026-03-10T12:00:17.020Z", now: "2026-03-10T13:00:19.020Z", differs: "body"}},
		{deferred, time.Second, step{was: "2026-03-10T12:00:19Z", now: "2026-03-10T13:00:22Z", differs: "body"}},
	} {
		write := window(recordedAt, time.Hour)
		write.Write = true
		write.Deferred = c.deferred.Microseconds()
		timeline := new(compare.Timeline)
		timeline.Add(write)
		r := newReplay(t, compare.Options{Timeline: timeline})
		r.msg.Window = window(recordedAt.Add(c.readAfter), time.Hour)
		r.run(c.step)
	}
}

func TestALateTimestampStaysNear(t *testing.T) {
	at := func(b *replay) *replay {
		b.msg.Window = window(recordedAt, 0)
		return b
	}
	const was = "2026-03-10T12:00:17Z"
	learned := at(newReplay(t, compare.Options{})).calibrate(was, "2026-03-10T12:00:22Z")
	at(newReplay(t, compare.Options{})).using(learned).run(
		step{was: was, now: "2026-03-10T12:00:29Z"},
		step{was: was, now: "2026-03-10T12:09:17Z", differs: "body"},
	)
}

func TestFilesKeepTheRealTime(t *testing.T) {
	const week = 7 * day
	for now, differs := range map[string]string{
		"2026-03-10T12:00:17Z": "",
		"2026-03-17T12:00:17Z": "",
		"2026-03-17T12:00:27Z": "body",
		"2026-03-14T12:00:17Z": "body",
	} {
		r := newReplay(t, compare.Options{})
		r.msg.Window = window(recordedAt, 0)
		r.msg.Window.Ahead = -week.Microseconds()
		r.run(step{was: "2026-03-10T12:00:17Z", now: now, differs: differs})
	}
}

func TestATimerIsJudgedByTheStart(t *testing.T) {
	start := window(recordedAt, time.Hour)
	start.RecordedEnd += (20 * time.Second).Microseconds()
	start.LiveEnd += (4 * time.Second).Microseconds()
	for _, c := range []struct {
		after time.Duration
		step
	}{
		{30 * time.Second, step{was: "2026-03-10T12:15:18Z", now: "2026-03-10T13:15:20Z"}},
		{30 * time.Second, step{was: "2026-03-10T12:15:18Z", now: "2026-03-10T13:10:20Z", differs: "body"}},
		{30 * time.Second, step{was: "2026-03-10T12:15:35Z", now: "2026-03-10T13:15:32Z", differs: "body"}},
		{time.Minute + time.Second, step{was: "2026-03-10T12:15:18Z", now: "2026-03-10T13:15:20Z", differs: "body"}},
	} {
		timeline := new(compare.Timeline)
		timeline.AddStartup(start)
		r := newReplay(t, compare.Options{Timeline: timeline})
		r.msg.Window = window(recordedAt.Add(c.after), time.Hour)
		r.run(c.step)
	}
}

func TestATimestampThatVariesIsSentBack(t *testing.T) {
	const was, now = `{"version":1773000000}`, `{"version":1773100000}`
	r := newReplay(t, compare.Options{})
	r.msg.Window = window(recordedAt, 0)
	r.calibrate(was, now)
	if got := r.values.NewDraft().Substitute(&r.msg.Site, "1773000000", false); got != "1773100000" {
		t.Errorf("sends %s", got)
	}
}

// Django's admin shows a user's sign-up and last sign-in so, and logs each field that comes back changed.
func TestATimeOfDayIsSentBackInItsOwnField(t *testing.T) {
	form := func(joined, signedIn string) string {
		return html(`<input name=joined_1 value="` + joined + `"><input name=signed_in_1 value="` + signedIn + `">`)
	}
	for _, live := range [][2]string{{"12:00:17", "12:00:18"}, {"12:00:16", "12:00:18"}, {"12:00:16", "12:00:17"}} {
		r := newReplay(t, compare.Options{})
		r.msg.Window = window(recordedAt, 0)
		r.msg.Window.LiveStart -= time.Second.Microseconds()
		r.msg.Window.LiveEnd += time.Second.Microseconds()
		r.run(step{was: form("12:00:17", "12:00:17"), now: form(live[0], live[1])})
		for i, field := range []string{"joined_1", "signed_in_1"} {
			at := proto.Site{Path: value.Path{{Key: "body"}, {Key: field}}}
			if got := r.values.NewDraft().Substitute(&at, "12:00:17", false); got != live[i] {
				t.Errorf("%s is sent as %s, and the form had %s", field, got, live[i])
			}
		}
	}
}
