package redis

import (
	"io"
	"sync"
)

// An inbox reads a connection ahead of the responder. A client may write a long pipeline before it reads any reply, and
// the two would then block each other. It also shows that the client has gone while a blocking read is waiting.
type inbox struct {
	mu      sync.Mutex
	changed sync.Cond
	data    []byte
	ended   bool
}

// maxUnread is how far an inbox reads ahead.
const maxUnread = 256 << 20

func newInbox() *inbox {
	in := new(inbox)
	in.changed.L = &in.mu
	return in
}

// fill reads until src or the inbox has ended.
func (in *inbox) fill(src io.Reader) {
	defer in.end()
	buf := make([]byte, 16<<10)
	for {
		n, err := src.Read(buf)
		if !in.add(buf[:n]) || err != nil {
			return
		}
	}
}

func (in *inbox) add(data []byte) (open bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.data = append(in.data, data...)
	in.changed.Broadcast()
	for len(in.data) >= maxUnread && !in.ended {
		in.changed.Wait()
	}
	return !in.ended
}

func (in *inbox) end() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ended = true
	in.changed.Broadcast()
}

// take waits for bytes and returns all that have come, or none at the end. The inbox reuses spare.
func (in *inbox) take(spare []byte) []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.data) == 0 && !in.ended {
		in.changed.Wait()
	}
	data := in.data
	in.data = reuse(spare)
	in.changed.Broadcast()
	return data
}
