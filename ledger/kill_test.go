package ledger_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/ledger"
)

const writerEnv = "LEDGER_TEST_WRITER"

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerEnv); dir != "" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // ends when the test's process does
			os.Exit(1)
		}()
		fmt.Fprintln(os.Stderr, writeUntilKilled(context.Background(), dir, os.Args[1]))
		os.Exit(1)
	}
	m.Run()
}

// writeUntilKilled prints the position of each batch's last record, whose hash covers all before it.
func writeUntilKilled(ctx context.Context, dir, name string) error {
	j, err := openLogAndStore(ctx, dir)
	for n := 0; err == nil; n++ {
		batch := make([][]byte, []int{1, 2, 12}[rand.IntN(3)])
		for i := range batch {
			batch[i] = fmt.Appendf(nil, "%s %d %d%*s", name, n, i, rand.IntN(2000), "")
		}
		var at []ledger.Position
		if at, err = j.record(ctx, batch...); err != nil {
			break
		}
		fmt.Println(at[len(at)-1].Line, at[len(at)-1].Hash)
		if n == 0 && rand.IntN(10) == 0 {
			err = packAndRemove(ctx, j.store, []byte("scrap of "+name))
		}
	}
	return err
}

// packAndRemove makes a removal rewrite this writer's pack.
func packAndRemove(ctx context.Context, s ledger.Store, data []byte) error {
	w, err := s.NewWriter(ctx)
	if err != nil {
		return err
	}
	var batch ledger.Batch
	hash := batch.Add(data)
	if err := w.PutBatch(ctx, &batch); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return s.Remove(ctx, ledgertest.Choosing(hash))
}

func TestKilledWriters(t *testing.T) {
	const writers, kills = 4, 200
	dir := t.TempDir()
	acknowledged := make([][]ledger.Position, writers)
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(w)))
			for n := 0; n < kills/writers && !t.Failed(); n++ {
				at, err := runAndKill(dir, fmt.Sprint(w, "-", n), time.Duration(random.IntN(8000))*time.Microsecond)
				acknowledged[w] = append(acknowledged[w], at...)
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	var all []ledger.Position
	for _, at := range acknowledged {
		all = append(all, at...)
	}
	checkRecovered(t, dir, all)
}

// runAndKill kills a writer some time after its first acknowledgement.
func runAndKill(dir, name string, after time.Duration) (acknowledged []ledger.Position, err error) {
	cmd := exec.Command(os.Args[0], name)
	cmd.Env = append(os.Environ(), writerEnv+"="+dir)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if acknowledged == nil {
			time.AfterFunc(after, func() { _ = cmd.Process.Kill() })
		}
		var at ledger.Position
		var hash string
		_, _ = fmt.Sscan(lines.Text(), &at.Line, &hash) // a misread position is then not found
		at.Hash, _ = ledger.ParseDigest(hash)
		acknowledged = append(acknowledged, at)
	}
	err = cmd.Wait()
	if stderr.Len() > 0 || acknowledged == nil {
		return nil, fmt.Errorf("writer %s ended by itself: %w: %s", name, err, &stderr)
	}
	return acknowledged, nil
}
