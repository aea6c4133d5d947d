package httptape_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

func must[T any](v T, err error) T { return decktest.Must(v, err) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// client panics if replay goes live.
func client(d tape.Deck, opts httptape.Options) *http.Client {
	if replaying(d) {
		opts.Live = roundTripper(func(*http.Request) (*http.Response, error) { panic("replay went live") })
	}
	return must(httptape.New(d, opts)).Client()
}

func replaying(d tape.Deck) bool {
	_, ok := d.(*tape.Playback)
	return ok
}

func request(method, url, body string, header ...string) *http.Request {
	req := must(http.NewRequest(method, url, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	return req
}

// fetch returns the body, or the error.
func fetch(c *http.Client, req *http.Request) string {
	resp, err := c.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return string(body)
}

func get(c *http.Client, url string) string { return fetch(c, request("GET", url, "")) }

func zipped(text string) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	must(z.Write([]byte(text)))
	must(0, z.Close())
	return b.Bytes()
}

func unzipped(data string) string {
	return string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(data))))))
}

func responses(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h["Date"] = nil
	var body []byte
	switch r.URL.Path {
	case "/json":
		h.Set("Content-Type", "application/json")
		h["X-Many"] = []string{"b", "a", "caf\xe9"}
		body = []byte("{ \"b\": 1.50,\r\n\"a\": 9007199254740993 }")
	case "/malformed":
		h.Set("Content-Type", "application/json")
		body = []byte(`{"items": [1, 2`)
	case "/binary":
		body = bytes.Repeat([]byte{0, 0xff, '\r', '\n'}, tape.SpillSize)
	case "/gzip":
		h.Set("Content-Encoding", "gzip")
		body = zipped("plain text")
	case "/echo":
		body = must(io.ReadAll(r.Body))
	case "/204":
		w.WriteHeader(http.StatusNoContent)
	case "/304":
		w.WriteHeader(http.StatusNotModified)
	case "/599":
		w.WriteHeader(599)
	case "/redirect":
		http.Redirect(w, r, "/echo", http.StatusTemporaryRedirect)
	case "/trailer":
		h.Set("Trailer", "X-Sum")
		defer h.Set("X-Sum", "7")
		body = []byte("counted")
	case "/cut":
		h.Set("Content-Length", "100")
		body = []byte("only this")
	}
	_, _ = w.Write(body)
}

// Whatever a client sees of a server, it sees through a recorder and in replay.
func TestResponsesAreTheSameAsWithoutATape(t *testing.T) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0", "no compression"} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(responses))
		server.EnableHTTP2 = protocol == "HTTP/2.0"
		server.StartTLS()
		defer server.Close()
		live := server.Client().Transport.(*http.Transport)
		live.DisableCompression = protocol == "no compression"

		observe := func(c *http.Client) (seen []string) {
			requests := []*http.Request{
				request("HEAD", server.URL+"/json", ""),
				request("GET", server.URL+"/gzip", "", "Accept-Encoding", "gzip"),
				request("POST", server.URL+"/redirect", "\xff\x00"),
				request("PUT", server.URL+"/echo", strings.Repeat("é", tape.SpillSize)),
			}
			for path := range strings.FieldsSeq("json malformed binary gzip empty 204 304 599 trailer cut") {
				requests = append(requests, request("GET", server.URL+"/"+path, ""))
			}
			for _, req := range requests {
				resp := must(c.Do(req)) //nolint:bodyclose // It is closed below.
				body, err := io.ReadAll(resp.Body)
				must(0, resp.Body.Close())
				seen = append(seen, fmt.Sprintf("%s %s %s %q %d %q %v %v %v", resp.Request.URL.Path, resp.Proto,
					resp.Status,
					resp.Header, resp.ContentLength, body, err, errors.Is(err, io.ErrUnexpectedEOF), resp.Trailer))
			}
			return seen
		}
		decktest.CheckReplay(t, observe(server.Client()), func(d tape.Deck) []string {
			return observe(client(d, httptape.Options{Live: live}))
		})
	}
}

func TestOneRequestGetsItsAnswersInOrder(t *testing.T) {
	var calls atomic.Int64
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, calls.Add(1)) })
	decktest.CheckReplay(t, "123", func(d tape.Deck) string {
		c := httptape.NewClient(d)
		return get(c, url) + get(c, url) + get(c, url)
	}, tape.ByRequest)
	if calls.Load() != 3 {
		t.Errorf("the server had %d calls", calls.Load())
	}
}

