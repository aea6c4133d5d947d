//go:build unix

package snapshot

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

var keyring = secret.NewKey().Keyring("0123456789ab")

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// enter makes a new working directory, and returns it with a recording that has no snapshots yet.
func enter(t *testing.T) (string, *recording.Recording) {
	dir, err := overlay.Resolve(t.TempDir())
	must(t, err)
	t.Chdir(dir)
	return dir, &recording.Recording{Path: filepath.Join(t.TempDir(), recording.FileName)}
}

func take(t *testing.T, rec *recording.Recording, paths ...string) {
	t.Helper()
	sources, err := Choose(paths, nil)
	must(t, err)
	store := Store{Dir: recording.SnapshotsDir(rec.Path), Keyring: keyring, Skip: []string{"data/recordings"}}
	for _, source := range sources {
		s, _, err := Take(t.Context(), source, store)
		must(t, err)
		rec.Snapshots = append(rec.Snapshots, s)
	}
}

func restore(t *testing.T, rec *recording.Recording) (stage string, err error) {
	stage = t.TempDir()
	root, err := os.OpenRoot(stage)
	must(t, err)
	defer root.Close()
	p, err := Place(rec, Replay{Keyring: keyring})
	if err != nil {
		return stage, err
	}
	return stage, p.Restore(t.Context(), root)
}

// describe has a line for each entry below dir.
func describe(t *testing.T, dir string) (lines []string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		content, _ := os.ReadFile(path)
		line := fmt.Sprintf("%q %v %v %x", path[len(dir):], info.Mode(), info.ModTime(), sha256.Sum256(content))
		if target, err := os.Readlink(path); err == nil {
			line = path[len(dir):] + " -> " + target
		}
		lines = append(lines, line)
		return nil
	}))
	return lines
}

func TestRestoresWhatWasTaken(t *testing.T) {
	dir, rec := enter(t)
	const private = "the password hash of a customer"
	sparse := append(append(make([]byte, 200_000), 1), make([]byte, 200_000)...)
	must(t,
		os.MkdirAll("data/a/empty", 0o750),
		os.WriteFile("data/a/"+strings.Repeat("long ", 40), []byte(private), 0o400),
		os.WriteFile("data/sparse", sparse, 0o755),
		os.Symlink("/nowhere", "data/link"),
		os.Chtimes("data/a", time.Time{}, time.Unix(1e9, 123456789)),
		os.WriteFile("app.db", []byte("pages"), 0o600),
		os.WriteFile("app.db-wal", []byte("frames"), 0o600),
	)
	want := describe(t, dir)
	info, err := os.Stat("data")
	must(t, err, os.MkdirAll("data/recordings/x", 0o700), os.Chtimes("data", time.Time{}, info.ModTime()))
	take(t, rec, "data/a", "app.db", "app.db-wal", "./data", "absent")
	if len(rec.Snapshots) != 3 {
		t.Fatalf("took %v", rec.Snapshots)
	}
	for _, s := range rec.Snapshots {
		stored, err := os.ReadFile(filepath.Join(recording.SnapshotsDir(rec.Path), s.SHA256))
		if err != nil || bytes.Contains(stored, []byte("password")) || !bytes.HasPrefix(stored, []byte("age-encryption")) {
			t.Errorf("%s is stored as %q, %v", s.Path, stored, err)
		}
	}

	moved, _ := enter(t)
	stage, err := restore(t, rec)
	must(t, err)
	if diff := cmp.Diff(want, describe(t, stage+moved)); diff != "" {
		t.Error(diff)
	}
	if target, err := os.Readlink(stage + dir + "/app.db"); target != moved+"/app.db" {
		t.Errorf("the old path leads to %q, %v", target, err)
	}
}

