package httptape_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

// eventServer sends each event only once next has been called, so a client that buffers
// never gets one. An empty event ends the stream.
func eventServer(t *testing.T, mediaType string) (url string, next func(tape.Deck, string)) {
	events := make(chan string, 1)
	url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		for {
			w.(http.Flusher).Flush()
			select {
			case event := <-events:
				fmt.Fprint(w, event)
				if event == "" {
					return
				}
			case <-r.Context().Done():
				return
			}
		}
	})
	return url, func(d tape.Deck, event string) {
		if !replaying(d) {
			events <- event
		}
	}
}

func open(ctx context.Context, d tape.Deck, url string) io.ReadCloser {
	req := request("GET", url, "").WithContext(ctx)
	return must(client(d, httptape.Options{}).Do(req)).Body //nolint:bodyclose // The caller closes it.
}

func readOnce(body io.Reader) string {
	p := make([]byte, 4096)
	n, err := body.Read(p)
	if n == 0 {
		return err.Error()
	}
	return string(p[:n])
}

func TestAStreamIsNotBufferedAndReplaysInItsChunks(t *testing.T) {
	url, next := eventServer(t, "text/event-stream")
	events := []string{"data: one\n\n", "data: \xe2\x82", "\xac\n\n", "data: [DONE]\n\n"}
	decktest.CheckReplay(t, append(events, "EOF"), func(d tape.Deck) (got []string) {
		body := open(t.Context(), d, url)
		defer body.Close()
		for _, event := range append(events, "") {
			next(d, event)
			got = append(got, readOnce(body))
		}
		return got
	})
}

func TestACallDuringAStreamKeepsItsPlace(t *testing.T) {
	url, next := eventServer(t, "text/event-stream")
	other := serve(t, responses)
	decktest.CheckReplay(t, "a tool b", func(d tape.Deck) string {
		body := open(t.Context(), d, url)
		defer body.Close()
		next(d, "a ")
		got := readOnce(body) + fetch(httptape.NewClient(d), request("POST", other+"/echo", "tool"))
		next(d, " b")
		return got + readOnce(body)
	})
}

func TestASecretSplitAcrossChunksIsRedacted(t *testing.T) {
	url, next := eventServer(t, "text/event-stream")
	recorder := tape.NewRecorder()
	body := open(t.Context(), recorder, url)
	for _, event := range []string{`data: {"access_token":"first-ha`, "lf-second-half\"}\n\n", "data: more\n\n", ""} {
		next(recorder, event)
		readOnce(body)
		wantAbsent(t, recorder.Tape(), "first-ha", "second-half")
	}
	replayed := open(t.Context(), recorder.Tape().Play(), url)
	got := readOnce(replayed) + "|" + readOnce(replayed) + "|" + readOnce(replayed)
	if got != "data: {\"access_token\":\"__redacted_cred1__\"|}\n\n|data: more\n\n" {
		t.Errorf("got %q", got)
	}
}

func TestACancelledStream(t *testing.T) {
	url, next := eventServer(t, "text/event-stream")
	decktest.CheckReplay(t, "data: one\n\ncontext canceled", func(d tape.Deck) string {
		ctx, cancel := context.WithCancel(t.Context())
		body := open(ctx, d, url)
		defer body.Close()
		next(d, "data: one\n\n")
		got := readOnce(body)
		cancel()
		return got + readOnce(body)
	})
}

func TestReadingPastAnAbandonedStream(t *testing.T) {
	url, next := eventServer(t, "text/event-stream")
	recorded := decktest.CheckReplay(t, "data: one\n\n", func(d tape.Deck) string {
		body := open(t.Context(), d, url)
		defer body.Close()
		next(d, "data: one\n\n")
		return readOnce(body)
	})
	synctest.Test(t, func(t *testing.T) {
		playback := recorded.Play()
		_, _ = io.ReadAll(open(t.Context(), playback, url))
		decktest.WantError(t, playback.Stop(), "read past byte 11")

		// A goroutine that is about to be stopped may get that far.
		playback = recorded.Play()
		body := open(t.Context(), playback, url)
		go func() { _, _ = io.ReadAll(body) }()
		synctest.Wait()
		must(0, body.Close())
		synctest.Wait()
		must(0, playback.Stop())
	})
}

