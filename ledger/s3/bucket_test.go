package s3_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/s3"
)

// A quirk makes the real server act like another. It answers a request, usually by way of next.
type quirk func(w http.ResponseWriter, r *http.Request, next http.Handler)

// with returns location by way of a proxy that has the quirks.
func (b bucket) with(t *testing.T, location string, quirks ...quirk) string {
	target, err := url.Parse(b.Endpoint)
	must(t, err)
	var handler http.Handler = httputil.NewSingleHostReverseProxy(target)
	for _, q := range quirks {
		next := handler
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { q(w, r, next) })
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return location + "?endpoint=" + server.URL
}

func declines(status int, which func(*http.Request) bool) quirk {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !which(r) {
			next.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		code := map[int]string{http.StatusForbidden: "AccessDenied", http.StatusNotImplemented: "NotImplemented"}[status]
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, http.StatusText(status))
	}
}

func asksSettings(r *http.Request) bool {
	return r.URL.Query().Has("versioning") || r.URL.Query().Has("object-lock")
}

func isConditional(r *http.Request) bool { return r.Header.Get("If-None-Match") != "" }

func hasMethod(method string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Method == method }
}

func addsHeader(method, name, value string) quirk {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == method {
			w.Header().Set(name, value)
		}
		next.ServeHTTP(w, r)
	}
}

// ignoresConditions fakes the answer, because a request without the header would fail its signature.
func ignoresConditions(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if isConditional(r) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		return
	}
	next.ServeHTTP(w, r)
}

var settingsDenied = declines(http.StatusForbidden, asksSettings)

// newBucket makes a bucket for a test that changes its settings.
func (b bucket) newBucket(t *testing.T, objectLock bool) bucket {
	own := *b.S3
	own.Bucket = "test-" + strings.ToLower(rand.Text())
	must(t, b.Client.MakeBucket(t.Context(), own.Bucket, minio.MakeBucketOptions{ObjectLocking: objectLock}))
	t.Cleanup(func() {
		// Each bucket takes some of a shared server's few volumes.
		ctx := context.Background()
		listing := minio.ListObjectsOptions{WithVersions: true, Recursive: true}
		for o := range b.Client.ListObjectsIter(ctx, own.Bucket, listing) {
			opts := minio.RemoveObjectOptions{VersionID: o.VersionID, GovernanceBypass: objectLock}
			must(t, errors.Join(o.Err, b.Client.RemoveObject(ctx, own.Bucket, o.Key, opts)))
		}
		must(t, b.Client.RemoveBucketWithOptions(ctx, own.Bucket, minio.RemoveBucketOptions{ForceDelete: true}))
	})
	return bucket{&own}
}

// history counts what is below a URL, by directory: the objects, and the old versions and delete markers.
func (b bucket) history(t *testing.T, location string) (current, hidden map[string]int) {
	prefix := b.key(location, "")
	current, hidden = map[string]int{}, map[string]int{}
	listing := minio.ListObjectsOptions{Prefix: prefix, WithVersions: true, Recursive: true}
	for o := range b.Client.ListObjectsIter(t.Context(), b.Bucket, listing) {
		must(t, o.Err)
		dir, _, _ := strings.Cut(strings.TrimPrefix(o.Key, prefix), "/")
		switch {
		case strings.HasSuffix(o.Key, "/"): // a directory of the server's own
		case o.IsLatest && !o.IsDeleteMarker:
			current[dir]++
		default:
			hidden[dir]++
		}
	}
	return current, hidden
}

