package catalog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/faulttest"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/tape"
)

func init() { attachFrom = 2 * tape.SpillSize }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sample returns the operation that the tests store as number n, with a body of about size bytes.
func sample(n, size int) *recording.Operation {
	return &recording.Operation{
		Seq: n, Direction: recording.In, Connection: 7, Destination: "http://127.0.0.1:8080", State: recording.Complete,
		Start: time.UnixMicro(1_700_000_000_000_000 + int64(n)), Duration: 1500 * time.Microsecond,
		Exchange: &http1.Exchange{
			Request: httpmsg.Request{Method: "GET", URL: fmt.Sprint("http://shop/", n), Message: httpmsg.Message{
				Header: httpmsg.Header{{Name: "host", Value: "shop"}},
			}},
			Response: &httpmsg.Response{Status: 200, Message: httpmsg.Message{
				Header: httpmsg.Header{{Name: "Content-Type", Value: "application/json"}},
				Body:   httpmsg.Body{Data: []byte("[" + strings.Repeat(`{"name":"teapot"},`, size/18) + "1]")},
			}},
		},
	}
}

func save(t testing.TB, c Catalog, opts Options, ops ...*recording.Operation) {
	t.Helper()
	w := must(c.Create(opts))
	for _, op := range ops {
		w.Add(op)
	}
	if _, err := w.Finish(Ending{}); err != nil {
		t.Fatal(err)
	}
}

func readAll(
	c Catalog, ref string,
) (r *recording.Recording, ops []*recording.Operation, digest recording.Digest, err error) {
	if r, err = c.Open(ref); err != nil {
		return nil, nil, digest, err
	}
	defer r.Close()
	digest, err = r.Visit(context.Background(), func(op *recording.Operation, _ recording.Line) error {
		ops = append(ops, op)
		return nil
	})
	return r, ops, digest, err
}

func TestRoundTrip(t *testing.T) {
	build := func() []*recording.Operation {
		refused := sample(2, 0)
		binary := sample(4, 0)
		refused.Direction = recording.Out
		refused.State = recording.Incomplete
		refused.Reason = "connection refused"
		http1.Of(refused).Response = nil
		http1.Of(binary).Response.Header = nil
		http1.Of(binary).Response.Body.Data = bytes.Repeat([]byte{0xff, '\r', '\n'}, attachFrom/2)
		http1.Of(binary).Request.Body = httpmsg.Body{Data: make([]byte, attachFrom), Chunks: []int{5, attachFrom - 5}}
		binary.State = recording.Pipelined
		binary.Reason = "why"
		return []*recording.Operation{sample(1, 10), refused, sample(3, 2*attachFrom), binary}
	}
	c := Catalog{Dir: t.TempDir()}
	save(t, c, Options{Name: "a", Header: recording.Header{Source: recording.Relay, StartedService: true}}, build()...)
	r, ops, digest, err := readAll(c, "a")
	if err != nil || !reflect.DeepEqual(build(), ops) {
		t.Fatalf("%v\n%.2000s", err, cmp.Diff(build(), ops))
	}
	want := recording.Summary{
		Inbound:  3,
		Outbound: 1,
		States:   map[recording.State]int{recording.Complete: 2, recording.Incomplete: 1, recording.Pipelined: 1},
	}
	if !reflect.DeepEqual(r.Summary, want) || r.Interrupted || !r.StartedService {
		t.Errorf("%+v", r)
	}
	file := must(os.ReadFile(r.Path))
	if digest != sha256.Sum256(file) || len(file) > 4000 {
		t.Errorf("the digest is not the file's, or its %d bytes hold the large bodies", len(file))
	}

	r = must(c.Open("a"))
	defer r.Close()
	for s := r.Scan(); s.Next(); {
		line := s.Line()
		entry := must(tape.ParseEntry([]byte(line.Text)))
		if got := string(must(entry.AppendJSON(nil))); got != line.Text {
			t.Errorf("a tape encodes %s\nas %s", line.Text, got)
		}
		must(0, entry.Fetch(func(sum [sha256.Size]byte) ([]byte, error) {
			return os.ReadFile(recording.AttachmentPath(r.Path, sum))
		}))
		inline := recording.Encoder{AttachFrom: math.MaxInt}
		if !bytes.Equal(must(entry.AppendJSON(nil)), must(inline.Append(nil, ops[line.Seq-1]))) {
			t.Errorf("operation %d differs when a tape fetches it", line.Seq)
		}
		if !reflect.DeepEqual(must(r.At(line.Offset)), ops[line.Seq-1]) {
			t.Errorf("operation %d differs when read by offset", line.Seq)
		}
	}
	attachment := must(filepath.Glob(r.Path + ".attachments/[0-9a-f]*"))[0]
	must(0, os.WriteFile(attachment, []byte("x"), 0o600))
	if _, _, _, err := readAll(c, "a"); !errors.Is(err, recording.ErrDamaged) {
		t.Errorf("with a changed attachment: %v", err)
	}
}