func TestAStreamClosedAfterItsLastByteReplaysAsComplete(t *testing.T) {
	for rest, ended := range map[string]bool{"": true, "data: more\n\n": false} {
		synctest.Test(t, func(t *testing.T) {
			live := roundTripper(func(*http.Request) (*http.Response, error) {
				body := io.MultiReader(strings.NewReader("data: [DONE]\n\n"), strings.NewReader(rest))
				header := http.Header{"Content-Type": {"text/event-stream"}}
				return &http.Response{
					StatusCode: http.StatusOK, Header: header, ContentLength: -1, Body: io.NopCloser(body),
				}, nil
			})
			recorder := tape.NewRecorder()
			resp, err := client(recorder, httptape.Options{Live: live}).Get("http://model.test/")
			must(0, err)
			readOnce(resp.Body)
			must(0, resp.Body.Close())
			got := get(httptape.NewClient(recorder.Tape().Play()), "http://model.test/")
			if (got == "data: [DONE]\n\n") != ended {
				t.Errorf("with %q to come, reading to the end gave %q", rest, got)
			}
		})
	}
}

func TestAStreamWithAPendingReadStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := roundTripper(func(*http.Request) (*http.Response, error) {
			silent, _ := io.Pipe()
			return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: silent}, nil
		})
		decktest.CheckReplay(t, true, func(d tape.Deck) bool {
			resp := must(client(d, httptape.Options{Live: live}).Get("http://watch.test/")) //nolint:bodyclose // It is closed below.
			defer resp.Body.Close()
			ended := make(chan string, 1)
			go func() { ended <- readOnce(resp.Body) }()
			time.Sleep(time.Hour)
			return len(ended) == 0
		})
	})
}

func TestABodyThatIsClosedEarlyIsKeptWhole(t *testing.T) {
	want := `{"n":1}` + strings.Repeat(" ", 20000)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, want) })
	recorded := decktest.CheckReplay(t, 1, func(d tape.Deck) int {
		body := open(t.Context(), d, url)
		defer body.Close()
		var decoded struct{ N int }
		must(0, json.NewDecoder(body).Decode(&decoded))
		return decoded.N
	})
	if got := get(httptape.NewClient(recorded.Play()), url); got != want {
		t.Errorf("got %d bytes: %.100s", len(got), got)
	}
}

func TestABodyThatIsNeverClosed(t *testing.T) {
	url := serve(t, responses)
	decktest.CheckReplay(t, "{ ", func(d tape.Deck) string {
		body := open(t.Context(), d, url+"/json")
		t.Cleanup(func() { _ = body.Close() })
		return string(must(io.ReadAll(io.LimitReader(body, 2))))
	})
}

func TestAnUploadStreamsWhileRecording(t *testing.T) {
	arrived := make(chan struct{})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		first := readOnce(r.Body)
		close(arrived)
		fmt.Fprintf(w, "%s%s", first, must(io.ReadAll(r.Body)))
	})
	upload := func(d tape.Deck, rest string) string {
		body, w := io.Pipe()
		go func() {
			fmt.Fprint(w, "first ")
			<-arrived
			fmt.Fprint(w, rest)
			must(0, w.Close())
		}()
		return fetch(httptape.NewClient(d), must(http.NewRequest(http.MethodPost, url, body)))
	}
	playback := decktest.CheckReplay(t, "first second", func(d tape.Deck) string { return upload(d, "second") }).Play()
	upload(playback, "other")
	decktest.WantError(t, playback.Stop(), `args.body: recorded "first second", called with "first other"`)
}

func TestAnUploadThatTheServerNeverReadsIsKeptWhole(t *testing.T) {
	refuse := roundTripper(func(req *http.Request) (*http.Response, error) {
		must(0, req.Body.Close())
		return nil, io.ErrClosedPipe
	})
	for _, length := range []int64{0, 4} {
		decktest.CheckReplay(t, true, func(d tape.Deck) bool {
			req := must(http.NewRequest(http.MethodPost, "http://down.test/", io.NopCloser(strings.NewReader("body"))))
			req.ContentLength = length
			return strings.Contains(fetch(client(d, httptape.Options{Live: refuse}), req), "closed pipe")
		})
	}
}