func checkRemoval(t *testing.T, s ledger.Store) error {
	return s.(interface{ CheckRemoval(context.Context) error }).CheckRemoval(t.Context())
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// stored returns a store that holds "kept".
func (b bucket) stored(t *testing.T, parameters string) string {
	location := b.newPrefix()
	s := open(t, location+parameters, writing)
	must(t, errors.Join(putPacked(t.Context(), s, "kept"), s.Close()))
	return location
}

// wantRefused checks that a store can be read, and that opening it for writing and a dry run give the same error.
func wantRefused(t *testing.T, location string, parts ...string) {
	t.Helper()
	_, err := s3.Open(t.Context(), location, writing)
	wantError(t, err, append(parts, "\nhint: ")...)
	reader := open(t, location, ledger.Options{})
	wantAll(t, reader, "kept")
	wantError(t, checkRemoval(t, reader), parts...)
}

func wantErasable(t *testing.T, location string) {
	t.Helper()
	must(t, checkRemoval(t, open(t, location, ledger.Options{})))
	s := open(t, location, writing)
	must(t, putPacked(t.Context(), s, "secret"))
	secret := ledger.Sum([]byte("secret"))
	must(t, s.Remove(t.Context(), ledgertest.Choosing(secret)))
	if _, err := s.Get(t.Context(), secret); !errors.Is(err, ledger.ErrMissing) {
		t.Errorf("after the removal: %v", err)
	}
}

// exercise does everything that deletes objects: it takes leases, creates, replaces and removes marks, and commits
// enough for a merge.
func exercise(t *testing.T, s ledger.Store) {
	t.Helper()
	w, err := s.NewWriter(t.Context())
	must(t, err)
	for range 2 {
		must(t, w.Mark(t.Context(), "claim", nil))
		if err := w.Mark(t.Context(), "claim", nil); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second claim: %v", err)
		}
		must(t, errors.Join(s.Unmark(t.Context(), "claim"), s.Unmark(t.Context(), "claim")))
	}
	must(t, w.Close())
	var texts []string
	for i := range 20 {
		texts = append(texts, fmt.Sprint("journal ", i))
		must(t, putPacked(t.Context(), s, texts[i]))
		must(t, s.SetMark(t.Context(), "head", []byte(texts[i])))
	}
	must(t, s.Close())
	after := open(t, s.String(), ledger.Options{})
	wantAll(t, after.NewReader(), texts...)
	if head, err := after.ReadMark(t.Context(), "head"); string(head) != texts[len(texts)-1] {
		t.Errorf("the mark that was replaced is %q: %v", head, err)
	}
	if marks, err := ledger.ListMarks(t.Context(), after, ""); !slices.Equal(marks, []string{"head"}) || err != nil {
		t.Errorf("the marks are %q, %v", marks, err)
	}
}

// wantNoOldVersions works in a new store with erasure=off.
func (b bucket) wantNoOldVersions(t *testing.T, quirks ...quirk) {
	t.Helper()
	location := b.newPrefix()
	s := open(t, b.with(t, location, quirks...)+"&erasure=off", writing)
	wantError(t, checkRemoval(t, s), "erasure=off")
	wantError(t, s.Remove(t.Context(), ledgertest.Choosing()), "erasure=off")
	exercise(t, s)
	current, hidden := b.history(t, location)
	if len(hidden) > 0 || !maps.Equal(current, map[string]int{".format": 1, "marks": 1, "packs": 1}) {
		t.Errorf("the objects are %v, and the old versions and delete markers %v", current, hidden)
	}
}

func TestBuckets(t *testing.T) {
	b := bucket{testserver.UseS3(t)}
	b.SetEnv(t)
	s3.SetLeaseAndAttempts(t, time.Minute, 4)
	t.Run("versioning", b.versioning)
	t.Run("Object Lock", b.objectLock)
	t.Run("other servers", b.otherServers)
	t.Run("erasure=off still takes a lease", b.erasureOffTakesLease)
}

func (b bucket) versioning(t *testing.T) {
	b = b.newBucket(t, false)
	older := b.stored(t, "")
	running := b.newPrefix()
	writer := open(t, running, writing)
	must(t, b.Client.EnableVersioning(t.Context(), b.Bucket))

	t.Run("turned on under a writer", func(t *testing.T) {
		wantError(t, checkRemoval(t, open(t, running, ledger.Options{})), "versioning")
		exercise(t, writer)
		// The delete that shows it leaves one version and its marker.
		if _, hidden := b.history(t, running); hidden["packs"] > 0 || hidden["leases"]+hidden["marks"] > 2 {
			t.Errorf("old versions and delete markers: %v", hidden)
		}
	})
	for _, status := range []string{"enabled", "suspended"} {
		t.Run(status, func(t *testing.T) {
			if status == "suspended" {
				must(t, b.Client.SuspendVersioning(t.Context(), b.Bucket))
			}
			wantRefused(t, older, "versioning ("+status+")", "erasure=off")
			wantRefused(t, older+"?erasure=assume", "versioning ("+status+")")
			wantRefused(t, b.with(t, older, settingsDenied), "GetBucketVersioning")
			wantRefused(t, b.with(t, older, settingsDenied)+"&erasure=assume", "answers show")
			if current, hidden := b.history(t, older); len(hidden) > 0 || current["leases"] > 0 {
				t.Errorf("the refusals left %v and %v", current, hidden)
			}
			fresh := b.newPrefix()
			_, err := s3.Open(t.Context(), fresh, writing)
			wantError(t, err, "versioning")
			if current, hidden := b.history(t, fresh); len(current)+len(hidden) > 0 {
				t.Errorf("a refusal left %v and %v", current, hidden)
			}
			b.wantNoOldVersions(t)
			b.wantNoOldVersions(t, settingsDenied)
			_, err = s3.Open(t.Context(), b.with(t, older, ignoresConditions)+"&erasure=off", writing)
			wantError(t, err, "ignores If-None-Match")
		})
	}
	t.Run("keys that may not touch versions", func(t *testing.T) {
		denied := declines(http.StatusForbidden, func(r *http.Request) bool { return r.URL.Query().Has("versions") })
		exercise(t, open(t, b.with(t, b.newPrefix(), denied)+"&erasure=off", writing))
	})
}

