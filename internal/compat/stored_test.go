package compat

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise/internal/cli"
	"github.com/reprise/reprise/internal/test/sandboxtest"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
)

// manifests has the hash of each release's SHA256SUMS. An entry is added, and never changed.
var manifests = map[string]string{
	"v1": "057caf3d3d74a197bd01361ee288693d3ad88467a1513569b3d3851ef10b2b7d",
	"v2": "c9b704b93233296b08d3b4a8b1d14305e388c482bcaa2b9544a869eff8b6bca5",
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"reprise": func() { os.Exit(cli.Main()) }, "shop": shop})
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func read(path string) string { return string(must(os.ReadFile(path))) }

// released returns a copy of what the first release stored, since even reading may leave a lock file.
func released(t *testing.T) string {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/v1")))
	return dir
}

// eachFile calls visit with every file under dir, by its name from there.
func eachFile(dir string, visit func(name string, data []byte)) {
	check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(name, must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
}

func TestReleasedFilesAreUntouched(t *testing.T) {
	for release, want := range manifests {
		dir := filepath.Join("testdata", release)
		manifest := read(filepath.Join(dir, "SHA256SUMS"))
		if ledger.Sum([]byte(manifest)).String() != want {
			t.Errorf("%s/SHA256SUMS was changed: put it back, and make the code read the old files", dir)
		}
		left := slices.Collect(strings.Lines(manifest))
		eachFile(dir, func(name string, data []byte) {
			if i := slices.Index(left, fmt.Sprintf("%v  %s\n", ledger.Sum(data), name)); i >= 0 {
				left = slices.Delete(left, i, i+1)
			} else if name != "SHA256SUMS" {
				t.Errorf("%s/%s was changed or added: put it back, and make the code read the old files", dir, name)
			}
		})
		if len(left) > 0 {
			t.Errorf("%s lacks:\n%s", dir, strings.Join(left, ""))
		}
	}
}

// runScripts runs scripts in copies of testdata/v1, with more variables in their environment.
func runScripts(t *testing.T, glob string, env ...string) {
	testscript.Run(t, testscript.Params{
		ContinueOnError: true,
		Files:           must(filepath.Glob(filepath.Join("testdata/script", glob))),
		Cmds:            map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "replace": replace},
		Setup: func(e *testscript.Env) error {
			// The race detector would otherwise wait a second as each command exits.
			e.Vars = append(append(e.Vars, "GORACE=atexit_sleep_ms=0"), env...)
			return os.CopyFS(e.WorkDir, os.DirFS("testdata/v1"))
		},
	})
}

// exits is "exits CODE PROGRAM ARGS...": exec, for a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if status, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(status.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// replace is "replace GLOB OLD NEW", for the first OLD in the first file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	path := must(filepath.Glob(ts.MkAbs(args[0])))[0]
	before, after, found := strings.Cut(read(path), args[1])
	if !found {
		ts.Fatalf("%s has no %s", path, args[1])
	}
	ts.Check(os.WriteFile(path, []byte(before+args[2]+after), 0o600))
}

func TestTheCommandReadsWhatWasReleased(t *testing.T) { runScripts(t, "*.txtar") }

func TestTheRecordingReplays(t *testing.T) {
	sandboxtest.Need(t)
	runScripts(t, "needs/sandbox.txtar")
}

func TestTheTablesAndObjectsOpen(t *testing.T) {
	database, bucket := testserver.UsePostgres(t).NewDatabase(t), testserver.UseS3(t)
	check(testserver.Exec(t.Context(), database, read("testdata/v1/postgres.sql")))
	location := bucket.NewPrefix()
	prefix := strings.TrimPrefix(must(url.Parse(location)).Path, "/")
	eachFile("testdata/v1/s3", func(name string, data []byte) {
		must(bucket.Client.PutObject(t.Context(), bucket.Bucket, prefix+"/"+name, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{}))
	})
	runScripts(t, "needs/servers.txtar", append(bucket.Env(), "LOG="+database, "JOURNAL="+location)...)
}