func TestFilesArePrivateAndHoldNoSecret(t *testing.T) {
	c := Catalog{Dir: filepath.Join(t.TempDir(), "data")}
	op := sample(1, 0)
	http1.Of(op).Request.Header = httpmsg.Header{{Name: "Authorization", Value: "Bearer hunter2-token"}}
	http1.Of(op).Response.Body.Data = []byte(`{"ssn":"hunter2","pad":"` + strings.Repeat("x", attachFrom) + `"}`)
	op.State = recording.Incomplete
	op.Reason = "Get /?token=hunter2: refused"
	op.Destination = "http://me:hunter2@h"
	save(t, c, Options{Header: recording.Header{Redaction: recording.Redaction{Paths: []string{"body.ssn"}}}}, op)
	must(0, filepath.WalkDir(c.Dir, func(path string, d fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("hunter2")) {
			t.Errorf("%s holds the secret", path)
		}
		if mode := must(d.Info()).Mode(); mode&0o077 != 0 && filepath.Separator == '/' {
			t.Errorf("%s is %v", path, mode)
		}
		return err
	}))
}

func TestEditedFiles(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	save(t, c, Options{Name: "a"}, sample(1, 0), sample(2, 0), sample(3, 0))
	r, _, whole, _ := readAll(c, "a")
	text := string(must(os.ReadFile(r.Path)))
	l := strings.SplitAfter(text, "\n")
	for _, e := range []struct {
		name, text  string
		operations  int
		interrupted bool
		err         string
	}{
		{"with a BOM and CRLF", "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n\r\n"), 3, false, ""},
		{"saved as UTF-16", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)), 3,
			false, ""},
		{"no ability", strings.Replace(text, `"ability":"http",`, "", 1), 0, false, `needs "ability"`},
		{"no last line end", strings.TrimSpace(text), 3, false, ""},
		{"killed", l[0] + l[1] + l[2], 2, true, ""},
		{"torn", l[0] + l[1] + l[2][:40], 1, true, ""},
		{"only a header", l[0], 0, true, ""},
		{"a bad line is not the end", l[0] + l[1][:40] + "\n" + l[2], 0, true, "operation 1: the recording is damaged"},
		{"dropped", l[0] + l[1] + l[2] + l[4], 2, false, "it has 2 operations and its last line says 3"},
		{"swapped", l[0] + l[2] + l[1] + l[3] + l[4], 0, false, "its seq is 2"},
		{"added to", text + l[3], 3, true, "something follows its last line"},
		{"unknown state", strings.Replace(text, `"state":"complete"`, `"state":"fine"`, 1), 0, false,
			`"fine" is not a state`},
		{"newer", strings.Replace(text, `"format":2`, `"format":3`, 1), 0, false, "upgrade reprise"},
		{"empty", "", 0, false, "not the header of a recording"},
	} {
		must(0, os.WriteFile(r.Path, []byte(e.text), 0o600))
		got, ops, digest, err := readAll(c, "a")
		if (err == nil) != (e.err == "") || !strings.Contains(fmt.Sprint(err), e.err) || len(ops) != e.operations ||
			got != nil && got.Interrupted != e.interrupted {
			t.Errorf("%s: %d operations, %v, %+v", e.name, len(ops), err, got)
		}
		if same := e.err == "" && !e.interrupted; (digest == whole) != same {
			t.Errorf("%s: same digest is %v", e.name, !same)
		}
	}
}

