package ledger_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/ledger"
)

const (
	mountEnv    = "LEDGER_TEST_MOUNT"
	cannotMount = 77
)

// TestFullFileSystem runs itself again in namespaces of its own, where it can mount a small tmpfs.
func TestFullFileSystem(t *testing.T) {
	if dir := os.Getenv(mountEnv); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=256k"); err != nil {
			fmt.Println(err)
			os.Exit(cannotMount)
		}
		// Each page of ballast moves the point at which the space runs out.
		for pages := 16; pages < 28; pages++ {
			for _, batchSize := range []int{1, 7} {
				fillUp(t, filepath.Join(dir, "trial"), pages, batchSize)
			}
		}
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^TestFullFileSystem$")
	cmd.Env = append(os.Environ(), mountEnv+"="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == cannotMount {
		testenv.Lacks(t, fmt.Sprintf("allow user namespaces, in which this test mounts a small file system (%v %s)", err, out))
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func fillUp(t *testing.T, dir string, pages, batchSize int) {
	must(t, os.Mkdir(dir, 0o700))
	defer func() { must(t, os.RemoveAll(dir)) }()
	ballast := filepath.Join(dir, "ballast")
	must(t, os.WriteFile(ballast, bytes.Repeat([]byte{1}, pages*4096), 0o600))
	j, err := openJournaled(t.Context(), dir)
	must(t, err)
	var acknowledged []ledger.Position
	record := func(n int) error {
		batch := make([][]byte, batchSize)
		for i := range batch {
			batch[i] = fmt.Appendf(nil, "%300d %d", n, i)
		}
		at, err := j.record(t.Context(), batch...)
		acknowledged = append(acknowledged, at...)
		return err
	}
	for n, refusals := 0, 0; refusals < 3; n++ {
		if err := record(n); errors.Is(err, syscall.ENOSPC) {
			refusals++
		} else if err != nil || n > 1000 {
			t.Fatalf("batch %d: got %v, want the disk to fill", n, err)
		}
	}
	summary, err := verify(t, filepath.Join(dir, "audit.jsonl"))
	if err != nil || summary.Torn != 0 || summary.Records != int64(len(acknowledged)) {
		t.Fatalf("%d records were acknowledged, and the full disk has %+v, %v", len(acknowledged), summary, err)
	}
	must(t, os.Remove(ballast))
	must(t, record(-1))
	must(t, j.close())
	audit(t, dir, acknowledged)
}
