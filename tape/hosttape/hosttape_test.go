package hosttape_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/hosttape"
)

func must[T any](v T, err error) T { return decktest.Must(v, err) }

func TestClockAndRandom(t *testing.T) {
	program := func(d tape.Deck) string {
		clock, random := hosttape.NewClock(d), hosttape.NewRandom(d)
		start, id := clock.Now(), make([]byte, 16)
		must(io.ReadFull(random, id))
		return fmt.Sprintf("%v %v %x %v", start, clock.Since(start), id, rand.New(random).Perm(10))
	}
	recorder := tape.NewRecorder()
	live := program(recorder)
	playback := decktest.Reloaded(t, recorder.Tape()).Play()
	if replayed := program(playback); replayed != live || playback.Stop() != nil {
		t.Errorf("live %s\nreplayed %s\n%v", live, replayed, playback.Stop())
	}
	if program(tape.NewRecorder()) == live {
		t.Error("two live runs are the same")
	}
}

func TestTheRecordedZoneIsReplayed(t *testing.T) {
	recorded := must(tape.New([]tape.Entry{
		{
			Seq: 1, Ability: "clock", Op: "now",
			Result: must(tape.JSON([]byte(`{"time":"2024-12-31T23:30:00.5-03:30","zone":"NST"}`))),
		},
	}))
	if got := hosttape.NewClock(recorded.Play()).Now().String(); got != "2024-12-31 23:30:00.5 -0330 NST" {
		t.Errorf("got %s", got)
	}
}

func TestSleepWaitsOnlyLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waited []time.Duration
		recorded := decktest.CheckReplay(t, [2]bool{true, true}, func(d tape.Deck) [2]bool {
			ctx, cancel := context.WithTimeout(t.Context(), 90*time.Minute)
			defer cancel()
			clock, start := hosttape.NewClock(d), time.Now()
			defer func() { waited = append(waited, time.Since(start)) }()
			return [2]bool{
				clock.Sleep(ctx, time.Hour) == nil, errors.Is(clock.Sleep(ctx, time.Hour), context.DeadlineExceeded),
			}
		})
		if fmt.Sprint(waited) != "[1h30m0s 0s]" {
			t.Errorf("waited %v", waited)
		}
		decktest.WantError(t, hosttape.NewClock(recorded.Play()).Sleep(t.Context(), time.Minute),
			`recorded "1h0m0s", called with "1m0s"`)
	})
}

func TestAMissEndsLoopsAndFailsThePlayback(t *testing.T) {
	for _, loop := range []func(tape.Deck){
		func(d tape.Deck) {
			clock := hosttape.NewClock(d)
			for start := clock.Now(); clock.Since(start) < time.Hour; {
			}
		},
		func(d tape.Deck) { rand.New(hosttape.NewRandom(d)).Perm(100) },
	} {
		playback := new(tape.Tape).Play()
		loop(playback)
		decktest.WantError(t, playback.Stop(), "exhausted")
	}
}

func liveOnly(d tape.Deck, live fs.FS) fs.FS {
	if _, replaying := d.(*tape.Playback); replaying {
		live = nil
	}
	return hosttape.NewFS(d, live)
}

func TestFSConforms(t *testing.T) {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, fstest.MapFS{
		"a.txt": {Data: []byte("héllo\r\n")}, "empty": {}, "sub/b.bin": {Data: []byte{0, 0xff}},
		"none": {Mode: fs.ModeDir},
	}))
	linked := fstest.MapFS{"a.txt": {Data: []byte("x")}, "link": {Data: []byte("a.txt"), Mode: fs.ModeSymlink}}
	for _, live := range []fs.FS{os.DirFS(dir), linked} {
		decktest.CheckReplay(t, "<nil>", func(d tape.Deck) string {
			return fmt.Sprint(fstest.TestFS(liveOnly(d, live), "a.txt"))
		}, tape.ByRequest)
	}
}

func TestLinks(t *testing.T) {
	live := fstest.MapFS{"a": {Data: []byte("x")}, "link": {Data: []byte("a"), Mode: fs.ModeSymlink}}
	decktest.CheckReplay(t, []any{"a", fs.ModeSymlink, fs.FileMode(0)}, func(d tape.Deck) []any {
		files := liveOnly(d, live)
		return []any{
			must(fs.ReadLink(files, "link")), must(fs.Lstat(files, "link")).Mode(), must(fs.Stat(files, "link")).Mode(),
		}
	})
}

func TestFS(t *testing.T) {
	dir, large := t.TempDir(), strings.Repeat("\xff", 2*tape.SpillSize)
	must(0, os.WriteFile(filepath.Join(dir, "large"), []byte(large), 0o600))
	huge := must(os.Create(filepath.Join(dir, "huge")))
	must(0, errors.Join(huge.Truncate(65<<20), huge.Close()))

	want := []any{
		true, "open gone: file does not exist", true, true,
		"open huge: the file is larger than hosttape's limit of 64 MiB",
	}
	recorded := decktest.CheckReplay(t, want, func(d tape.Deck) []any {
		files := liveOnly(d, os.DirFS(dir))
		_, missing := fs.ReadFile(files, "gone")
		_, outside := files.Open("../x")
		_, tooLarge := files.Open("huge")
		return []any{
			string(must(fs.ReadFile(files, "large"))) == large, missing.Error(), os.IsNotExist(missing),
			errors.Is(outside, fs.ErrInvalid), tooLarge.Error(),
		}
	})

	_, err := fs.ReadFile(hosttape.NewFS(recorded.Play(), os.DirFS(dir)), "large")
	decktest.WantError(t, err, `args.path: recorded "gone", called with "large"`)
	if errors.Is(err, fs.ErrNotExist) {
		t.Error("a mismatch reads as a missing file")
	}
}
