package postgres

import (
	"io"
	"math"
	"sync"
	"time"
)

// An inbox holds what a client has sent. At first the responder reads for itself, which saves a switch of goroutines
// for each statement. Once it has to wait for anything else, the inbox reads all the time. A client may send a long
// pipeline before it reads any answer, so it must not have to wait for the responder, which may be waiting for it. The
// inbox then also shows when the client has gone.
type inbox struct {
	from    io.Reader
	buf     []byte
	filling bool          // the inbox has begun to read by itself
	arrived chan struct{} // has an item if there may be more to take
	gone    chan struct{} // closed when the client has no more to send

	startFilling func()
	stalled      *time.Timer // calls startFilling

	mu     sync.Mutex
	room   sync.Cond
	chunks [][]byte
	size   int
	closed bool
}

const (
	// maxUnread bounds what a client can send ahead. A server would have stopped reading long before.
	maxUnread = 64 << 20
	// writeStall is how long a write may take before the client is thought to be writing too.
	writeStall = 20 * time.Millisecond
)

func newInbox(from io.Reader) *inbox {
	in := &inbox{from: from, buf: make([]byte, 16<<10), arrived: make(chan struct{}, 1), gone: make(chan struct{})}
	in.room.L = &in.mu
	in.startFilling = sync.OnceFunc(func() { go in.fill() })
	in.stalled = time.AfterFunc(math.MaxInt64, in.startFilling)
	in.stalled.Stop()
	return in
}

// read waits for the next bytes, and returns none at the end. They are valid until the next call. It is for use only
// while the inbox is not filling.
func (in *inbox) read() []byte {
	n, _ := io.ReadAtLeast(in.from, in.buf, 1) // an error ends the connection, whatever it is
	return in.buf[:n]
}

// keepReading makes the inbox read by itself from now on.
func (in *inbox) keepReading() {
	in.filling = true
	in.startFilling()
}

// duringWrite calls write, and begins to read by itself if that stalls.
func (in *inbox) duringWrite(write func()) {
	if in.filling {
		write()
		return
	}
	in.stalled.Reset(writeStall)
	write()
	in.filling = !in.stalled.Stop()
}

func (in *inbox) fill() {
	defer close(in.gone)
	buf := make([]byte, len(in.buf)) // the responder may not have finished with in.buf
	for {
		n, err := in.from.Read(buf)
		if !in.put(buf[:n]) || err != nil {
			return
		}
	}
}

func (in *inbox) put(data []byte) (open bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(data) > 0 {
		in.chunks = append(in.chunks, append([]byte(nil), data...))
		in.size += len(data)
	}
	select {
	case in.arrived <- struct{}{}:
	default:
	}
	for in.size > maxUnread && !in.closed {
		in.room.Wait()
	}
	return !in.closed
}

// take returns the next bytes, or nil if none have come.
func (in *inbox) take() []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.chunks) == 0 {
		return nil
	}
	data := in.chunks[0]
	in.chunks[0] = nil
	in.chunks = in.chunks[1:]
	in.size -= len(data)
	in.room.Signal()
	return data
}

// close ends the reading, at the latest when the connection is closed.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.room.Signal()
}
