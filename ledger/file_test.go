package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/ledger"
)

func TestFileLog(t *testing.T) {
	ledgertest.Log(t, func(t *testing.T) ledgertest.OpenLog {
		path := filepath.Join(t.TempDir(), "audit.jsonl")
		return func(ctx context.Context, opts ledger.Options) (*ledger.Log, error) {
			return ledger.OpenFile(ctx, path, opts)
		}
	})
}

// appendOne appends from a new handle, and checks the line it is told against a scan.
func appendOne(t *testing.T, path string, wantLine int64) {
	t.Helper()
	at, err := openLog(t, path, writing).Append(t.Context(), runDrafts(1)...)
	must(t, err)
	if summary, err := verify(t, path); err != nil || summary.Torn != 0 || summary.Head != at[0] || at[0].Line != wantLine {
		t.Fatalf("appended at %v, want line %d; then scanned %+v, %v", at[0], wantLine, summary, err)
	}
}

func TestLogSavedByAnEditor(t *testing.T) {
	for _, n := range []int{1, 3} {
		raw, head := logText(t, n)
		text := string(raw)
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for name, variant := range map[string]string{
			"byte-order mark":       "\ufeff" + text,
			"BOM on its own line":   "\ufeff\r\n" + crlf,
			"CRLF":                  crlf,
			"blank lines":           "\n" + strings.ReplaceAll(text, "\n", "\n \t\r\n\n"),
			"spaces at the end":     text + "  ",
			"no last line end":      "\ufeff" + strings.TrimSuffix(text, "\n"),
			"half of the last CRLF": strings.TrimSuffix(crlf, "\n"),
		} {
			t.Run(name, func(t *testing.T) {
				path := writeLog(t, []byte(variant))
				l := openLog(t, path, ledger.Options{})
				summary, scanErr := verify(t, path)
				last, recordErr := l.Record(t.Context(), head.Line)
				got, headErr := l.Head(t.Context())
				err := errors.Join(scanErr, recordErr, headErr)
				if err != nil || summary.Torn != 0 || summary.Head != head || last.Position != head || got != head {
					t.Fatalf("scanned %+v, read %v, head %v (%v); want %v", summary, last.Position, got, err, head)
				}
				appendOne(t, path, head.Line+1)
				if !strings.HasPrefix(string(readFile(t, path)), variant) || len(glob(t, path+".*")) != 0 {
					t.Error("the append changed what was there, or set it aside")
				}
			})
		}
	}
	for _, empty := range []string{"", "\ufeff", "\r\n\n", " "} {
		appendOne(t, writeLog(t, []byte(empty)), 1)
	}
}

func TestTruncatedLastLineIsTorn(t *testing.T) {
	text, _ := logText(t, 2)
	for size := range len(text) {
		whole := bytes.LastIndexByte(text[:size+1], '\n') + 1
		summary, err := scanText(t, text[:size])
		if err != nil || summary.Torn != int64(max(size-whole, 0)) ||
			summary.Records != int64(bytes.Count(text[:whole], []byte("\n"))) {
			t.Fatalf("cut to %d bytes: %+v, %v", size, summary, err)
		}
	}
}

func TestTornLineIsSetAside(t *testing.T) {
	text, _ := logText(t, 2)
	for _, before := range [][]byte{nil, text} {
		for _, tail := range []string{
			"{",
			string(text[:200]),
			"\x00\x00\x00",
			string(text[:200]) + "\x00\x00",
			`{"a": "é`[:8],
			strings.Repeat(`{"a":`, 5000),
		} {
			path := writeLog(t, slices.Concat(before, []byte(tail)))
			records := int64(bytes.Count(before, []byte("\n")))
			if summary, err := verify(t, path); err != nil || summary.Torn != int64(len(tail)) || summary.Records != records {
				t.Fatalf("%.20q: %+v, %v", tail, summary, err)
			}
			var told []string
			l := openLog(t, path, ledger.Options{Write: true, OnTorn: func(path string) { told = append(told, path) }})
			_, err := l.Append(t.Context(), runDrafts(1)...)
			must(t, err)
			if len(told) != 1 || !slices.Equal(told, glob(t, path+".*")) || string(readFile(t, told[0])) != tail {
				t.Fatalf("%.20q was set aside in %q", tail, told)
			}
			appendOne(t, path, records+2)
		}
	}
}

