package pipe

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// A Group serves connections until it is closed.
type Group struct {
	accepting, serving         context.Context
	stopAccepting, stopServing context.CancelFunc
	running                    sync.WaitGroup
}

// NewGroup returns a group with no listeners.
func NewGroup() *Group {
	g := new(Group)
	g.serving, g.stopServing = context.WithCancel(context.Background())
	g.accepting, g.stopAccepting = context.WithCancel(g.serving)
	return g
}

// Serve passes each connection of l to handle, on a goroutine of its own, and
// closes it afterwards. handle must return soon after ctx ends. The group owns l.
func (g *Group) Serve(l net.Listener, handle func(ctx context.Context, conn net.Conn)) {
	g.running.Go(func() {
		<-g.accepting.Done()
		_ = l.Close()
	})
	g.running.Go(func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				// Such as too many open files, which passes as connections end.
				time.Sleep(20 * time.Millisecond)
				continue
			}
			g.running.Go(func() {
				defer conn.Close()
				defer CloseWith(g.serving, conn)()
				handle(g.serving, conn)
			})
		}
	})
}

// CloseWith closes c when ctx ends, unless the result has been called.
func CloseWith(ctx context.Context, c net.Conn) (cancel func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

// StopAccepting closes the listeners and leaves the connections open.
func (g *Group) StopAccepting() { g.stopAccepting() }

// Close closes every listener and connection, and waits for the handlers.
func (g *Group) Close() {
	g.stopServing()
	g.running.Wait()
}
