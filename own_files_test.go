package reprise_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/rule"
)

const readsOwnFiles = "Rule:\n  id: t\n  version: 1.0.0\nPermissions:\n  Read files from \"data\"\n"

// dirWith returns a new directory that has files, given as names and contents.
func dirWith(t *testing.T, files map[string]string) string {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func compileWithFiles(t *testing.T, source string, files map[string]string) (*rule.Program, error) {
	t.Helper()
	files["r.dvl"] = source
	return rule.CompileFile(filepath.Join(dirWith(t, files), "r.dvl"), rule.Limits{})
}

func TestOwnFilesNeverSilentlyComeFromAnotherDirectory(t *testing.T) {
	source := readsOwnFiles + "Read JSON from \"data/x.json\" as x\nRespond with x\n"
	beside := must(compileWithFiles(t, source, map[string]string{"data/x.json": "1"}))
	other := dirWith(t, map[string]string{"data/x.json": "2"})
	_, err := reprise.Run(t.Context(), beside, []byte("{}"), reprise.Options{Dir: other})
	if err == nil || !strings.Contains(err.Error(), "rule.CompileFileWith") {
		t.Errorf("got %v, want a refusal with the remedy", err)
	}
	there := must(rule.CompileFileWith(filepath.Join(beside.Dir(), "r.dvl"), rule.CompileOptions{Dir: other}))
	for program, want := range map[*rule.Program]string{there: "2", must(rule.Load(beside.Artifact())): "1"} {
		result := must(reprise.Run(t.Context(), program, []byte("{}"), reprise.Options{Dir: other}))
		if string(result.Response) != want {
			t.Errorf("got %s, want %s", result.Response, want)
		}
	}
}

func TestReadingAnOwnFileIsNoEffectAndCostsTheSameAtAnySize(t *testing.T) {
	source := readsOwnFiles + "Read JSON from \"data/\" plus name as x\nRespond with first of x\n"
	program := must(compileWithFiles(t, source, map[string]string{
		"data/small": "[1]",
		"data/large": "[1" + strings.Repeat(",2", 100_000) + "]",
	}))
	opts := reprise.Options{Limits: reprise.Limits{Limits: rule.Limits{MemoryBytes: 1 << 16}}}
	small := must(reprise.Run(t.Context(), program, []byte(`{"name":"small"}`), opts))
	large := must(reprise.Run(t.Context(), program, []byte(`{"name":"large"}`), opts))
	if string(large.Response) != "1" || small.Instructions != large.Instructions || program.HasEffects() {
		t.Errorf("got %s in %d instructions against %d; effects: %v",
			large.Output, large.Instructions, small.Instructions, program.HasEffects())
	}
	mayBeLive := strings.Replace(source, "Permissions:\n", "Permissions:\n  Read changing files from \"data/live\"\n", 1)
	if !must(compileWithFiles(t, mayBeLive, map[string]string{"data/small": "[1]"})).HasEffects() {
		t.Error("a path that may be live is not an effect")
	}
}

func TestLineEndsDoNotChangeAVersion(t *testing.T) {
	source := readsOwnFiles + "Read text from \"data/a\" as x\nRead CSV from \"data/b\" as y\nRead JSON from \"data/c\" as z\n"
	hashWith := func(lineEnd string) [32]byte {
		files := map[string]string{"data/a": "a\nb\n", "data/b": "name,note\ntea,\"two\nlines\"\n", "data/c": "[\n1\n]\n"}
		for name, text := range files {
			files[name] = strings.ReplaceAll(text, "\n", lineEnd)
		}
		return must(compileWithFiles(t, source, files)).Hash()
	}
	if hashWith("\n") != hashWith("\r\n") {
		t.Error("the hashes differ")
	}
}

func TestTooManyOwnFilesAreRefused(t *testing.T) {
	files := map[string]string{}
	for i := range 10_001 {
		files[fmt.Sprintf("data/%d", i)] = ""
	}
	_, err := compileWithFiles(t, readsOwnFiles+"Read text from name as x\n", files)
	if err == nil || !strings.Contains(err.Error(), "can have 10000 files of its own") {
		t.Errorf("got %v", err)
	}
}