func (b bucket) objectLock(t *testing.T) {
	b = b.newBucket(t, true)
	wantRefused(t, b.stored(t, "?erasure=off"), "Object Lock", "erasure=off")
	b.wantNoOldVersions(t)

	mode := minio.Governance
	validity := uint(1)
	unit := minio.Days
	must(t, b.Client.SetObjectLockConfig(t.Context(), b.Bucket, &mode, &validity, &unit))
	for _, quirks := range [][]quirk{nil, {settingsDenied}} {
		location := b.stored(t, "?erasure=off")
		exercise(t, open(t, b.with(t, location, quirks...)+"&erasure=off", writing))
		// Object Lock keeps the old versions of the marks. Nothing else is put only to be deleted.
		current, hidden := b.history(t, location)
		if !maps.Equal(current, map[string]int{".format": 1, "marks": 1, "packs": 21}) ||
			!slices.Equal(slices.Collect(maps.Keys(hidden)), []string{"marks"}) {
			t.Errorf("the objects are %v, and the old versions and delete markers %v", current, hidden)
		}
	}
}

func (b bucket) otherServers(t *testing.T) {
	answersWithListing := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !asksSettings(r) {
			next.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
	}
	for name, c := range map[string]struct {
		quirks    []quirk
		want      string
		assumable bool
	}{
		"no permission to ask": {[]quirk{settingsDenied}, "allow s3:GetBucketVersioning", true},
		"unknown subresources": {[]quirk{answersWithListing}, "GetBucketVersioning failed", true},
		"like R2": {[]quirk{
			declines(http.StatusNotImplemented, asksSettings), addsHeader(http.MethodPut, "X-Amz-Version-Id", "7e5f"),
		}, "GetBucketVersioning failed", true},
		"soft delete":        {[]quirk{addsHeader(http.MethodGet, "X-Goog-Generation", "17")}, "soft delete", true},
		"conditions ignored": {[]quirk{ignoresConditions}, "ignores If-None-Match", false},
		"conditions refused": {[]quirk{declines(http.StatusNotImplemented, isConditional)}, "refuses If-None-Match", false},
		"no deletes": {
			[]quirk{declines(http.StatusForbidden, hasMethod(http.MethodDelete))}, "cannot be deleted", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			location := b.with(t, b.stored(t, ""), c.quirks...)
			wantRefused(t, location, c.want)
			if c.assumable {
				wantErasable(t, location+"&erasure=assume")
				exercise(t, open(t, location+"&erasure=off", writing))
				return
			}
			for _, mode := range []string{"assume", "off"} {
				_, err := s3.Open(t.Context(), location+"&erasure="+mode, writing)
				wantError(t, err, c.want)
			}
		})
	}
	t.Run("a dry run with keys that only read", func(t *testing.T) {
		location := b.with(t, b.stored(t, ""), declines(http.StatusForbidden, hasMethod(http.MethodPut)))
		must(t, checkRemoval(t, open(t, location, ledger.Options{})))
	})
	t.Run("an outage is not a refusal", func(t *testing.T) {
		s3.SetLeaseAndAttempts(t, time.Minute, 1)
		location := b.with(t, b.newPrefix(), declines(http.StatusServiceUnavailable, asksSettings))
		_, err := s3.Open(t.Context(), location+"&erasure=assume", writing)
		wantError(t, err, "get the versioning of")
	})
}

// erasureOffTakesLease checks that a writer with erasure=off takes a lease in a bucket without versions. Another
// process may erase from that bucket through a URL without the parameter.
func (b bucket) erasureOffTakesLease(t *testing.T) {
	location := b.newPrefix()
	w, err := open(t, location+"?erasure=off", writing).NewWriter(t.Context())
	must(t, err)
	defer w.Close()
	if current, _ := b.history(t, location); current["leases"] == 0 {
		t.Errorf("the writer has no lease: %v", current)
	}
}