func TestNoticesEveryEdit(t *testing.T) {
	_, rec := enter(t)
	must(t, os.WriteFile("app.db", []byte("pages"), 0o600))
	take(t, rec, "app.db")
	s := &rec.Snapshots[0]
	taken := *s
	file := filepath.Join(recording.SnapshotsDir(rec.Path), s.SHA256)
	whole, err := os.ReadFile(file)
	must(t, err)
	for i := 0; i < len(whole); i += 7 {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, edited := range [][]byte{flipped, whole[:i]} {
			*s = taken
			must(t, os.WriteFile(file, edited, 0o600))
			if err := rec.VerifySnapshots(); !errors.Is(err, recording.ErrDamaged) {
				t.Fatalf("byte %d: %v", i, err)
			}
			// With the header edited to fit, only the encryption can tell.
			store(t, rec, s, edited)
			if _, err := restore(t, rec); err == nil {
				t.Fatalf("restored an edit of byte %d", i)
			}
		}
	}
	store(t, rec, s, whole)
	s.Path = "other.db"
	if _, err := restore(t, rec); !errors.Is(err, recording.ErrDamaged) {
		t.Errorf("at another path: %v", err)
	}
	for _, s.SHA256 = range []string{"", "../recording.jsonl", strings.Repeat("0", 64)} {
		if err := rec.VerifySnapshots(); !errors.Is(err, recording.ErrDamaged) {
			t.Errorf("%q: %v", s.SHA256, err)
		}
	}
}

func store(t *testing.T, rec *recording.Recording, s *recording.Snapshot, data []byte) {
	s.SHA256 = recording.Digest(sha256.Sum256(data)).String()
	dir := recording.SnapshotsDir(rec.Path)
	must(t, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, s.SHA256), data, 0o600))
}

func TestRefusesEntriesOutOfPlace(t *testing.T) {
	dir, rec := enter(t)
	root := tar.Header{Name: "state", Typeflag: tar.TypeDir, Mode: 0o700}
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg} }
	link := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: ".."} }
	for _, entries := range [][]tar.Header{
		{root, file("state/../escaped")},
		{root, file("/escaped")},
		{root, file("state-escaped")},
		{root, link("state/up"), file("state/up/escaped")},
		{root, link("state/up"), file("state/up")},
		{root, {Name: "state/hard", Typeflag: tar.TypeLink, Linkname: "/etc/passwd"}},
		{link("state"), file("state/escaped")},
	} {
		s := recording.Snapshot{Path: "data", Directory: true}
		recipient, err := age.NewScryptRecipient(passphrase(keyring, s))
		must(t, err)
		recipient.SetWorkFactor(workFactor)
		var data bytes.Buffer
		encrypted, err := age.Encrypt(&data, recipient)
		must(t, err)
		compressed, err := zstd.NewWriter(encrypted, zstd.WithWindowSize(window))
		must(t, err)
		archive := tar.NewWriter(compressed)
		for _, header := range entries {
			must(t, archive.WriteHeader(&header))
		}
		must(t, archive.Close(), compressed.Close(), encrypted.Close())
		store(t, rec, &s, data.Bytes())
		rec.Snapshots = []recording.Snapshot{s}
		stage, err := restore(t, rec)
		if written, _ := filepath.Glob(stage + dir + "/*escaped"); err == nil || written != nil {
			t.Errorf("%s: wrote %v, %v", entries[1].Name, written, err)
		}
	}
}

func TestRefusesPathsThatCannotBeKept(t *testing.T) {
	enter(t)
	must(t, os.MkdirAll("bin", 0o700), os.WriteFile("bin/app", nil, 0o700), os.WriteFile("wsgi.py", nil, 0o600))
	for path, want := range map[string]string{
		"bin": "holds the service's code (bin/app)", ".": "holds the service's code", "/": "cannot have a snapshot",
		"/dev/null": "cannot have a snapshot", "": "not a usable path",
	} {
		if _, err := Choose([]string{path}, []string{"bin/app"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", path, err)
		}
	}
	if _, err := Choose([]string{"."}, []string{"sh", "-c", "gunicorn wsgi"}); err == nil {
		t.Error("chose a directory with the service's modules")
	}
}
