package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/reprise/reprise/ledger"
)

// stream is a back end that can only be read, from its start.
type stream struct {
	ledger.Backend
	io.Reader
}

func (s stream) Lines(context.Context, int64) (io.ReadCloser, int64, error) {
	return io.NopCloser(s.Reader), 0, nil
}

func streamed(r io.Reader) *ledger.Log { return ledger.NewLog(stream{Reader: r}, ledger.Options{}) }

func scanText(t testing.TB, text []byte) (ledger.Summary, error) {
	return streamed(bytes.NewReader(text)).Scan(t.Context(), ledger.ScanOptions{}, nil)
}

func TestEveryChangedByteIsCaught(t *testing.T) {
	text, head := logText(t, 3)
	for i, old := range text {
		line := int64(bytes.Count(text[:i], []byte("\n")) + 1)
		for _, c := range []byte{old ^ 1, old ^ 0x20, old ^ 0x80, '\n', ' ', 0} {
			if c == old {
				continue
			}
			text[i] = c
			summary, err := scanText(t, text)
			switch reported := brokenLine(err); {
			case reported == line || reported == line+1:
			case err == nil && line == head.Line && summary.Head != head: // only an anchor can show this
			default:
				t.Fatalf("byte %d, on line %d, made %q: %+v, %v", i, line, c, summary, err)
			}
		}
		text[i] = old
	}
}

// TestBreaksAnywhere moves the damage across the places where a scan cuts the log into chunks.
func TestBreaksAnywhere(t *testing.T) {
	text, _ := logText(t, 600)
	lines := slices.Collect(bytes.Lines(text))
	second := bytes.Count(text[:16<<10], []byte("\n"))
	third := second + bytes.Count(text[:256<<10], []byte("\n"))
	for _, i := range []int{0, 1, second - 1, second, second + 1, third - 2, third - 1, third, third + 1, 598} {
		for name, c := range map[string]struct {
			with [][]byte
			want int
		}{
			"dropped":  {nil, i + 1},
			"doubled":  {[][]byte{lines[i], lines[i]}, i + 2},
			"changed":  {[][]byte{bytes.Replace(lines[i], []byte("true"), []byte("false"), 1)}, i + 2},
			"replaced": {[][]byte{[]byte("{\"cut\n")}, i + 1},
		} {
			var visited int64
			damaged := bytes.Join(slices.Concat(lines[:i], c.with, lines[i+1:]), nil)
			l := streamed(bytes.NewReader(damaged))
			summary, err := l.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
				visited += int64(len(records))
				return nil
			})
			if want := int64(c.want); brokenLine(err) != want || visited != want-1 || summary.Records != visited {
				t.Errorf("line %d %s: visited %d and got %v, want a break at %d", i+1, name, visited, err, want)
			}
		}
	}
}

