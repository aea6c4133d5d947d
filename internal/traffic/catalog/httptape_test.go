package catalog

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/statementtest"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

// These tests check httptape.LoadRecording against what a Writer writes.

func outbound(n, size int, url string) *recording.Operation {
	op := sample(n, size)
	op.Direction = recording.Out
	op.Destination = "https://rates.test"
	http1.Of(op).Request.URL = url
	http1.Of(op).Request.Header = http1.Of(op).Request.Header.Without("Host")
	return op
}

func TestHTTPTapePlaysTheOutboundCalls(t *testing.T) {
	zipped := outbound(2, 0, "https://rates.test/eur?tenant=acme")
	http1.Of(zipped).Response.Header = httpmsg.Header{{Name: "content-encoding", Value: "gzip"},
		{Name: "Transfer-Encoding", Value: "chunked"}}
	must(0, http1.Of(zipped).Response.SetDecoded([]byte("1.08")))
	relayed := outbound(3, 4*tape.SpillSize, "http://127.0.0.1:9001/catalog")
	relayed.Destination = "https://stock.test"
	http1.Of(relayed).Request.Header = httpmsg.Header{{Name: "Host", Value: "127.0.0.1:9001"}}
	large := string(http1.Of(relayed).Response.Body.Data)
	cut := outbound(4, 0, "https://rates.test/usd")
	cut.State = recording.Incomplete
	c := Catalog{Dir: t.TempDir()}
	header := recording.Header{
		Redaction:    recording.Redaction{Paths: []string{"query.tenant"}},
		Dependencies: []recording.Dependency{{Listen: "127.0.0.1:9001", URL: "https://stock.test"}},
	}
	save(t, c, Options{Name: "shop", Header: header}, sample(1, 0), zipped, relayed, cut)

	recorded, opts, err := httptape.LoadRecording(c.dirOf("shop"))
	must(0, err)
	playback := recorded.Play(tape.ByRequest)
	client := must(httptape.New(playback, opts)).Client()
	get := func(url string) (string, http.Header) {
		resp, err := client.Get(url)
		if err != nil {
			return err.Error(), nil
		}
		defer resp.Body.Close()
		return string(must(io.ReadAll(resp.Body))), resp.Header
	}
	if got, _ := get("https://stock.test/catalog"); got != large {
		t.Errorf("through a relay: %.200s", got)
	}
	if got, header := get("https://rates.test/eur?tenant=other"); got != "1.08" || len(header) != 0 ||
		playback.Err() != nil {
		t.Errorf("got %q with %v", got, header)
	}
	if got, _ := get("https://rates.test/usd"); !strings.Contains(got, `"incomplete"`) || playback.Stop() == nil ||
		playback.Remaining() != 0 {
		t.Errorf("an incomplete operation gave %q", got)
	}
}

func TestHTTPTapeRedactsTheRecordingsEnvironmentSecrets(t *testing.T) {
	const secret = "made-up-tenant-key"
	t.Setenv("TENANT_KEY", secret)
	c := Catalog{Dir: t.TempDir()}
	header := recording.Header{Redaction: recording.Redaction{Env: []string{"TENANT_KEY"}}}
	save(t, c, Options{Name: "shop", Header: header}, outbound(1, 0, "https://rates.test/"+secret+"/eur"))

	recorded, opts, err := httptape.LoadRecording(c.dirOf("shop"))
	must(0, err)
	playback := recorded.Play()
	client := must(httptape.New(playback, opts)).Client()
	resp, err := client.Get("https://rates.test/" + secret + "/eur")
	if err != nil {
		t.Fatalf("the recorded call was not matched: %v", err)
	}
	must(0, resp.Body.Close())

	if resp, err := client.Get("https://rates.test/" + secret + "/usd"); err == nil {
		must(0, resp.Body.Close())
	}
	if err := playback.Err(); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("a call that was not recorded gave %v", err)
	}
}

func TestHTTPTapeLeavesOutWhatIsNotHTTP(t *testing.T) {
	unreadable := &recording.Operation{
		Direction: recording.Out, Destination: "tcp://127.0.0.1:3306", State: recording.Unsupported,
		Start: time.Now(), Exchange: new(http1.Exchange),
	}
	ops := []*recording.Operation{unreadable}
	redis := statementtest.NewRedis(1, func(op *recording.Operation) { ops = append(ops, op) })
	redis.Do(time.Now(), 0, ":1\r\n", "INCR", "visits")
	c := Catalog{Dir: t.TempDir()}
	save(t, c, Options{Name: "shop"}, append(ops, outbound(1, 0, "https://rates.test/"))...)
	recorded, _, err := httptape.LoadRecording(c.dirOf("shop"))
	if err != nil || len(recorded.Entries()) != 1 {
		t.Errorf("got %v, %v", recorded, err)
	}
	save(t, c, Options{Name: "store"}, ops...)
	if _, _, err := httptape.LoadRecording(c.dirOf("store")); err == nil || !strings.Contains(err.Error(), "in HTTP") {
		t.Errorf("with no HTTP call: %v", err)
	}
}

func TestHTTPTapeRefusesARecordingThatMayLackCalls(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	save(t, c, Options{Name: "in"}, sample(1, 0))
	save(t, c, Options{Name: "out"}, outbound(1, 0, "https://rates.test/"), outbound(2, 0, "https://rates.test/"))
	read := func(name string) string {
		return string(must(os.ReadFile(filepath.Join(c.dirOf(name), recording.FileName))))
	}
	whole := read("out")
	lines := strings.SplitAfter(whole, "\n")
	for text, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n\r\n"): "",
		read("in"):                     "no outbound calls",
		lines[0] + lines[1] + lines[2]: "interrupted",
		lines[0] + lines[1] + lines[3]: "damaged",
		lines[0] + lines[1][:30]:       "interrupted",
		strings.Replace(whole, `"ability":"http"`, `"ability":"telex"`, 1): `ability "telex" (op "request"); upgrade`,
		whole + lines[1]:             "follows",
		`{"format":1,"kind":"tape"}`: "not the header of a recording",
		strings.Replace(whole, `"format":2`, `"format":3`, 1): "format 3",
		strings.Replace(whole, `"lost":0`, `"lost":3`, 1):     "lost 3",
	} {
		path := filepath.Join(t.TempDir(), "copy.jsonl")
		must(0, os.WriteFile(path, []byte(text), 0o600))
		_, _, err := httptape.LoadRecording(path)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHTTPTapeMatchesTheFormsThatOnlyARecordingHas(t *testing.T) {
	jwt := unsigned(`{"sub":"ann"}`) + "c2ln"
	op := asCall(call(1, "POST /", basic("ann:pw")+"\nCookie: a=\"b\"\n"+asJSON+`{"t":"`+jwt+`"}`, "\n\nok"))
	c := Catalog{Dir: t.TempDir()}
	save(t, c, Options{Name: "shop"}, op)
	recorded, opts, err := httptape.LoadRecording(c.dirOf("shop"))
	must(0, err)
	opts.MatchHeaders = []string{"Authorization", "Cookie"}
	req := must(http.NewRequest(http.MethodPost, "http://shop/", strings.NewReader(`{"t":"`+unsigned(`{}`)+`bmV3"}`)))
	req.SetBasicAuth("bo", "other")
	req.Header.Set("Cookie", "a=c")
	resp, err := must(httptape.New(recorded.Play(), opts)).Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got := string(must(io.ReadAll(resp.Body))); got != "ok" {
		t.Errorf("got %s", got)
	}
}
