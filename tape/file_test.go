package tape_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func js(text string) tape.Value { return must(tape.JSON([]byte(text))) }

var (
	reloaded  = decktest.Reloaded
	wantError = decktest.WantError
)

func TestEntryLine(t *testing.T) {
	for _, c := range []struct {
		entry tape.Entry
		line  string
	}{
		{tape.Entry{Seq: 1, Ability: "clock", Op: "now", Result: js(`1.50`)},
			`{"ability":"clock","args":null,"op":"now","result":1.5,"seq":1}`},
		{tape.Entry{
			Seq: 3, Within: 2, Ability: "é\n", Op: "read", Args: js(`{"b":1,"a":[]}`), Err: fmt.Errorf("x: %w", io.EOF),
		},
			`{"ability":"é\n","args":{"a":[],"b":1},"error":{"is":["io.EOF"],"message":"x: EOF"},"op":"read","seq":3,"within":2}`},
		{tape.Entry{Seq: 1, Ability: "a", Op: "o", Extra: js(`{"A":1,"direction":"in","state":"whole","z":{}}`)},
			`{"A":1,"ability":"a","args":null,"direction":"in","op":"o","result":null,"seq":1,"state":"whole","z":{}}`},
		{tape.Entry{Seq: 1, Ability: "a", Op: "o", Err: errors.New("\xff")},
			`{"ability":"a","args":null,"error":{"message":{"base64":"/w=="}},"op":"o","seq":1}`},
	} {
		if got := must(c.entry.AppendJSON(nil)); string(got) != c.line {
			t.Errorf("got  %s\nwant %s", got, c.line)
		}
		for _, spelling := range []string{c.line, " " + strings.ReplaceAll(c.line, `":`, `" : `)} {
			parsed := must(tape.ParseEntry([]byte(spelling)))
			if got := must(parsed.AppendJSON(nil)); string(got) != c.line {
				t.Errorf("read back as %s\nwant %s", got, c.line)
			}
		}
	}
}

func TestLargePartsBecomeAttachments(t *testing.T) {
	text := strings.Repeat("line\r\n", tape.SpillSize)
	type binary struct {
		Base64 []byte `json:"base64"`
	}
	result := must(tape.Marshal(map[string]any{
		"a.b": text, "blob": binary{bytes.Repeat([]byte{0xff}, tape.SpillSize)}, "rows": make([]int, tape.SpillSize),
		"small": "x",
	}))
	recorded := must(tape.New([]tape.Entry{
		{Seq: 1, Ability: "file", Op: "copy", Args: must(tape.Marshal(text)), Result: result},
	}))
	path := filepath.Join(t.TempDir(), "new", "t.jsonl")
	if err := recorded.Save(path); err != nil {
		t.Fatal(err)
	}
	if size := len(must(os.ReadFile(path))); size > 1000 {
		t.Errorf("the file has %d bytes", size)
	}
	files := must(filepath.Glob(path + ".attachments/[0-9a-f]*"))
	if len(files) != 3 {
		t.Fatalf("attachments: %v, want 3, the text stored once", files)
	}
	playback := must(tape.Load(path)).Play()
	got := must(playback.Frame("file").Call(context.Background(), "copy", must(tape.Marshal(text))))
	if !got.Equal(result) {
		t.Error("the result changed on its way through the file")
	}

	for _, file := range files {
		whole := must(os.ReadFile(file))
		must(0, os.WriteFile(file, append([]byte{whole[0] ^ 1}, whole[1:]...), 0o600))
		_, err := tape.Load(path)
		wantError(t, err, "line 2", filepath.Base(file), "do not match")
		must(0, os.Remove(file))
		if _, err = tape.Load(path); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("with an attachment missing: %v", err)
		}
		must(0, os.WriteFile(file, whole, 0o600))
	}

	must(0, new(tape.Tape).Save(path))
	if _, err := os.Stat(path + ".attachments"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the old tape's attachments are still there: %v", err)
	}
}

const (
	head  = `{"format":1,"kind":"tape"}` + "\n"
	first = `{"ability":"a","args":1,"op":"o","result":2,"seq":1}` + "\n"
)

func load(t *testing.T, text string) (*tape.Tape, error) {
	path := filepath.Join(t.TempDir(), "t.jsonl")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return tape.Load(path)
}

func TestLoadAcceptsFilesThatEditorsSaved(t *testing.T) {
	plain := head + first
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{
		"\ufeff" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), strings.TrimSpace(plain),
		"\n" + strings.ReplaceAll(plain, "\n", " \n\n"), string(wide),
	} {
		if got := decktest.Text(t, must(load(t, text))); got != plain {
			t.Errorf("%q was read as %q", text, got)
		}
	}
}

