package tapetest

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

// TestMain runs subject in place of this package's tests when TestWorkflow has started the process.
func TestMain(m *testing.M) {
	if script := os.Getenv("TAPETEST_SCRIPT"); script != "" {
		test := testing.InternalTest{Name: "TestSubject", F: func(t *testing.T) { subject(t, script) }}
		testing.Main(regexp.MatchString, []testing.InternalTest{test}, nil, nil) // it exits
	}
	m.Run()
}

// subject is a user's test, which does what the words of script say.
func subject(t *testing.T, script string) {
	t.Run("a case?", func(t *testing.T) {
		deck, started := New(t), make(chan struct{})
		call := tape.Func(deck, "a", "call", func(_ context.Context, word string) (string, error) {
			if word == "hang" {
				close(started)
				select {}
			}
			fmt.Println("went live:", Recording(deck))
			return word, nil
		})
		for word := range strings.FieldsSeq(script) {
			switch word {
			case "fail":
				t.Fatal("failed")
			case "skip":
				t.Skip("skipped")
			case "panic":
				panic("panicked")
			case "secret":
				fmt.Println("got", Secret(t, deck, "TAPETEST_KEY"), Secret(t, deck, "TAPETEST_UNSET"))
			case "again":
				_, _ = tape.Func(New(t), "a", "call", func(_ context.Context, word string) (string, error) {
					return word, nil
				})(t.Context(), word)
			case "reordered":
				New(t, tape.ByRequest)
			case "bytes":
				_, _ = tape.Func(deck, "a", "call", func(context.Context, []byte) (int, error) {
					return 0, nil
				})(t.Context(), []byte("x"+Secret(t, deck, "TAPETEST_KEY")))
			case "case":
				t.Run("b", func(t *testing.T) { New(t) })
				t.Run("B", func(t *testing.T) { New(t) })
			case "chdir":
				must(0, os.Chdir(os.TempDir()))
			case "hang":
				go func() { _, _ = call(t.Context(), word) }()
				<-started
			default:
				_, _ = call(t.Context(), word)
			}
		}
	})
}

func must[T any](v T, err error) T { return decktest.Must(v, err) }

func TestWorkflow(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "testdata", "TestSubject", "a_case%3F.tape.jsonl")
	for _, step := range []struct {
		mode, script string
		passes, live bool
		says, tape   string
	}{
		{"", "x", false, false, `REPRISE_RECORD=1 go test -count=1 -run '^TestSubject$/^a_case\?$'`, ""},
		{"0", "x", false, false, "there is no tape", ""},
		{"no", "x", false, false, `REPRISE_RECORD is "no"`, ""},
		{"missing", "x y", true, true, "calls: 2", "x y"},
		{"missing", "x y", true, false, "PASS", "x y"},
		{"", "x y", true, false, "PASS", "x y"},
		{"", "x z", false, false, `args: recorded "y", called with "z"`, "x y"},
		{"missing", "x y z", false, false, "exhausted", "x y"},
		{"", "x", false, false, "1 recorded call was never made", "x y"},
		{"", "x skip", true, false, "SKIP", "x y"},
		{"", "z skip", false, false, "does not match", "x y"},
		{"1", "z fail", false, true, "left as it was", "x y"},
		{"1", "z skip", true, true, "left as it was", "x y"},
		{"1", "z panic", false, true, "panicked", "x y"},
		{"1", "z hang", false, true, "still running", "x y"},
		{"", "x y secret", true, false, "got stand-in-for-TAPETEST_KEY stand-in-for-TAPETEST_UNSET", "x y"},
		{"1", "secret", false, false, "needs the environment variable TAPETEST_UNSET", "x y"},
		{"1", "z chdir", true, true, "calls: 1", "z"},
		{"1", "bytes", false, false, "holds the secret TAPETEST_KEY", "z"},
		{"1", "case", false, false, "differ only by case", "z"},
		{"", "z reordered", false, false, "with other options", "z"},
		{"1", "x again y", true, true, "calls: 3", "x again y"},
		{"", "x again y", true, false, "PASS", "x again y"},
	} {
		cmd := exec.Command(must(os.Executable()), "-test.run=^TestSubject$", "-test.v")
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "TAPETEST_SCRIPT="+step.script, recordEnv+"="+step.mode,
			"TAPETEST_KEY=the-real-key", "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		var words []string
		if recorded, err := tape.Load(path); err == nil {
			for _, e := range recorded.Entries() {
				words = append(words, must(tape.As[string](e.Args)))
			}
		}
		if (err == nil) != step.passes || strings.Contains(string(out), "went live: true") != step.live ||
			!strings.Contains(string(out), step.says) || strings.Join(words, " ") != step.tape {
			t.Fatalf("%+v: %v, with the tape %q\n%s", step, err, words, out)
		}
	}
}

