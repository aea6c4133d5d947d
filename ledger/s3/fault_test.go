package s3_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/s3"
)

type handling int

const (
	forwarded  handling = iota
	refused             // the server never sees the request
	unanswered          // the server acts, and the client is told that it failed
	answered            // by the test itself
)

// through returns location by way of a proxy that asks decide about each request.
func (b bucket) through(t *testing.T, location string, decide func(http.ResponseWriter, *http.Request) handling) string {
	target, err := url.Parse(b.Endpoint)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch decide(w, r) {
		case forwarded:
			proxy.ServeHTTP(w, r)
		case unanswered:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			fallthrough
		case refused:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return location + "?endpoint=" + server.URL
}

// everyRequestFails breaks each request of a put and a removal in turn, apart from those on leases.
func (b bucket) everyRequestFails(t *testing.T) {
	s3.SetLeaseAndAttempts(t, 12*time.Second, 1)
	large := strings.Repeat("kept ", 40_000)
	secret := ledger.Sum([]byte("secret"))
	for _, f := range []handling{refused, unanswered} {
		for at := int32(1); ; at++ {
			location := b.newPrefix()
			var count atomic.Int32
			var putErr, removeErr error
			s, err := s3.Open(t.Context(), b.through(t, location, func(_ http.ResponseWriter, r *http.Request) handling {
				if !strings.Contains(r.RequestURI, "leases") && count.Add(1) == at {
					return f
				}
				return forwarded
			}), writing)
			putErr, removeErr = err, err
			if err == nil {
				putErr = putPacked(t.Context(), s, "secret", large)
				removeErr = s.Remove(t.Context(), ledgertest.Choosing(secret))
				_ = s.Close()
			}
			after := open(t, location, writing)
			if removeErr != nil {
				must(t, after.Remove(t.Context(), ledgertest.Choosing(secret)))
			}
			if putErr == nil {
				wantAll(t, after, large)
			}
			must(t, after.Close())
			for name, data := range b.objects(t, location) {
				if strings.Contains(string(data), "secret") {
					t.Fatalf("with request %d broken, the removal returned %v and %s has the secret", at, removeErr, name)
				}
			}
			if count.Load() < at {
				must(t, errors.Join(putErr, removeErr))
				break
			}
		}
	}
}

func (b bucket) lostAnswer(t *testing.T) {
	var lost atomic.Bool
	w, err := open(t, b.through(t, b.newPrefix(), func(_ http.ResponseWriter, r *http.Request) handling {
		if strings.HasSuffix(r.URL.Path, "/claim") && !lost.Swap(true) {
			return unanswered
		}
		return forwarded
	}), writing).NewWriter(t.Context())
	must(t, err)
	defer w.Close()
	first := w.Mark(t.Context(), "claim", nil)
	second := w.Mark(t.Context(), "claim", nil)
	if first != nil || !errors.Is(second, fs.ErrExist) || !lost.Load() {
		t.Errorf("the first caller got %v and the second %v", first, second)
	}
}

// concurrentFirstWrites acts like a server's first requests, which all store one artifact and create marks.
func (b bucket) concurrentFirstWrites(t *testing.T) {
	artifact := []byte("artifact")
	var puts, proofs atomic.Int32
	w, err := open(t, b.through(t, b.newPrefix(), func(_ http.ResponseWriter, r *http.Request) handling {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ledger.Sum(artifact).String()) {
			puts.Add(1)
		} else if r.Header.Get("If-None-Match") != "" && strings.Contains(r.URL.Path, "/leases/") {
			proofs.Add(1)
		}
		return forwarded
	}), writing).NewWriter(t.Context())
	must(t, err)
	defer w.Close()
	var callers errgroup.Group
	for i := range 16 {
		callers.Go(func() error {
			_, err := w.Put(t.Context(), artifact)
			return errors.Join(err, w.Mark(t.Context(), fmt.Sprint("mark", i), nil))
		})
	}
	must(t, callers.Wait())
	if puts.Load() != 1 || proofs.Load() != 1 {
		t.Errorf("the artifact was put %d times and the server tested %d times, want once each", puts.Load(), proofs.Load())
	}
}