func TestCheckAgainstTheAuditLog(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	save(t, c, Options{Name: "a"}, sample(1, 20), sample(2, 20))
	save(t, c, Options{Name: "b"}, sample(1, 20))
	r, _, _, _ := readAll(c, "a")
	text := string(must(os.ReadFile(r.Path)))
	log := string(must(os.ReadFile(c.AuditPath())))
	newHeader := string(must(recording.Header{ID: recording.NewID(), Source: recording.Relay}.Line()))
	if strings.Contains(log, "teapot") || !strings.Contains(log, `"inbound":2,"kind":"recording"`) {
		t.Errorf("the log is %s", log)
	}
	for _, e := range []struct {
		name, text, log  string
		checked, damaged bool
	}{
		{"as recorded", text, log, true, false},
		{"a changed body", strings.Replace(text, "teapot", "kettle", 1), log, false, true},
		{"a changed id", strings.Replace(text, r.ID, recording.NewID(), 1), log, false, true},
		{"made to look interrupted", strings.Join(strings.SplitAfter(text, "\n")[:2], ""), log, false, true},
		{"a new header", newHeader + strings.SplitAfterN(text, "\n", 2)[1], log, false, true},
		{"a new header and no end", newHeader + strings.SplitAfter(text, "\n")[1], log, false, true},
		{"copied here", text, "", false, false},
		{"a changed log", text, strings.Replace(log, `"inbound":2`, `"inbound":3`, 1), false, true},
	} {
		must(0, errors.Join(os.WriteFile(r.Path, []byte(e.text), 0o600),
			os.WriteFile(c.AuditPath(), []byte(e.log), 0o600)))
		r, _, digest, _ := readAll(c, "a")
		checked, err := c.Check(t.Context(), r, digest)
		if checked != e.checked || errors.Is(err, recording.ErrDamaged) != e.damaged || !e.damaged && err != nil {
			t.Errorf("%s: %v, %v", e.name, checked, err)
		}
	}
}

func TestCatalog(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	if _, err := c.Open(Latest); !errors.Is(err, ErrNotFound) {
		t.Error(err)
	}
	save(t, c, Options{Name: "z"}, sample(1, 0))
	w := must(c.Create(Options{Name: "a"}))
	entries := must(c.List())
	if len(entries) != 2 || entries[0].Running || !entries[1].Running {
		t.Errorf("%+v", entries)
	}
	if _, err := c.Create(Options{Name: "a", Overwrite: true}); !errors.Is(err, ErrExists) {
		t.Errorf("overwriting a running recording: %v", err)
	}
	must(w.Finish(Ending{}))
	for ref, want := range map[string]string{"z": "z", Latest: "a", entries[0].ID: "z"} {
		if r, _, _, err := readAll(c, ref); err != nil || r.Name != want {
			t.Errorf("%s is %+v, %v", ref, r, err)
		}
	}
	for _, name := range []string{"../x", "a/b", "..", "-a", "Latest", "a b", "a\n"} {
		if _, err := c.Create(Options{Name: name}); !errors.Is(err, ErrBadName) {
			t.Errorf("%q: %v", name, err)
		}
	}
	if _, err := c.Create(Options{Name: "z"}); !errors.Is(err, ErrExists) {
		t.Error(err)
	}
	must(0, must(c.Create(Options{Name: "z", Overwrite: true})).Discard())
	if r, _, _, err := readAll(c, "z"); err != nil || r.ID != entries[0].ID {
		t.Errorf("a discarded overwrite left %+v, %v", r, err)
	}
	save(t, c, Options{Name: "z", Overwrite: true}, sample(1, 0), sample(2, 0))
	if entries := must(c.List()); len(entries) != 2 || entries[1].Name != "z" || entries[1].Summary.Inbound != 2 {
		t.Errorf("after overwriting: %+v", entries)
	}
	unanswered := sample(1, 0)
	unanswered.State = recording.Incomplete
	http1.Of(unanswered).Response = nil
	save(t, c, Options{Name: "z", Overwrite: true}, unanswered)
	if entries := must(c.List()); len(entries) != 3 || entries[1].Name != "z."+entries[1].ID {
		t.Errorf("after overwriting with nothing to replay: %+v", entries)
	}
}