func TestConcurrentCalls(t *testing.T) {
	url := serve(t, responses)
	var want [40]string
	for i := range want {
		want[i] = fmt.Sprint(i % 30)
	}
	decktest.CheckReplay(t, want, func(d tape.Deck) (got [40]string) {
		c := client(d, httptape.Options{})
		var group sync.WaitGroup
		for i := range got {
			group.Go(func() {
				got[i] = fetch(c, request("POST", url+"/echo", want[i], "Authorization",
					fmt.Sprint("Bearer token-of-user-", i)))
				if recorder, ok := d.(*tape.Recorder); ok {
					recorder.Tape()
				}
			})
		}
		group.Wait()
		return got
	}, tape.ByRequest)
}

func TestFailuresAreReplayed(t *testing.T) {
	hangUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	decktest.CheckReplay(t, []bool{true, true, true, true, true}, func(d tape.Deck) []bool {
		c := client(d, httptape.Options{})
		failure := func(ctx context.Context, url string) error {
			resp, err := c.Do(request("GET", url, "").WithContext(ctx))
			if err == nil {
				must(0, resp.Body.Close())
			}
			return err
		}
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		seen := []bool{
			errors.Is(failure(t.Context(), hangUp), io.EOF),
			errors.Is(failure(brief, silent), context.DeadlineExceeded), brief.Err() != nil,
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		seen = append(seen, errors.Is(failure(cancelled, silent), context.Canceled))
		c.Timeout = 50 * time.Millisecond
		var timeout interface{ Timeout() bool }
		return append(seen, errors.As(failure(t.Context(), silent), &timeout) && timeout.Timeout())
	})
}

func TestACancelledRequestGetsNoRecordedAnswer(t *testing.T) {
	url := serve(t, responses)
	recorded := decktest.CheckReplay(t, "", func(d tape.Deck) string { return get(httptape.NewClient(d), url) })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	got := fetch(httptape.NewClient(recorded.Play()), request("GET", url, "").WithContext(ctx))
	if !strings.Contains(got, "context canceled") {
		t.Errorf("got %q", got)
	}
}

func TestCookiesWork(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: "s3cr3t-session", Path: "/"})
			http.Redirect(w, r, "/home", http.StatusFound)
		} else if cookie, err := r.Cookie("sid"); err == nil && cookie.Value == "s3cr3t-session" {
			fmt.Fprint(w, "welcome")
		}
	})
	recorded := decktest.CheckReplay(t, "welcome", func(d tape.Deck) string {
		c := client(d, httptape.Options{MatchHeaders: []string{"Cookie"}})
		c.Jar = must(cookiejar.New(nil))
		return get(c, url+"/login")
	})
	wantAbsent(t, recorded, "s3cr3t")
}

func TestBodiesPastTheLimit(t *testing.T) {
	url, small := serve(t, responses), httptape.Options{MaxBody: 10}
	upload := func(d tape.Deck, body string) string {
		return fetch(client(d, small), request("PUT", url+"/echo", body))
	}
	recorder := tape.NewRecorder()
	if got := upload(recorder, "more than ten"); got != "more than ten" {
		t.Errorf("live: %s", got)
	}
	for body, want := range map[string]string{
		"more than ten": "raise Options.MaxBody", "more than TEN": "args.body.sha256",
	} {
		playback := recorder.Tape().Play()
		upload(playback, body)
		decktest.WantError(t, playback.Stop(), want)
	}
}

func TestAStoppedRecorderPassesThrough(t *testing.T) {
	recorder := tape.NewRecorder()
	recorder.Stop()
	got := fetch(httptape.NewClient(recorder), request("POST", serve(t, responses)+"/echo", "live"))
	if got != "live" || recorder.Tape().Len() != 0 {
		t.Errorf("got %q and %v", got, recorder.Entries())
	}
}

func TestUpgradesAreRefused(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "Upgrade")
		w.Header().Set("Upgrade", "websocket")
		w.WriteHeader(http.StatusSwitchingProtocols)
	})
	decktest.CheckReplay(t, true, func(d tape.Deck) bool {
		return strings.Contains(get(httptape.NewClient(d), url), "cannot be recorded")
	})
}
