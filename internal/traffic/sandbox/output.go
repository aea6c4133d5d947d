package sandbox

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

const (
	tailBytes = 8 << 10
	tailLines = 20
)

// output copies a command's stdout and stderr to their writers, and keeps the last few lines.
type output struct {
	mu      sync.Mutex
	tail    []byte
	copying sync.WaitGroup
}

// attach returns the file that a command should write to in order to reach w, and a function to call once the command
// has its own descriptor for that file.
func (o *output) attach(w io.Writer) (*os.File, func(), error) {
	if f, ok := w.(*os.File); ok {
		return f, func() {}, nil
	}
	r, f, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	o.copying.Go(func() {
		defer r.Close()
		buf := make([]byte, 32<<10)
		for {
			n, err := r.Read(buf)
			o.write(w, buf[:n])
			if err != nil {
				return
			}
		}
	})
	return f, func() { _ = f.Close() }, nil
}

func (o *output) write(w io.Writer, p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail, p...)
	if extra := len(o.tail) - tailBytes; extra > 0 {
		o.tail = o.tail[:copy(o.tail, o.tail[extra:])]
	}
	if w != nil && len(p) > 0 {
		_, _ = w.Write(p) // the pipe must be drained even when nobody takes the output
	}
}

// drain waits for the pipes to close. A process left behind can hold them open, hence the limit.
func (o *output) drain(limit time.Duration) {
	done := make(chan struct{})
	go func() {
		o.copying.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func (o *output) last() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	lines := bytes.Split(bytes.TrimRight(o.tail, "\r\n"), []byte("\n"))
	return string(bytes.Join(lines[max(0, len(lines)-tailLines):], []byte("\n")))
}
