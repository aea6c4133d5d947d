package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/dnaeon/go-vcr.v4/pkg/cassette"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"

	"github.com/reprise/reprise/tape/httptape"
	"github.com/reprise/reprise/tape/tapetest"
)

// This tests the recipe in docs/tape.md for turning a cassette into a tape when its server is gone.
// A hook has changed this cassette's requests, so only its own matcher can find them.
func TestACassetteBecomesATape(t *testing.T) {
	name := filepath.Join(t.TempDir(), "old")
	calls := []int{1, 4, 1}
	check := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	scrub := func(i *cassette.Interaction) error {
		i.Request.URL, _, _ = strings.Cut(i.Request.URL, "?")
		i.Request.Headers = nil
		i.Request.Body = ""
		return nil
	}
	first, err := recorder.New(
		name,
		recorder.WithRealTransport(service{}),
		recorder.WithHook(scrub, recorder.BeforeSaveHook),
	)
	check(t, err)
	check(t, call(first.GetDefaultClient(), calls))
	check(t, first.Stop())

	t.Run("move", func(t *testing.T) {
		t.Setenv("REPRISE_RECORD", "1")
		byPath := func(r *http.Request, i cassette.Request) bool { return strings.HasSuffix(i.URL, r.URL.Path) }
		old, err := recorder.New(name, recorder.WithMode(recorder.ModeReplayOnly), recorder.WithMatcher(byPath))
		check(t, err)
		transport, err := httptape.New(tapetest.Open(t, name+".tape.jsonl"), httptape.Options{Live: old})
		check(t, err)
		check(t, call(transport.Client(), calls))
	})
	t.Run("replay", func(t *testing.T) {
		t.Setenv("REPRISE_RECORD", "0")
		check(t, call(httptape.NewClient(tapetest.Open(t, name+".tape.jsonl")), calls))
	})
}
