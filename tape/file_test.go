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

	"github.com/reprise/reprise/tape"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func js(text string) tape.Value { return must(tape.JSON([]byte(text))) }

func reloaded(t testing.TB, recorded *tape.Tape) *tape.Tape {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.jsonl")
	if err := recorded.Save(path); err != nil {
		t.Fatal(err)
	}
	return must(tape.Load(path))
}

func wantError(t testing.TB, err error, parts ...string) {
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

func TestEntryLine(t *testing.T) {
	for _, c := range []struct {
		entry tape.Entry
		line  string
	}{
		{tape.Entry{Seq: 1, Ability: "clock", Op: "now", Result: js(`1.50`)},
			`{"ability":"clock","args":null,"op":"now","result":1.5,"seq":1}`},
		{tape.Entry{Seq: 3, Within: 2, Ability: "é\n", Op: "read", Args: js(`{"b":1,"a":[]}`), Err: fmt.Errorf("x: %w", io.EOF)},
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
		"a.b": text, "blob": binary{bytes.Repeat([]byte{0xff}, tape.SpillSize)}, "rows": make([]int, tape.SpillSize), "small": "x",
	}))
	recorded := must(tape.New([]tape.Entry{{Seq: 1, Ability: "file", Op: "copy", Args: must(tape.Marshal(text)), Result: result}}))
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
	if got := must(playback.Frame("file").Call(context.Background(), "copy", must(tape.Marshal(text)))); !got.Equal(result) {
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

func TestRecordSaveLoadPlay(t *testing.T) {
	double := func(d tape.Deck) func(context.Context, int) (int, error) {
		return tape.Func(d, "math", "double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })
	}
	recorder := tape.NewRecorder(tape.AsStored)
	must(double(recorder)(t.Context(), 21))
	playback := reloaded(t, recorder.Tape()).Play()
	if got := must(double(playback)(t.Context(), 21)); got != 42 || playback.Stop() != nil {
		t.Errorf("got %d, %v", got, playback.Stop())
	}
}
