package postgres

import (
	"io"
	"sync"
)

// An inbox reads from a client all the time. A client may send a long pipeline before it reads any answer, so it must
// not have to wait for the responder, which may be waiting for it. The inbox also shows when the client has gone.
type inbox struct {
	arrived chan struct{} // has an item if there may be more to take
	gone    chan struct{} // closed when the client has no more to send

	mu     sync.Mutex
	room   sync.Cond
	chunks [][]byte
	size   int
	closed bool
}

// maxUnread bounds what a client can send ahead. A server would have stopped reading long before.
const maxUnread = 64 << 20

func newInbox(from io.Reader) *inbox {
	in := &inbox{arrived: make(chan struct{}, 1), gone: make(chan struct{})}
	in.room.L = &in.mu
	go in.fill(from)
	return in
}

func (in *inbox) fill(from io.Reader) {
	defer close(in.gone)
	buf := make([]byte, 16<<10)
	for {
		n, err := from.Read(buf)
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