func TestLoadRefuses(t *testing.T) {
	change := func(old, new string) string { return head + strings.Replace(first, old, new, 1) }
	for text, want := range map[string]string{
		"":                              "empty",
		first:                           "line 1: this is not a tape",
		"---\nversion: 2\n":             "line 1: this is not a tape",
		`{"format":1,"kind":"run"}`:     `its kind is "run"`,
		`{"format":2,"kind":"tape"}`:    "format 2",
		head + first + first[:20]:       "line 3: invalid JSON",
		head + "<<<<<<< HEAD\n" + first: "line 2: invalid JSON",
		head + first + first:            "same sequence number",
		head + "[]":                     "want a JSON object",
		change(`"args":1,`, ""):         "an entry needs",
		change(`"result":2,`, ""):       "an entry needs",
		change(`"op":"o"`, `"op":3`):    "an entry needs",
		change(`"op"`, `"error":{"message":"x"},"op"`): "an entry needs",
		change(`"result":2`, `"error":"x"`):            `an object with a "message"`,
		change(`"seq":1`, `"seq":0`):                   "1 or more",
		change(`"seq":1`, `"seq":1.5`):                 "whole number",
		change(`"seq":1`, `"seq":1,"within":1`):        "within an earlier",
		change(`"seq":1`, `"seq":1,"seq":2`):           "twice",
		change(`"op"`, `"attachments":[{"form":"text","path":"args","sha256":"../x","size":1}],"op"`):                        `"attachments" must be`,
		change(`"op"`, `"attachments":[{"form":"text","path":"args","sha256":"`+strings.Repeat("0", 64)+`","size":1}],"op"`): "does not have null there",
	} {
		got, err := load(t, text)
		if got != nil {
			t.Errorf("%q gave a tape", text)
		}
		wantError(t, err, "t.jsonl", want)
	}
	if _, err := tape.Load(filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing tape: %v", err)
	}
}

func TestSavingAnOpaqueValueNamesTheEntry(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.jsonl")
	recorded := must(tape.New([]tape.Entry{
		{Seq: 1, Ability: "a", Op: "o", Result: must(tape.Marshal(strings.Repeat("x", tape.SpillSize)))},
		{Seq: 2, Ability: "db", Op: "connect", Result: tape.Opaque(make(chan int))},
	}))
	wantError(t, recorded.Save(path), "entry 2 (db.connect)", "opaque", "chan int")
	if left := must(os.ReadDir(filepath.Dir(path))); len(left) != 0 {
		t.Errorf("it wrote %v", left)
	}
}

func TestSaveLeavesACompleteTapeWhicheverStepFails(t *testing.T) {
	version := func(fill string) *tape.Tape {
		return must(tape.New([]tape.Entry{
			{Seq: 1, Ability: "a", Op: "o", Result: must(tape.Marshal(strings.Repeat(fill, tape.SpillSize)))},
		}))
	}
	before, after := version("a"), version("b")
	for failAt := 1; ; failAt++ {
		dir := t.TempDir()
		path := filepath.Join(dir, "t.jsonl")
		must(0, before.Save(path))
		steps := 0
		stop := durable.Intercept(dir, func(_ durable.Step, do func() error) error {
			steps++
			if steps == failAt {
				return errors.New("disk full")
			}
			return do()
		})
		err := after.Save(path)
		stop()
		got := must(tape.Load(path))
		if tape.Diff(got, after) != nil && (err == nil || tape.Diff(got, before) != nil) {
			t.Fatalf("after step %d failed (%v), the file is not a tape that was saved", failAt, err)
		}
		if steps < failAt {
			if failAt < 5 {
				t.Fatalf("only %d steps were seen", steps)
			}
			return
		}
	}
}

// The file is as the first release wrote it. Never write it again.
func TestFormat1(t *testing.T) {
	const path = "testdata/format1.tape.jsonl"
	recorded := must(tape.Load(path))
	got, want := decktest.Text(t, recorded), strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
	if got != want {
		t.Errorf("it is now saved as\n%s", got)
	}
	playback := recorded.Play()
	rate := must(playback.Frame("rates").Call(t.Context(), "get", js(`{"id":9007199254740993}`)))
	if rate.String() != `"0.19"` {
		t.Error(rate)
	}
	if _, err := playback.Frame("file").Call(t.Context(), "read", js(`"gone"`)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	got = must(tape.As[string](must(playback.Frame("file").Call(t.Context(), "read", js(`"big"`)))))
	if got != strings.Repeat("x", 65536) {
		t.Errorf("got %d bytes", len(got))
	}
	must(0, playback.Stop())
}