func TestASecretReachesNoTape(t *testing.T) {
	const secret = "live key/123"
	path := filepath.Join(t.TempDir(), "tape.jsonl")
	t.Setenv("TAPETEST_KEY", secret)
	t.Setenv("TAPETEST_TENANT", "live-tenant")
	for _, mode := range []string{"1", "0"} {
		t.Setenv(recordEnv, mode)
		t.Run(mode, func(t *testing.T) {
			deck := Open(t, path)
			client := must(httptape.New(deck, httptape.Options{Live: echo{}})).Client()
			key, tenant := Secret(t, deck, "TAPETEST_KEY"), Secret(t, deck, "TAPETEST_TENANT")
			body := "<Key>" + key + "</Key><Encoded>" + base64.StdEncoding.EncodeToString([]byte(key)) + "</Encoded>"
			resp, err := client.Post("http://"+tenant+".test/bot"+url.PathEscape(key), "text/xml",
				strings.NewReader(body))
			must(0, err)
			must(0, resp.Body.Close())
			greet := tape.Func(deck, "a", "greet", func(_ context.Context, keys []string) (string, error) {
				return "hello " + keys[0], nil
			})
			refuse := tape.Func(deck, "a", "refuse", func(_ context.Context, key string) (int, error) {
				return 0, fmt.Errorf("%s: %w", key, io.EOF)
			})
			greeting := must(greet(t.Context(), []string{key}))
			_, err = refuse(t.Context(), key)
			if greeting != "hello "+key || !errors.Is(err, io.EOF) || err.Error() != key+": EOF" {
				t.Errorf("got %q and %v", greeting, err)
			}
		})
	}
	if text := string(must(os.ReadFile(path))); strings.Contains(text, "live") || strings.Contains(text, "bGl2ZS") {
		t.Errorf("a secret is on the tape:\n%s", text)
	}
}

type echo struct{}

func (echo) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: req.Body, ContentLength: -1}, nil
}

func TestATapeIsAsReadableAsItsDirectory(t *testing.T) {
	if runtime.GOOS == "windows" {
		testenv.Lacks(t, "Windows has no file modes")
	}
	large := must(tape.New([]tape.Entry{
		{Seq: 1, Ability: "a", Op: "o", Args: must(tape.Marshal(strings.Repeat("x", tape.SpillSize)))},
	}))
	for dirMode, fileMode := range map[fs.FileMode]fs.FileMode{0o755: 0o644, 0o700: 0o600} {
		dir := t.TempDir()
		must(0, os.Chmod(dir, dirMode))
		must(0, save(large, filepath.Join(dir, "tape.jsonl"), 1))
		must(0, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if got := info.Mode(); got != fileMode && got != fs.ModeDir|dirMode {
				t.Errorf("%s has mode %v in a directory of mode %v", path, got, dirMode)
			}
			return err
		}))
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"TestA":          "TestA",
		"TestA/v1.2#01":  "TestA/v1.2#01",
		"TestA/../x":     "TestA/%2E%2E/x",
		"TestA/GET_//x":  "TestA/GET_/%/x",
		`TestA/c:\d*%`:   "TestA/c%3A%5Cd%2A%25",
		"TestA/nul/null": "TestA/%6Eul/null",
	} {
		if got := filepath.ToSlash(pathOf(name)); got != "testdata/"+want+".tape.jsonl" {
			t.Errorf("%s is kept in %s, want %s", name, got, want)
		}
	}
	long := strings.Repeat("é", 300)
	if a, b := fileName(long+"a"), fileName(long+"b"); a == b || len(a) > 128 {
		t.Errorf("long names become %s and %s", a, b)
	}
}
