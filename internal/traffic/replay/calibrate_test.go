package replay

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

const okJSON = "200\nContent-Type: application/json\n\n"

func calibrating(opts Options) Options {
	opts.Calibrate = true
	return opts
}

func status(worker, state string) string {
	return okJSON + `{"worker":` + worker + `,"state":"` + state + `"}`
}

// calibrated returns a recording in which body.worker has been found to vary, and its baseline's file.
func calibrated(t *testing.T) (_ catalog.Catalog, file string) {
	t.Helper()
	recordings := record(t, recording.Header{}, in("GET /status", status("3", "up")))
	report := replay(t, recordings, calibrating(serve(t, always(status("5", "up"))).open()))
	wantOutcomes(t, report, "p")
	return recordings, report.Baseline.File
}

func TestABaselineIsSavedNamedAndUsed(t *testing.T) {
	t.Parallel()
	recordings, file := calibrated(t)
	wantText(t, readFile(t, file), `{"route": "GET /status", "kind": "varies", "path": "body.worker", "shape": "number"}`)
	report := replay(t, recordings, serve(t, always(status("8", "up"))).open())
	wantOutcomes(t, report, "p")
	if len(report.Excused) != 1 || report.Excused[0].Path != "body.worker" || report.Calibration {
		t.Errorf("excused: %+v", report.Excused)
	}
	// The baseline's own record names it, and so do the two verdicts.
	log := readFile(t, recordings.AuditPath())
	if n := strings.Count(log, `"baseline_sha256":"`+report.Baseline.SHA256); n != 3 {
		t.Errorf("the log names the baseline %d times:\n%s", n, log)
	}
	for _, changed := range []string{status("8", "down"), status(`"8"`, "up"), status("-1", "up")} {
		wantOutcomes(t, replay(t, recordings, serve(t, always(changed)).open()), "f")
	}
}

func TestOnlyABaselineThatACalibrationMadeIsUsed(t *testing.T) {
	t.Parallel()
	recordings, file := calibrated(t)
	_, foreign := calibrated(t)
	own := readFile(t, file)
	for _, c := range []struct{ text, mention string }{
		{strings.ReplaceAll(own, "\n", "\r\n"), ""},
		{"\ufeff" + own, ""},
		{strings.ReplaceAll(own, "body.worker", "body.*"), "so it was edited or copied"},
		{readFile(t, foreign), "it was made for another recording"},
		{own[:len(own)/2], "it is not a baseline"},
	} {
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		server := serve(t, always(status("8", "up")))
		if c.mention == "" {
			wantOutcomes(t, replay(t, recordings, server.open()), "p")
			continue
		}
		_, err := runNamed(t.Context(), recordings, server.open())
		wantError(t, err, outcome.ExitVerifyFailed, c.mention)
		server.wantNothing(t)
	}
	wantOutcomes(t, replay(t, recordings, calibrating(serve(t, always(status("5", "up"))).open())), "p")
}

func TestACalibrationNeedsTheGates(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{}, in("GET /a", "200"))
	server := serve(t, always("200"))
	opts := calibrating(server.open())
	opts.AllowHosts = nil
	_, err := runNamed(t.Context(), recordings, opts)
	wantError(t, err, outcome.ExitRefused, "nothing was sent")
	server.wantNothing(t)
	if report := replay(t, recordings, server.open()); report.Baseline != nil {
		t.Errorf("it saved %+v", report.Baseline)
	}
}

func TestLearnNoisePrintsWhatACalibrationSaves(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("GET /status", status("3", "up")),
		in("GET /order", okJSON+`{"total":5}`),
		in("GET /me", okJSON+`{"is_admin":false}`),
		in("GET /list", okJSON+`["a"]`))
	live := []string{status("5", "up"), okJSON + `{"total":6}`, okJSON + `{"is_admin":true}`, okJSON + `["b","c"]`}
	opts := scripted(t, live...).open()
	opts.LearnNoise = true
	report := replay(t, recordings, opts)
	if got := proposed(report); got != "GET /status: ignore body.worker\n" || report.Baseline != nil {
		t.Errorf("it proposes %q, and saves %+v", got, report.Baseline)
	}
	report = replay(t, recordings, calibrating(scripted(t, live...).open()))
	wantOutcomes(t, report, "pfff")
	if report.Baseline.Entries != 1 {
		t.Error(readFile(t, report.Baseline.File))
	}
}

func TestNothingIsLearnedAfterAFailedWrite(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{}, in("POST /start", "200"), in("GET /status", status("3", "up")))
	report := replay(t, recordings, calibrating(scripted(t, "500", status("3", "down")).open()))
	wantOutcomes(t, report, "ff")
	if report.Baseline.Entries != 0 {
		t.Error(readFile(t, report.Baseline.File))
	}
}

