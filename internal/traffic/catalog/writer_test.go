package catalog

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

func TestSpooledBodyIsRedactedAndStored(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	w := must(c.Create(Options{Name: "a"}))
	op := sample(1, 0)
	body := &http1.Of(op).Response.Body
	padding := bytes.Repeat([]byte(" "), spoolBytes+1<<20)
	body.Data = append(padding, `{"password":"hunter2"}`...)
	body.Spool(w.Budget)
	w.Add(op)
	must(w.Finish(Ending{}))
	_, ops, _, err := readAll(c, "a")
	rest, padded := bytes.CutPrefix(http1.Of(must(ops, err)[0]).Response.Body.Data, padding)
	if !padded || !bytes.HasPrefix(rest, []byte(`{"password":`)) || bytes.Contains(rest, []byte("hunter2")) {
		t.Errorf("after the padding: %.100q", rest)
	}
}

func TestBodyThatCouldNotBeSpooledIsCountedAsLost(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	w := must(c.Create(Options{Name: "a"}))
	large := sample(2, 1<<20)
	http1.Of(large).Response.Body.Spool(spool.NewBudget(0, filepath.Join(c.Dir, "absent"), 0))
	w.Add(sample(1, 0))
	w.Add(large)
	w.Add(sample(3, 0))
	summary, err := w.Finish(Ending{})
	if !errors.Is(err, fs.ErrNotExist) || summary.Inbound != 1 || summary.Lost != 2 {
		t.Errorf("%+v, %v", summary, err)
	}
}

func TestLargeOperationsOutwaitASlowWriter(t *testing.T) {
	c := Catalog{Dir: t.TempDir()}
	w := must(c.Create(Options{StallTimeout: time.Millisecond}))
	stuck := make(chan struct{})
	resume := make(chan struct{})
	once := sync.OnceFunc(func() { close(stuck) })
	defer durable.Intercept(c.Dir, func(_ durable.Step, do func() error) error { once(); <-resume; return do() })()
	w.Add(sample(1, 0))
	<-stuck
	heavy := append(make([]byte, 0, queueBytes), '1')
	// The first has room, and the last is one too many.
	for n := range maxOverflow + 2 {
		op := sample(n, 0)
		http1.Of(op).Response.Body.Data = heavy
		w.Add(op)
	}
	close(resume)
	if summary, err := w.Finish(Ending{}); summary.Lost != 1 || !errors.Is(err, errStalled) {
		t.Errorf("%+v, %v", summary, err)
	}
}