func TestOnlyOneConcurrentCreateGetsTheName(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	writers := make(chan *Writer, 8)
	var wg sync.WaitGroup
	for range cap(writers) {
		wg.Go(func() {
			if w, err := c.Create(Options{Name: "a"}); err == nil {
				writers <- w
			} else if !errors.Is(err, ErrExists) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if len(writers) != 1 {
		t.Fatalf("%d writers got the name", len(writers))
	}
	must((<-writers).Finish(Ending{}))
}

func TestEveryFault(t *testing.T) {
	want := func() []*recording.Operation {
		large := sample(2, 0)
		http1.Of(large).Response.Header = nil
		http1.Of(large).Response.Body.Data = bytes.Repeat([]byte("x"), attachFrom)
		return []*recording.Operation{sample(1, 0), large, sample(3, 0)}
	}
	faulttest.Each(t, func(t *testing.T, dir string, broken func(func())) {
		c := Catalog{Dir: dir}
		save(t, c, Options{Name: "a"}, sample(1, 0))
		old := must(c.List())[0].ID
		var id string
		var summary recording.Summary
		var failure error
		broken(func() {
			var w *Writer
			w, failure = c.Create(Options{Name: "a", Overwrite: true})
			if failure != nil {
				return
			}
			for _, op := range want() {
				w.Add(op)
			}
			id = w.Header.ID
			summary, failure = w.Finish(Ending{})
		})
		_, ops, _, oldErr := readAll(c, old)
		oldKept := oldErr == nil && len(ops) == 1
		if id == "" {
			if !oldKept {
				t.Fatalf("the old recording is gone: %v", oldErr)
			}
			return
		}
		r, ops, digest, err := readAll(c, id)
		if err != nil || len(ops) > 0 && !reflect.DeepEqual(ops, want()[:len(ops)]) {
			t.Fatalf("what is left is not a prefix of the traffic: %v", err)
		}
		if checked, err := c.Check(t.Context(), r, digest); err != nil || failure == nil && !checked {
			t.Errorf("checked is %v, with %v", checked, err)
		}
		whole := len(ops) == 3 && !r.Interrupted
		if !whole && (failure == nil || !oldKept) {
			t.Errorf("%d operations, with error %v; old one kept: %v", len(ops), failure, oldKept)
		}
		if summary.Lost+summary.Operations() != 3 || !r.Interrupted && r.Summary.Lost != 3-len(ops) {
			t.Errorf("%d operations are stored, and the summary is %+v", len(ops), summary)
		}
	})
}

func TestStalledDiskReportsLostOperations(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	resume := make(chan struct{})
	var reported error
	w := must(c.Create(Options{StallTimeout: time.Millisecond, OnFailure: func(err error) { reported = err }}))
	defer durable.Intercept(c.Dir, func(_ durable.Step, do func() error) error { <-resume; return do() })()
	const total = 3 * queueBytes / (256 << 10)
	for n := range total {
		op := sample(n, 0)
		http1.Of(op).Response.Body.Data = append(make([]byte, 0, 256<<10), '1')
		if n == 0 {
			op = sample(n, flushSize) // its write is where the disk stops
		}
		w.Add(op)
	}
	close(resume)
	summary, err := w.Finish(Ending{})
	if !errors.Is(err, errStalled) || reported == nil || summary.Lost == 0 || summary.Lost+summary.Operations() != total {
		t.Errorf("%+v, %v, %v", summary, err, reported)
	}
}

func TestLargeOperationDoesNotBlockSmallOnes(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	w := must(c.Create(Options{}))
	stuck := make(chan struct{})
	resume := make(chan struct{})
	once := sync.OnceFunc(func() { close(stuck) })
	defer durable.Intercept(c.Dir, func(_ durable.Step, do func() error) error { once(); <-resume; return do() })()
	w.Add(sample(1, 0))
	<-stuck
	large := sample(2, 0)
	http1.Of(large).Response.Body.Data = append(make([]byte, 0, queueBytes), '1')
	w.Add(large)
	w.Add(sample(3, 0))
	close(resume)
	if summary := must(w.Finish(Ending{})); summary.Inbound != 3 {
		t.Errorf("%+v", summary)
	}
}

func TestFullDisk(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	reported := make(chan error, 1)
	w := must(c.Create(Options{Name: "a", OnFailure: func(err error) { reported <- err }}))
	defer durable.Intercept(c.Dir, func(s durable.Step, do func() error) error {
		if s.Op == durable.OpWrite && s.Size > 1000 {
			return &durable.Torn{After: 500, Err: syscall.ENOSPC}
		}
		return do()
	})()
	w.Add(sample(1, 2000))
	if err := <-reported; !errors.Is(err, syscall.ENOSPC) {
		t.Error(err)
	}
	w.Add(sample(2, 0))
	if _, err := w.Finish(Ending{}); !errors.Is(err, syscall.ENOSPC) {
		t.Error(err)
	}
	if r, ops, _, err := readAll(c, "a"); err != nil || len(ops) != 0 || r.Summary.Lost != 2 {
		t.Errorf("%+v, %v", r, err)
	}
}

func BenchmarkWrite(b *testing.B) {
	w := must(Catalog{Dir: b.TempDir()}.Create(Options{}))
	op := sample(1, 1000)
	for b.Loop() {
		// One allocation holds both, as it does in the decoder.
		both := &struct {
			op       recording.Operation
			exchange http1.Exchange
		}{*op, *http1.Of(op)}
		both.op.Exchange = &both.exchange
		w.Add(&both.op)
	}
	must(w.Finish(Ending{}))
}

func BenchmarkRead(b *testing.B) {
	c := Catalog{Dir: b.TempDir()}
	ops := make([]*recording.Operation, 1000)
	for i := range ops {
		ops[i] = sample(i, 1000)
	}
	save(b, c, Options{Name: "a"}, ops...)
	for b.Loop() {
		if _, _, _, err := readAll(c, "a"); err != nil {
			b.Fatal(err)
		}
	}
}