func TestAWriteThatIsNotSentIsInconclusiveUntilAccepted(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("GET /status", status("3", "up")), in("POST /mail", "200"), in("POST /news", "200"))
	opts := serve(t, always(status("3", "up"))).open()
	publish := func(route string) {
		opts.Settings.Routes = append(opts.Settings.Routes, RouteSettings{Route: route, Class: "publication"})
	}
	publish("POST /mail")
	opts.ExceptRoutes = []string{"POST /news"}
	wantOutcomes(t, replay(t, recordings, opts), "pis")
	readOnly := opts
	readOnly.Allowed.Write = false
	wantOutcomes(t, replay(t, recordings, readOnly), "pss")

	wantOutcomes(t, replay(t, recordings, calibrating(opts)), "pss")
	wantOutcomes(t, replay(t, recordings, opts), "pss")
	opts.ExceptRoutes = nil
	publish("POST /news")
	wantOutcomes(t, replay(t, recordings, opts), "psi")
}

// finishingLate serves a job whose status is early until so long after it was posted.
func finishingLate(t *testing.T, after time.Duration, early string) Options {
	var written atomic.Pointer[time.Time]
	return serve(t, func(req *httpmsg.Request) string {
		if req.Method == http.MethodPost {
			written.Store(new(time.Now()))
			return "202"
		}
		if time.Since(*written.Load()) < after {
			return early
		}
		return status("3", "done")
	}).open()
}

func TestPausesAreKeptThoughACalibrationSawNoLag(t *testing.T) {
	t.Parallel()
	recordings := recordAsTimed(t, catalog.Ending{},
		at(0, 1, in("POST /jobs", "202")), at(1500, 1501, in("GET /status", status("3", "done"))))
	wantOutcomes(t, replay(t, recordings, calibrating(finishingLate(t, 0, "404"))), "pp")
	wantOutcomes(t, replay(t, recordings, finishingLate(t, 1400*time.Millisecond, "404")), "pp")
	wantOutcomes(t, replay(t, recordings, finishingLate(t, time.Hour, "404")), "pf")
}

func TestWhichPausesAreWorthKeeping(t *testing.T) {
	// Each letter is a write or a read, and each dot a second with no request.
	for requests, want := range map[string]bool{
		"w.r":                          true,
		"wrw":                          false,
		"r.....r.w":                    false,
		"w...r...r...r...r...r...r.r":  true,
		"w.....w.....w.....w........r": true,
		"w.....w.....w.....w.....w.r":  false,
	} {
		var tally pauseTally
		now := time.Unix(1e9, 0)
		for _, c := range requests {
			if c == '.' {
				now = now.Add(time.Second)
			} else {
				tally.add(&recording.Operation{Start: now}, c == 'w')
			}
		}
		if tally.worthKeeping() != want {
			t.Errorf("%s: %v in all, at most %v", requests, tally.total, tally.longest)
		}
	}
}

func TestACalibrationFindsThatAServiceFinishesWritesLate(t *testing.T) {
	t.Parallel()
	// The second could be taken for a word that varies, and a build that never finished would then pass.
	for _, early := range []string{"404", status("3", "pending")} {
		finishing := func(after time.Duration) Options { return finishingLate(t, after, early) }
		recordings := recordAsTimed(t, catalog.Ending{},
			at(0, 1, in("POST /jobs", "202")), at(950, 951, in("GET /status", status("3", "done"))))
		report := replay(t, recordings, calibrating(finishing(900*time.Millisecond)))
		wantOutcomes(t, report, "pp")
		wantText(t, readFile(t, report.Baseline.File), `"kind": "paced"`)
		wantOutcomes(t, replay(t, recordings, finishing(900*time.Millisecond)), "pp")
		wantOutcomes(t, replay(t, recordings, finishing(time.Hour)), "pf")
	}
}

func TestACalibrationThatWaitedInVainKeepsThePauses(t *testing.T) {
	t.Parallel()
	recordings := recordAsTimed(t, catalog.Ending{},
		at(0, 1, in("POST /jobs", status("5", "up"))), at(950, 951, in("GET /status", status("3", "up"))))
	report := replay(t, recordings, calibrating(serve(t, always(status("5", "up"))).open()))
	wantText(t, readFile(t, report.Baseline.File), `"kind": "paced"`, `"path": "body.worker"`)
}

func TestACookieIsSentUnderItsLiveName(t *testing.T) {
	t.Parallel()
	recordings := record(t, recording.Header{},
		in("GET /", "200\nSet-Cookie: session-127-0-0-1-8888=x7Gq2LmZp9Rt4VbK8sWd\n\n"),
		in("GET /me\nCookie: session-127-0-0-1-8888=x7Gq2LmZp9Rt4VbK8sWd", "200\n\nann"))
	service := func(cookie string) Options {
		return serve(t, func(req *httpmsg.Request) string {
			switch {
			case !strings.HasSuffix(req.URL, "/me"):
				return "200\nSet-Cookie: " + cookie + "\n\n"
			case req.Header.Get("Cookie") == cookie:
				return "200\n\nann"
			}
			return "403\n\n"
		}).open()
	}
	wantOutcomes(t, replay(t, recordings, calibrating(service("session-127-0-0-1-9001=Hn3Jc6YfQ1uE5kTz0PaX"))), "pp")
	wantOutcomes(t, replay(t, recordings, service("session-127-0-0-1-9002=b8Mw4DrS7gNv2XeL9qUj")), "pp")
}
