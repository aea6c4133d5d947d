package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/testenv"
)

func TestRunsOnAFullDisk(t *testing.T) {
	t.Parallel()
	testenv.OnSmallDisk(t, func(dir string) {
		// Each page moves the point at which the space runs out.
		for free := range 9 {
			runUntilFull(t, filepath.Join(dir, "trial"), free)
		}
	})
}

func runUntilFull(t *testing.T, dir string, freePages int) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.Mkdir(dir, 0o700))
	defer func() { check(os.RemoveAll(dir)) }()
	s := newCrashDir(t, dir)
	ballast := filepath.Join(dir, "ballast")
	var space syscall.Statfs_t
	check(syscall.Statfs(dir, &space))
	ballastBytes := max(int(space.Bavail)-freePages, 0) * int(space.Bsize)
	check(os.WriteFile(ballast, bytes.Repeat([]byte{1}, ballastBytes), 0o600))
	rule := "write.dvl"
	inputs := 1
	if freePages%2 == 1 {
		rule = "pure.dvl"
		inputs = 12
	}
	for n := 0; ; n++ {
		cmd := s.command(rule, fmt.Sprint(n), inputs)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		answers := s.note(out)
		if err == nil && answers == inputs && n < 100 {
			continue
		}
		if cmd.ProcessState.ExitCode() != int(outcome.ExitStorage) || answers == inputs ||
			!strings.Contains(stderr.String(), "no space left") {
			t.Fatalf("with %d pages, run %d gave %d answers and %v: %s", freePages, n, answers, err, &stderr)
		}
		break
	}
	check(os.Remove(ballast))
	if found := s.audit(); found.Records != int64(len(s.acknowledged)) {
		t.Errorf("%d runs were acknowledged, but there are %d records", len(s.acknowledged), found.Records)
	}
}
