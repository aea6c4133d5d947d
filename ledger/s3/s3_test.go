package s3_test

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
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/s3"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var writing = ledger.Options{Write: true}

func open(t *testing.T, location string, opts ledger.Options) ledger.Store {
	t.Helper()
	s, err := s3.Open(t.Context(), location, opts)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func putPacked(ctx context.Context, s ledger.Store, texts ...string) error {
	w, err := s.NewWriter(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	var batch ledger.Batch
	for _, text := range texts {
		batch.Add([]byte(text))
	}
	return w.PutBatch(ctx, &batch)
}

func wantAll(t *testing.T, r ledger.Reader, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got, err := r.Get(t.Context(), ledger.Sum([]byte(text))); err != nil || string(got) != text {
			t.Fatalf("got %.30q (%v), want %.30q", got, err, text)
		}
	}
}

type bucket struct{ *testserver.S3 }

// newPrefix leaves the server's address to the environment.
func (b bucket) newPrefix() string {
	location, _, _ := strings.Cut(b.NewPrefix(), "?")
	return location
}

// objects downloads all that is below a URL, by name.
func (b bucket) objects(t *testing.T, location string) map[string][]byte {
	prefix := b.key(location, "")
	all := map[string][]byte{}
	listing := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for info := range b.Client.ListObjectsIter(t.Context(), b.Bucket, listing) {
		must(t, info.Err)
		name := strings.TrimPrefix(info.Key, prefix)
		if !strings.HasPrefix(name, "leases/") && !strings.HasSuffix(name, "/") {
			object, err := b.Client.GetObject(t.Context(), b.Bucket, info.Key, minio.GetObjectOptions{})
			must(t, err)
			all[name], err = io.ReadAll(object)
			must(t, errors.Join(err, object.Close()))
		}
	}
	return all
}

func (b bucket) key(location, name string) string {
	return strings.TrimPrefix(location, "s3://"+b.Bucket+"/") + "/" + name
}

func (b bucket) put(t *testing.T, location, name string, data []byte) {
	_, err := b.Client.PutObject(t.Context(), b.Bucket, b.key(location, name), bytes.NewReader(data),
		int64(len(data)), minio.PutObjectOptions{})
	must(t, err)
}

func TestS3(t *testing.T) {
	b := bucket{testserver.UseS3(t)}
	b.SetEnv(t)
	s3.SetLeaseAndAttempts(t, 12*time.Second, 4)
	t.Run("conformance", func(t *testing.T) {
		ledgertest.Store(t, func(*testing.T) ledgertest.Place {
			location := b.newPrefix()
			return ledgertest.Place{
				Open: func(ctx context.Context, opts ledger.Options) (ledger.Store, error) {
					return s3.Open(ctx, location, opts)
				},
				Edit: func(t *testing.T, edit func([]byte) []byte) {
					for name, old := range b.objects(t, location) {
						if data := edit(old); !bytes.Equal(data, old) {
							b.put(t, location, name, data)
						}
					}
				},
			}
		})
	})
	t.Run("merging", b.merging)
	t.Run("refusals", b.refusals)
	t.Run("every request fails", b.everyRequestFails)
	t.Run("lost answer to a mark", b.lostAnswer)
	t.Run("concurrent first writes", b.concurrentFirstWrites)
	t.Run("stalled writer", b.stalledWriter)
	t.Run("stalled remover", b.stalledRemover)
	t.Run("misses", b.misses)
	t.Run("outage", b.outage)
}

func (b bucket) merging(t *testing.T) {
	location := b.newPrefix()
	watcher := open(t, location, writing)
	texts := make([]string, 150)
	for i := range texts {
		texts[i] = fmt.Sprintf("%3000d", i)
	}
	var wg sync.WaitGroup
	for share := range 2 {
		s := open(t, location, writing)
		wg.Go(func() {
			for i := share; i < len(texts); i += 2 {
				err := putPacked(t.Context(), s, texts[i])
				if err == nil && i%7 == 0 {
					_, err = watcher.Get(t.Context(), ledger.Sum([]byte(texts[i-i/4*2])))
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
			if err := s.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantAll(t, watcher.NewReader(), texts...)

	objects := b.objects(t, location)
	dir := t.TempDir()
	if len(objects) > len(texts)/3 {
		t.Errorf("%d commits left %d objects", len(texts), len(objects))
	}
	must(t, os.Mkdir(filepath.Join(dir, "packs"), 0o700))
	for name, data := range objects {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	download, err := ledger.OpenDir(t.Context(), dir, ledger.Options{})
	must(t, err)
	wantAll(t, download.NewReader(), texts...)
}

func (b bucket) refusals(t *testing.T) {
	newer := b.newPrefix()
	b.put(t, newer, ".format", []byte("reprise-store 3\n"))
	for location, want := range map[string]string{
		newer:                                   "newer format",
		"s3://no-such-bucket/x":                 "does not exist",
		"s3://key:sesame@" + b.Bucket:           "takes no credentials",
		"s3://key:ses/sesame@" + b.Bucket:       "has the form",
		b.newPrefix() + "?secret=sesame":        "only the parameters",
		b.newPrefix() + "?erasure=sesame":       "off or assume",
		b.newPrefix() + "?anonymous=sesame":     "true or false",
		b.NewPrefix() + "?erasure=off":          "with &",
		b.newPrefix() + "/../up":                "prefix cannot",
		b.newPrefix() + "?endpoint=sesame:9000": "endpoint has the form",
	} {
		_, err := s3.Open(t.Context(), location, ledger.Options{})
		if !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want %q", location, err, want)
		}
	}

	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-sesame")
	_, err := s3.Open(t.Context(), newer, ledger.Options{})
	if err == nil || errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "sesame") {
		t.Errorf("with a wrong key: %v", err)
	}
}
