package spool

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/heap"
)

const (
	// A block of plain bytes grows by a nonce and a tag when it is sealed.
	sealedSize = 64 << 10
	blockSize  = sealedSize - 12 - 16

	prefixSize = 32
)

type block = [sealedSize]byte

var spareBlocks = sync.Pool{New: func() any { return new(block) }}

// ErrStalled is the failure of a buffer whose disk did not take a write in time.
var ErrStalled = errors.New("the disk is not keeping up")

var errReleased = errors.New("it was released")

// A Budget is the memory that a set of buffers share. It is safe for concurrent use.
type Budget struct {
	dir     string
	timeout time.Duration
	free    atomic.Int64 // blocks
	// overdue counts the writes that have passed the timeout and not returned. While there is one, no other is tried.
	overdue atomic.Int64
	stopped atomic.Pointer[error]

	write func(file *File, sealed []byte) error // tests replace it
}

// NewBudget returns a budget of about memory bytes, beyond which buffers use files in dir. A buffer fails if a write
// to its file takes longer than timeout, unless that is zero.
func NewBudget(memory int64, dir string, timeout time.Duration) *Budget {
	b := &Budget{dir: dir, timeout: timeout, write: func(file *File, sealed []byte) error {
		_, err := file.Write(sealed)
		return err
	}}
	b.free.Store(memory / sealedSize)
	return b
}

// Stop makes every buffer fail with why when it next needs the disk.
func (b *Budget) Stop(why error) { b.stopped.Store(&why) }

func (b *Budget) takeBlock() bool {
	if b.free.Add(-1) < 0 {
		b.free.Add(1)
		return false
	}
	return true
}

// A Buffer collects bytes that may be secret, to be read back once. It keeps them in memory while its budget allows.
// The rest go to a temporary file, encrypted under a key that only the Buffer has. Outside the budget it uses one block
// of 64 KiB.
//
// Appending never fails, so that the traffic which is being copied can go on. A failure drops the bytes, and
// [Buffer.Take] returns it. A Buffer is not safe for concurrent use.
type Buffer struct {
	*storage
	size    int64
	prefix  []byte
	tail    *block // the block being filled
	inTail  int
	failure error
}

// storage holds a buffer's full blocks: first those in memory, then those in the file.
type storage struct {
	budget   *Budget
	inMemory []*block
	file     *File
	inFile   int
	cipher   cipher.AEAD
}

// NewBuffer returns an empty buffer. If it is neither taken nor released, the garbage collector releases it.
func (b *Budget) NewBuffer() *Buffer {
	buffer := &Buffer{storage: &storage{budget: b}}
	runtime.AddCleanup(buffer, (*storage).release, buffer.storage)
	return buffer
}

// Prefix returns the first few bytes.
func (b *Buffer) Prefix() []byte { return b.prefix }

// Append adds p, and does not retain it.
func (b *Buffer) Append(p []byte) {
	b.size += int64(len(p))
	b.prefix = append(b.prefix, p[:min(len(p), prefixSize-len(b.prefix))]...)
	for len(p) > 0 && b.failure == nil {
		if b.tail == nil {
			b.tail = spareBlocks.Get().(*block)
		}
		n := copy(b.tail[b.inTail:blockSize], p)
		b.inTail += n
		p = p[n:]
		if b.inTail == blockSize {
			b.storeTail()
		}
	}
}

func (b *Buffer) storeTail() {
	b.inTail = 0
	if b.file == nil && b.budget.takeBlock() {
		b.inMemory = append(b.inMemory, b.tail)
		b.tail = nil
		return
	}
	if err := b.spill(); err != nil {
		b.fail(err)
	}
}

// spill encrypts the tail in place and appends it to the file.
func (b *Buffer) spill() (err error) {
	budget := b.budget
	if why := budget.stopped.Load(); why != nil {
		return *why
	}
	if budget.overdue.Load() > 0 {
		return ErrStalled
	}
	if b.cipher == nil {
		if b.cipher, err = newCipher(); err != nil {
			return err
		}
	}
	b.file, err = budget.appendInTime(b.file, b.cipher.Seal(b.tail[:0], nil, b.tail[:blockSize], nil))
	b.inFile++
	return err
}

func newCipher() (cipher.AEAD, error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	keyed, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(keyed)
}

// appendInTime appends to a file, which it creates if it is nil, and returns the file. A write cannot be cancelled, so
// it runs in a goroutine, which keeps the file and the bytes if it is too late.
func (b *Budget) appendInTime(file *File, sealed []byte) (*File, error) {
	done := make(chan error, 1)
	go func() {
		var err error
		if file == nil {
			file, err = newIn(b.dir)
		}
		if err == nil {
			err = b.write(file, sealed)
		}
		done <- err
	}()
	var timeUp <-chan time.Time
	if b.timeout > 0 {
		timeUp = time.After(b.timeout)
	}
	select {
	case err := <-done:
		return file, err
	case <-timeUp:
	}
	b.overdue.Add(1)
	go func() {
		<-done
		if file != nil {
			file.Close()
		}
		b.overdue.Add(-1)
	}()
	return nil, ErrStalled
}

// Take returns all that was appended, and releases the buffer.
func (b *Buffer) Take() ([]byte, error) {
	defer b.Release()
	if b.failure != nil {
		return nil, fmt.Errorf("cannot hold a body until it ends: %w", b.failure)
	}
	heap.Prepare(b.size)
	data := make([]byte, 0, b.size)
	for _, full := range b.inMemory {
		data = append(data, full[:blockSize]...)
	}
	data, err := b.appendFile(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read a body back from the disk: %w", err)
	}
	if b.tail != nil {
		data = append(data, b.tail[:b.inTail]...)
		spareBlocks.Put(b.tail)
	}
	return data, nil
}

// appendFile appends what the file holds to data, and closes the file.
func (s *storage) appendFile(data []byte) (_ []byte, err error) {
	file := s.file
	if file == nil {
		return data, nil
	}
	s.file = nil
	defer file.Close()
	sealed := spareBlocks.Get().(*block)
	defer spareBlocks.Put(sealed)
	for i := range int64(s.inFile) {
		if _, err := file.ReadAt(sealed[:], i*sealedSize); err != nil {
			return nil, err
		}
		if data, err = s.cipher.Open(data, nil, sealed[:], nil); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// Release drops the bytes, without waiting for the disk. It may be called more than once, and on nil.
func (b *Buffer) Release() {
	if b != nil {
		b.fail(errReleased)
	}
}

func (b *Buffer) fail(why error) {
	b.release()
	b.tail = nil // not reused, since a write that is overdue may still read it
	b.failure = why
}

func (s *storage) release() {
	for _, full := range s.inMemory {
		spareBlocks.Put(full)
	}
	s.budget.free.Add(int64(len(s.inMemory)))
	s.inMemory = nil
	if s.file != nil {
		go s.file.Close()
		s.file = nil
	}
}
