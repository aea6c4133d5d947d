package cli

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress shows the progress of a long task. It stays hidden for the first
// second, and always when stderr is not a terminal. It is safe for concurrent use.
type progress struct {
	done, total atomic.Int64
	// stop removes the bar. Call it before printing results.
	stop func()
}

// progress starts a bar for total units of work, or a spinner if total is not positive.
func (a *app) progress(label string, total int64) *progress {
	p := &progress{stop: func() {}}
	p.total.Store(total)
	if !isTerminal(a.stderr) {
		return p
	}
	quit := make(chan struct{})
	cleared := make(chan struct{})
	p.stop = sync.OnceFunc(func() {
		close(quit)
		<-cleared
	})
	go func() {
		defer close(cleared)
		select {
		case <-quit:
			return
		case <-time.After(time.Second):
		}
		size := p.total.Load()
		if size <= 0 {
			size = -1 // a spinner
		}
		// A bar that cannot be drawn must not stop the work, so its errors are dropped.
		bar := progressbar.NewOptions64(size,
			progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription(label))
		for tick := time.Tick(100 * time.Millisecond); ; {
			_ = bar.Set64(p.done.Load())
			select {
			case <-quit:
				_ = bar.Clear()
				return
			case <-tick:
			}
		}
	}()
	return p
}

func (p *progress) add(n int64) { p.done.Add(n) }

// set is for a task whose total is not known when it starts.
func (p *progress) set(done, total int64) {
	p.done.Store(done)
	p.total.Store(total)
}
