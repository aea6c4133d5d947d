package pipe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/outcome"
)

// A Group serves connections until it is closed.
type Group struct {
	accepting, serving         context.Context
	stopAccepting, stopServing context.CancelFunc
	// closing keeps a listener from being added while Close waits.
	closing sync.Mutex
	running sync.WaitGroup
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
	g.closing.Lock()
	defer g.closing.Unlock()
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
				// An error such as "too many open files" clears as connections end, so try again.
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

// Go runs handle as the handler of a connection that came by other means. After Close its ctx has already ended.
func (g *Group) Go(handle func(ctx context.Context)) {
	g.closing.Lock()
	defer g.closing.Unlock()
	g.running.Go(func() { handle(g.serving) })
}

// CloseWith closes c when ctx ends, unless cancel is called first.
func CloseWith(ctx context.Context, c net.Conn) (cancel func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

// StopAccepting closes the listeners and leaves the connections open.
func (g *Group) StopAccepting() { g.stopAccepting() }

// Close closes every listener and connection, and waits for the handlers.
func (g *Group) Close() {
	g.closing.Lock()
	defer g.closing.Unlock()
	g.stopServing()
	g.running.Wait()
}

// Listen listens on HOST:PORT. Given only a port it listens on loopback, so that traffic is exposed to the network only
// on request. name says in messages what the address is for.
func Listen(name, address string) (net.Listener, error) {
	if !strings.Contains(strings.TrimPrefix(address, ":"), ":") {
		address = "127.0.0.1:" + strings.TrimPrefix(address, ":")
	}
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, fmt.Errorf("%s is not HOST:PORT, such as 127.0.0.1:8000", name)
	}
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, outcome.Storagef("%s: %w", name, err)
	}
	return l, nil
}
