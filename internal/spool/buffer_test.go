package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestBufferReturnsWhatWasAppended(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for _, blocks := range []int64{0, 1, 10} {
		budget := NewBudget(blocks*sealedSize, t.TempDir(), 0)
		for _, size := range []int{0, 1, blockSize - 1, blockSize, blockSize + 1, 3 * blockSize, 3*blockSize + 7} {
			for _, piece := range []int{13, blockSize, 5 * blockSize} {
				want := make([]byte, size)
				_, _ = source.Read(want)
				b := budget.NewBuffer()
				for p := range slices.Chunk(want, piece) {
					b.Append(p)
				}
				if int64(len(b.inMemory)) > blocks || !bytes.Equal(b.Prefix(), want[:min(size, prefixSize)]) {
					t.Errorf("%d blocks of %d are in memory, and the prefix is %x", len(b.inMemory), blocks, b.Prefix())
				}
				if got, err := b.Take(); err != nil || !bytes.Equal(got, want) || budget.free.Load() != blocks {
					t.Errorf("%d bytes in pieces of %d, with %d blocks: %v", size, piece, blocks, err)
				}
			}
		}
	}
}

func TestMemoryThatComesFreeKeepsTheOrder(t *testing.T) {
	budget := NewBudget(sealedSize, t.TempDir(), 0)
	want := slices.Concat(bytes.Repeat([]byte("a"), blockSize), bytes.Repeat([]byte("b"), blockSize))
	other := budget.NewBuffer()
	other.Append(want[:blockSize])
	b := budget.NewBuffer()
	b.Append(want[:blockSize])
	other.Release()
	b.Append(want[blockSize:])
	if got, err := b.Take(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%.10s, %v", got, err)
	}
}

func TestFileIsEncryptedAndHasNoName(t *testing.T) {
	dir := t.TempDir()
	b := NewBudget(0, dir, 0).NewBuffer()
	b.Append(bytes.Repeat([]byte("hunter2 "), blockSize))
	stored, err := io.ReadAll(io.NewSectionReader(b.file, 0, 1<<30))
	if err != nil || len(stored) != 8*sealedSize || bytes.Contains(stored, []byte("hunter2")) {
		t.Errorf("%d bytes that start %q, %v", len(stored), stored[:64], err)
	}
	if names, _ := os.ReadDir(dir); len(names) > 0 && runtime.GOOS != "windows" {
		t.Errorf("the directory has %v", names)
	}
	if _, err := b.file.WriteAt([]byte("damage"), 100); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Take(); err == nil {
		t.Error("a damaged file was read")
	}
}

func TestFailureIsReturnedByTake(t *testing.T) {
	full := NewBudget(sealedSize, t.TempDir(), 0)
	full.write = func(*File, []byte) error { return syscall.ENOSPC }
	stopped := NewBudget(sealedSize, t.TempDir(), 0)
	stopped.Stop(io.ErrClosedPipe)
	for want, budget := range map[error]*Budget{
		syscall.ENOSPC:   full,
		io.ErrClosedPipe: stopped,
		os.ErrNotExist:   NewBudget(sealedSize, filepath.Join(t.TempDir(), "absent"), 0),
	} {
		b := budget.NewBuffer()
		b.Append(make([]byte, 4*blockSize))
		if budget.free.Load() != 1 {
			t.Error("a buffer that has failed keeps its memory")
		}
		if data, err := b.Take(); data != nil || !errors.Is(err, want) {
			t.Errorf("%d bytes, %v; want %v", len(data), err, want)
		}
	}
}

func TestStalledDiskIsWaitedForOnce(t *testing.T) {
	budget := NewBudget(0, t.TempDir(), time.Millisecond)
	entered := make(chan struct{}, 3)
	resume := make(chan struct{})
	budget.write = func(*File, []byte) error {
		entered <- struct{}{}
		<-resume
		return nil
	}
	for range cap(entered) {
		b := budget.NewBuffer()
		b.Append(make([]byte, 2*blockSize))
		if _, err := b.Take(); !errors.Is(err, ErrStalled) {
			t.Error(err)
		}
	}
	close(resume)
	for budget.overdue.Load() > 0 {
		runtime.Gosched()
	}
	if len(entered) != 1 {
		t.Errorf("%d writes were tried", len(entered))
	}
}

func TestForgottenBufferReturnsItsMemory(t *testing.T) {
	budget := NewBudget(sealedSize, t.TempDir(), 0)
	budget.NewBuffer().Append(make([]byte, blockSize))
	for budget.free.Load() == 0 {
		runtime.GC()
	}
}