func TestFileThatIsNotALogIsNotChanged(t *testing.T) {
	text, _ := logText(t, 2)
	for _, other := range []string{
		"my notes",
		"my notes\n",
		"my\n{notes",
		`{"a":1}`,
		"{\n  \"a\": 1\n}",
		string(text) + "{\"cut\n",
		string(text[:len(text)-1]) + "x",
	} {
		path := writeLog(t, []byte(other))
		_, err := ledger.OpenFile(t.Context(), path, writing)
		if brokenLine(err) == 0 || string(readFile(t, path)) != other || len(glob(t, path+".*")) != 0 {
			t.Errorf("%.20q: %v", other, err)
		}
	}
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "absent", "audit.jsonl"), os.DevNull} {
		if _, err := ledger.OpenFile(t.Context(), path, writing); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestHint(t *testing.T) {
	path := writeLog(t, nil)
	_, err := openLog(t, path, writing).Append(t.Context(), runDrafts(600)...)
	must(t, err)
	text, hint := readFile(t, path), readFile(t, path+".hint")
	shorter, _ := logText(t, 3)
	for name, c := range map[string]struct {
		log, hint []byte
		lines     int64
	}{
		"valid":           {text, hint, 600},
		"empty":           {text, nil, 600},
		"another line":    {text, bytes.Replace(hint, []byte("0600 "), []byte("0700 "), 1), 600},
		"log cut":         {shorter, hint, 3},
		"log now in CRLF": {bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")), hint, 600},
	} {
		t.Run(name, func(t *testing.T) {
			path := writeLog(t, c.log)
			must(t, os.WriteFile(path+".hint", c.hint, 0o600))
			appendOne(t, path, c.lines+1)
			appendOne(t, path, c.lines+2)
		})
	}

	// With the start of the log blanked, an append gets the right line number only by using the hint.
	copy(text, bytes.Repeat([]byte(" "), 100_000))
	must(t, os.WriteFile(path, text, 0o600))
	if at, err := openLog(t, path, writing).Append(t.Context(), runDrafts(1)...); err != nil || at[0].Line != 601 {
		t.Errorf("appended at %v (%v), so the hint was not used", at, err)
	}
}

func TestLogReplacedOrRemovedWhileOpen(t *testing.T) {
	long, _ := logText(t, 4200)
	path := writeLog(t, long)
	l := openLog(t, path, writing)
	_, err := l.Record(t.Context(), 4150)
	must(t, err)
	must(t, os.Rename(writeLog(t, bytes.ReplaceAll(long, []byte("\n"), []byte("\r\n"))), path))
	if r, err := l.Record(t.Context(), 4150); err != nil || string(r.Raw) != strings.Split(string(long), "\n")[4149] {
		t.Errorf("read %s (%v)", r.Raw, err)
	}
	short, _ := logText(t, 2)
	must(t, os.Rename(writeLog(t, short), path))
	if at, err := l.Append(t.Context(), runDrafts(1)...); !errors.Is(err, ledger.ErrCut) {
		t.Errorf("appended to a shorter file at %v (%v)", at, err)
	}
	must(t, os.Remove(path))
	if _, err := l.Append(t.Context(), runDrafts(1)...); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("appending to a removed log: %v", err)
	}
}

func TestWaitForTheLockCanBeCancelled(t *testing.T) {
	path := writeLog(t, nil)
	l := openLog(t, path, writing)
	held, err := durable.OpenLocked(t.Context(), path, os.O_RDWR, durable.Exclusive)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := l.Append(ctx, runDrafts(1)...); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	must(t, held.Close())
	appendOne(t, path, 1)
}
