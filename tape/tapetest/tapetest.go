// Package tapetest gives a test its tape in one line:
//
//	client := httptape.NewClient(tapetest.New(t))
//
// The test replays from testdata, and fails if a call does not match, if a recorded call
// is never made, or if there is no tape. It goes live only when the environment variable
// REPRISE_RECORD asks:
//
//	REPRISE_RECORD=1 go test -count=1 -run TestName    # record, replacing the tape
//	REPRISE_RECORD=missing go test ./...               # record only where there is no tape
package tapetest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/secrets"
)

const recordEnv = "REPRISE_RECORD"

// New returns the deck of the test t, whose tape is testdata/NAME.tape.jsonl for a test
// of that name. A subtest's is in a directory named for its parent. Every call with
// the same t returns the same deck.
//
// The verdict is given, or the tape is saved, when the test ends. A test that fails or
// is skipped leaves its tape as it was.
func New(t testing.TB, opts ...tape.PlayOption) tape.Deck {
	t.Helper()
	return openOnce(t, pathOf(t.Name()), strings.Count(t.Name(), "/")+1, opts)
}

// Open is [New] with the tape at path.
func Open(t testing.TB, path string, opts ...tape.PlayOption) tape.Deck {
	t.Helper()
	return openOnce(t, path, 1, opts)
}

// decks holds the decks of running tests. Two recorders for one tape would each save
// half of it.
var decks sync.Map // of deckKey to *openDeck

type deckKey struct {
	t    testing.TB
	path string
}

type openDeck struct {
	mu   sync.Mutex
	deck tape.Deck
	opts []tape.PlayOption
}

// openOnce opens a test's tape once. The last depth names of path are the test's own.
func openOnce(t testing.TB, path string, depth int, opts []tape.PlayOption) tape.Deck {
	t.Helper()
	key := deckKey{t, filepath.Clean(path)}
	stored, _ := decks.LoadOrStore(key, &openDeck{opts: opts})
	o := stored.(*openDeck)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.deck == nil {
		t.Cleanup(func() { decks.Delete(key) })
		o.deck = open(t, path, depth, opts)
	}
	if !slices.Equal(o.opts, opts) {
		t.Fatalf("tapetest: this test has already opened %s with other options", path)
	}
	return o.deck
}

func open(t testing.TB, path string, depth int, opts []tape.PlayOption) tape.Deck {
	t.Helper()
	mode := os.Getenv(recordEnv)
	switch strings.ToLower(strings.TrimSpace(mode)) {
	case "", "0", "false":
	case "1", "true":
		return record(t, path, depth)
	case "missing":
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return record(t, path, depth)
		}
	default:
		t.Fatalf("tapetest: %s is %q; set it to 1 to record, to missing to record only new tapes, "+
			"or to nothing to replay", recordEnv, mode)
	}
	recorded, err := tape.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("tapetest: there is no tape at %s\nhint: record it with: %s", path, recordCommand(t))
	}
	if err != nil {
		t.Fatalf("tapetest: %v", err)
	}
	return play(t, recorded, "\nhint: if the change is intended, record "+path+" again: "+recordCommand(t), opts)
}

// Play plays a tape that the test does not record, such as one from
// httptape.LoadRecording, and gives the verdict when the test ends.
func Play(t testing.TB, recorded *tape.Tape, opts ...tape.PlayOption) *tape.Playback {
	t.Helper()
	return play(t, recorded, "", opts)
}

// Recording reports whether d makes live calls, for a test that needs a server only then.
func Recording(d tape.Deck) bool {
	_, ok := d.(*tape.Recorder)
	return ok
}

// Secret returns the environment variable name while d is recording, and fails the test
// if it is empty. In replay it returns a stand-in, so the test needs no credential.
//
// The value is kept off the tape, whichever adapter it passes through. If it is there in a
// form that cannot be replaced, such as a []byte argument, the test fails and nothing is saved.
func Secret(t testing.TB, d tape.Deck, name string) string {
	t.Helper()
	if !Recording(d) {
		secrets.For(d).Declare(name, secrets.StandIn(name))
		return secrets.StandIn(name)
	}
	secret := os.Getenv(name)
	if secret == "" {
		t.Fatalf("tapetest: recording this test needs the environment variable %s", name)
	}
	secrets.For(d).Declare(name, secret)
	return secret
}

func play(t testing.TB, recorded *tape.Tape, hint string, opts []tape.PlayOption) *tape.Playback {
	t.Helper()
	playback := recorded.Play(opts...)
	t.Cleanup(func() {
		t.Helper()
		// After a failure or a skip, unused entries are expected and are not reported.
		err := playback.Stop()
		if t.Skipped() || playback.Err() != nil {
			err = playback.Err()
		}
		if err != nil {
			t.Errorf("%v%s", err, hint)
		}
	})
	return playback
}

func record(t testing.TB, path string, depth int) *tape.Recorder {
	t.Helper()
	target, err := filepath.Abs(path) // The test may change its directory.
	if err != nil {
		t.Fatalf("tapetest: %v", err)
	}
	recorder := tape.NewRecorder()
	t.Cleanup(func() {
		t.Helper()
		recorder.Stop()
		if t.Failed() || t.Skipped() || panicking() {
			t.Logf("tapetest: the test did not pass, so %s is left as it was", path)
			return
		}
		recorded, err := finishedTape(recorder)
		if err != nil {
			t.Errorf("tapetest: %s is left as it was, because %v", path, err)
			return
		}
		if err := save(recorded, target, depth); err != nil {
			t.Errorf("tapetest: %v", err)
			return
		}
		t.Logf("tapetest: recorded %s (calls: %d)", path, recorded.Len())
	})
	return recorder
}

// finishedTape returns the recorder's tape without its secrets, or the reason why it must not be saved.
func finishedTape(recorder *tape.Recorder) (*tape.Tape, error) {
	recorded, err := secrets.For(recorder).Conceal(recorder.Tape())
	if err != nil {
		return nil, err
	}
	for _, e := range recorded.Entries() {
		if errors.Is(e.Err, tape.ErrUnfinished) {
			return nil, fmt.Errorf("a call was still running when the test ended:\n  %v", e)
		}
	}
	return recorded, nil
}

// panicking reports whether a panic is unwinding this goroutine. Package testing runs
// a test's cleanups before it marks the test as failed for one.
func panicking() bool {
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for {
		frame, more := frames.Next()
		if frame.Function == "runtime.gopanic" || !more {
			return frame.Function == "runtime.gopanic"
		}
	}
}
