// Package decktest holds what the tests of package tape and its adapters share.
package decktest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/tape"
)

// Must panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Reloaded saves recorded and loads it again, as another process would.
func Reloaded(t testing.TB, recorded *tape.Tape) *tape.Tape {
	t.Helper()
	return Must(tape.Load(save(t, recorded)))
}

// Text returns the contents of the file that recorded is saved as.
func Text(t testing.TB, recorded *tape.Tape) string {
	t.Helper()
	return string(Must(os.ReadFile(save(t, recorded))))
}

func save(t testing.TB, recorded *tape.Tape) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tape.jsonl")
	if err := recorded.Save(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// CheckReplay runs program live and then from its saved tape, and fails unless both runs
// observe want and the playback passes. It returns the tape.
func CheckReplay[T any](t testing.TB, want T, program func(tape.Deck) T, opts ...tape.PlayOption) *tape.Tape {
	t.Helper()
	recorder := tape.NewRecorder()
	if diff := cmp.Diff(want, program(recorder)); diff != "" {
		t.Errorf("live (-want +got):\n%s", diff)
	}
	recorded := Reloaded(t, recorder.Tape())
	playback := recorded.Play(opts...)
	if diff := cmp.Diff(want, program(playback)); diff != "" {
		t.Errorf("replayed (-want +got):\n%s", diff)
	}
	if err := playback.Stop(); err != nil {
		t.Error(err)
	}
	return recorded
}

// WantError fails unless err's message has all of parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}
