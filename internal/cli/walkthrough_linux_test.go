package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testserver"
)

// A walkThrough is the blocks between two HTML comments: shell commands, and lines that the last of them prints.
type walkThrough struct{ script, printed string }

// readWalkThrough returns one of the shop's walk-throughs. Each page of the manual that has it must have the same one.
func readWalkThrough(t *testing.T, name string) walkThrough {
	t.Helper()
	blocks := regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")
	read := func(path string) (w walkThrough) {
		page, _ := os.ReadFile(path)
		_, text, _ := strings.Cut(string(page), "<!-- "+name+" walk-through -->")
		text, _, _ = strings.Cut(text, "<!-- end -->")
		for _, block := range blocks.FindAllStringSubmatch(text, -1) {
			if block[1] == "sh" {
				w.script += block[2]
			} else {
				w.printed += block[2]
			}
		}
		return w
	}
	w := read("../../examples/shop/README.md")
	if w.script == "" {
		t.Fatal("the walk-through is missing")
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(pages, "../../README.md") {
		if other := read(path); other.script != "" && other != w {
			t.Fatalf("%s has another walk-through than the shop's README", path)
		}
	}
	return w
}

// follow runs the commands after those of prelude, and changes only their ports. Every one must succeed but the last,
// which catches the break. passed is what an earlier replay prints.
func (w walkThrough) follow(t *testing.T, root, prelude, passed string) {
	t.Helper()
	ports := strings.NewReplacer("8080", unusedPort(t), "55432", unusedPort(t))
	cmd := commandIn(t, root, "sh", "-ec", prelude+ports.Replace(w.script))
	out, _ := cmd.CombinedOutput()
	if !strings.Contains(string(out), passed) || cmd.ProcessState.ExitCode() != 6 {
		t.Errorf("want %q and then exit 6, got exit %d", passed, cmd.ProcessState.ExitCode())
	}
	for line := range strings.Lines(w.printed) {
		if line != "...\n" && !strings.Contains(string(out), line) {
			t.Errorf("it does not print %q", line)
		}
	}
	if t.Failed() {
		t.Log(string(out))
	}
}

func unusedPort(t *testing.T) string {
	ports, err := testserver.FreePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(ports[0])
}

func TestShopWalkThrough(t *testing.T) {
	t.Parallel()
	root, _ := shopModule(t)
	readWalkThrough(t, "shop").follow(t, root, "", "PASSED: 2 passed")
}

func TestDroppedWriteWalkThrough(t *testing.T) {
	t.Parallel()
	root, _ := shopModule(t)
	prelude := testserver.PostgresCommands(t) + "trap 'pg_ctl stop -D shop-db -m immediate || true' EXIT\n"
	readWalkThrough(t, "dropped-write").follow(t, root, prelude, "PASSED: 4 passed")
}