func TestBrokenLineMessages(t *testing.T) {
	const first = `{"format":1,"kind":"unheard of","prev_sha256":null,"timestamp":1}`
	edit := func(old, new string) string { return strings.Replace(first, old, new, 1) + "\n" }
	hash := ledger.Sum([]byte(first)).String()
	for text, want := range map[string]string{
		"hello\n":                           "line 1 is not JSON",
		"hello":                             "line 1 is not JSON",
		"[1]\n":                             "expected a JSON object",
		`{"a":1}`:                           `has no "format" member`,
		"\xff\xfe{\x00\n\x00":               "UTF-16",
		"\xfe\xff\x00{\x00\n":               "UTF-16",
		first + "x":                         "line 1 is not JSON",
		first + "\n" + first:                "line 2 starts a new chain",
		first + "\n\xef\xbb\xbf\n":          "line 2 is not JSON",
		edit(":1,", ": 1,"):                 "reformatted",
		edit(":1,", ":0,"):                  "format is not a version",
		edit(":1,", `:"1",`):                "format is not a version",
		edit(`"unheard of"`, `""`):          "kind is not a name",
		edit(`"unheard of"`, `7`):           "kind is not a name",
		edit(":1}", ":1.5}"):                "timestamp",
		edit(`,"timestamp":1`, ""):          `has no "timestamp" member`,
		edit("null", `"`+hash+`"`):          "start of the log is missing",
		edit("null", "false"):               "neither null nor",
		edit("null", `"`+zeros+`"`):         "neither null nor",
		first + "\n" + edit("null", `"ab"`): "neither null nor",
		first + "\n" + edit("null", `"`+strings.ToUpper(hash)+`"`): "neither null nor",
	} {
		if _, err := scanText(t, []byte(text)); brokenLine(err) == 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if summary, err := scanText(t, []byte(first)); err != nil || summary.Records != 1 {
		t.Errorf("a record of an unknown kind: %+v, %v", summary, err)
	}
}

var zeros = strings.Repeat("0", 64)

func TestNewerFormat(t *testing.T) {
	text, _ := logText(t, 1)
	for _, newer := range []string{`{"format":2}`, `{ "z": 1e3, "format": 12 }` + "\n"} {
		path := writeLog(t, append(text, newer...))
		_, scanErr := verify(t, path)
		_, openErr := ledger.OpenFile(t.Context(), path, writing)
		for _, err := range []error{scanErr, openErr} {
			if !errors.Is(err, ledger.ErrNewerFormat) || brokenLine(err) != 0 || !strings.Contains(err.Error(), "line 2") {
				t.Errorf("%s: got %v", newer, err)
			}
		}
	}
}

// A record whose version was changed afterwards is tampering, not a reason to upgrade.
func TestChangedFormatIsABreak(t *testing.T) {
	text, _ := logText(t, 3)
	if _, err := scanText(t, bytes.Replace(text, []byte(`"format":1`), []byte(`"format":3`), 1)); brokenLine(err) != 2 {
		t.Errorf("got %v, want a break at line 2", err)
	}
}

func TestFailedReadIsNotTheEnd(t *testing.T) {
	text, _ := logText(t, 50)
	firstLine := bytes.IndexByte(text, '\n') + 1
	for _, cause := range []error{
		errors.New("bad sector"), io.ErrUnexpectedEOF, fmt.Errorf("connection lost: %w", io.EOF),
	} {
		for _, at := range []int{0, 10, firstLine - 1, firstLine, 16 << 10, len(text)} {
			r := io.MultiReader(iotest.HalfReader(bytes.NewReader(text[:at])), iotest.ErrReader(cause))
			summary, err := streamed(r).Scan(t.Context(), ledger.ScanOptions{}, nil)
			if !errors.Is(err, cause) || summary.Torn != 0 {
				t.Errorf("%v after %d bytes: got %+v, %v", cause, at, summary, err)
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessLineIsRefused(t *testing.T) {
	_, err := streamed(endless{}).Scan(t.Context(), ledger.ScanOptions{}, nil)
	if brokenLine(err) != 1 || !strings.Contains(err.Error(), "longer than 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestParallelScanKeepsOrder(t *testing.T) {
	text, head := logText(t, 3000)
	stop := errors.New("enough")
	for _, failAt := range []int64{0, 1, 1500} {
		var next, progress int64 = 1, 0
		opts := ledger.ScanOptions{Progress: func(done, _ int64) { progress = done }}
		summary, err := streamed(bytes.NewReader(text)).ScanParallel(t.Context(), opts, func() ledger.Worker {
			var prepared []int64
			return ledger.Worker{
				Prepare: func(records []ledger.Record) error {
					prepared = prepared[:0]
					for _, r := range records {
						prepared = append(prepared, r.Line)
						if r.Line == failAt {
							return stop
						}
					}
					return nil
				},
				Visit: func([]ledger.Record) error {
					for _, line := range prepared {
						next++
						if line != next-1 {
							return fmt.Errorf("visited line %d out of turn", line)
						}
					}
					return nil
				},
			}
		})
		if failAt == 0 && (err != nil || summary.Head != head || next != 3001 || progress != int64(len(text))) ||
			failAt > 0 && (!errors.Is(err, stop) || next > failAt || summary.Records != next-1) {
			t.Errorf("failing at %d: reached line %d and byte %d with %+v, %v", failAt, next, progress, summary, err)
		}
	}
}

func TestScanAllocatesNothingPerRecord(t *testing.T) {
	text, _ := logText(t, 10_000)
	allocations := testing.AllocsPerRun(1, func() {
		l := streamed(bytes.NewReader(text))
		_, err := l.Scan(t.Context(), ledger.ScanOptions{}, func(records []ledger.Record) error {
			for i := range records {
				if _, ok := records[i].Digest("journal_sha256"); !ok || !records[i].IsKind("run") {
					return errors.New("misread a record")
				}
			}
			return nil
		})
		must(t, err)
	})
	if allocations > 1000 {
		t.Errorf("10,000 records took %v allocations", allocations)
	}
}

func TestZeroRecord(t *testing.T) {
	var r ledger.Record
	if r.Kind() != "" || r.IsKind("run") || !r.Time().IsZero() || !r.Prev().IsZero() || r.Member("kind") != nil {
		t.Error("the zero Record has members")
	}
}