// stalledWriter cuts a writer off, as if it were killed. A removal waits for its lease to expire, after which the
// writer must acknowledge nothing.
func (b bucket) stalledWriter(t *testing.T) {
	s3.SetLeaseAndAttempts(t, 3*time.Second, 1)
	location := b.newPrefix()
	var cutOff atomic.Bool
	w, err := open(t, b.through(t, location, func(http.ResponseWriter, *http.Request) handling {
		if cutOff.Load() {
			return refused
		}
		return forwarded
	}), writing).NewWriter(t.Context())
	must(t, err)
	defer w.Close()
	cutOff.Store(true)
	removal, err := open(t, location, writing).BeginRemoval(t.Context())
	must(t, err)
	defer removal.Close()
	cutOff.Store(false)
	if _, err := w.Put(t.Context(), []byte("late")); !strings.Contains(fmt.Sprint(err), "lease") {
		t.Errorf("a put during a removal: %v", err)
	}
}

// stalledRemover cuts a remover off, as if it were killed. Writers continue, and once its lease has expired it must
// delete nothing.
func (b bucket) stalledRemover(t *testing.T) {
	s3.SetLeaseAndAttempts(t, 3*time.Second, 1)
	location := b.newPrefix()
	s := open(t, location, writing)
	put := func() (duringRemoval bool) {
		w, err := s.NewWriter(t.Context())
		must(t, err)
		defer w.Close()
		_, err = w.Put(t.Context(), []byte("kept"))
		must(t, err)
		return w.DuringRemoval()
	}
	put()
	var cutOff atomic.Bool
	removal, err := open(t, b.through(t, location, func(http.ResponseWriter, *http.Request) handling {
		if cutOff.Load() {
			return refused
		}
		return forwarded
	}), writing).BeginRemoval(t.Context())
	must(t, err)
	defer removal.Close()
	cutOff.Store(true)
	if !put() {
		t.Error("a writer did not see the removal")
	}
	for put() {
		time.Sleep(200 * time.Millisecond)
	}
	cutOff.Store(false)
	err = removal.Remove(t.Context(), func(ledger.Digest) bool { return true })
	if !strings.Contains(fmt.Sprint(err), "lease") {
		t.Errorf("removing without a lease: %v", err)
	}
	if _, kept := b.objects(t, location)[ledger.Sum([]byte("kept")).String()]; !kept {
		t.Error("a loose copy that a writer relied on is gone")
	}
}

// misses counts the requests for attachments that are not there.
func (b bucket) misses(t *testing.T) {
	location := b.newPrefix()
	s := open(t, location, writing)
	texts := []string{strings.Repeat("indexed ", 40_000), "a", "b", "c", "d", "e"}
	for _, text := range texts {
		must(t, putPacked(t.Context(), s, text))
	}
	var requests atomic.Int32
	r := open(t, b.through(t, location, func(http.ResponseWriter, *http.Request) handling {
		requests.Add(1)
		return forwarded
	}), ledger.Options{}).NewSnapshotReader()
	for i := range 1000 {
		if _, err := r.Get(t.Context(), ledger.Sum(fmt.Append(nil, i))); !errors.Is(err, ledger.ErrMissing) {
			t.Fatal(err)
		}
	}
	wantAll(t, r, texts...)
	if requests.Load() > 50 {
		t.Errorf("1,000 misses took %d requests", requests.Load())
	}
}

// outage checks that a server that cannot be asked is never reported as lacking an attachment.
func (b bucket) outage(t *testing.T) {
	s3.SetLeaseAndAttempts(t, time.Minute, 1)
	var failAt, count atomic.Int32
	location := b.through(t, b.newPrefix(), func(_ http.ResponseWriter, r *http.Request) handling {
		if !strings.Contains(r.RequestURI, "leases") && count.Add(1) == failAt.Load() {
			return refused
		}
		return forwarded
	})
	large := strings.Repeat("kept ", 40_000)
	must(t, putPacked(t.Context(), open(t, location, writing), large))
	for at := int32(1); ; at++ {
		s := open(t, location, ledger.Options{})
		failAt.Store(count.Load() + at)
		got, err := s.Get(t.Context(), ledger.Sum([]byte(large)))
		if errors.Is(err, ledger.ErrMissing) || errors.Is(err, ledger.ErrDamaged) || err == nil && string(got) != large {
			t.Errorf("with request %d refused: %v", at, err)
		}
		if failAt.Swap(0) > count.Load() {
			wantAll(t, s, large)
			return
		}
	}
}
