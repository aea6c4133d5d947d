package recorder

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

const (
	pollEvery   = 50 * time.Millisecond
	maxBypassed = 100
)

// A bypassWatcher polls for connections that the service has made without going through the proxy. It finds pooled
// connections and long calls, but can miss a short call.
type bypassWatcher struct {
	quit    chan struct{}
	running sync.WaitGroup
	seen    map[string]bool
}

func (b *bypassWatcher) start(box *sandbox.Sandbox, listeners []net.Listener) {
	b.quit = make(chan struct{})
	b.seen = map[string]bool{}
	poll := func() {
		// This fails only after the service has exited.
		conns, _ := box.Connections()
		for _, c := range conns {
			if !c.Inbound && !c.Internal && !serves(listeners, c.Remote) && len(b.seen) < maxBypassed {
				b.seen[c.Remote.String()] = true
			}
		}
	}
	b.running.Go(func() {
		for {
			start := time.Now()
			poll()
			// With many sockets a poll is slow, and must not take much CPU from the service.
			pause := min(max(pollEvery, 30*time.Since(start)), 5*time.Second)
			select {
			case <-b.quit:
				poll()
				return
			case <-time.After(pause):
			}
		}
	})
}

func (b *bypassWatcher) stop() {
	if b.quit != nil {
		close(b.quit)
		b.running.Wait()
	}
}

// addresses returns the addresses that were called directly. Call it after stop.
func (b *bypassWatcher) addresses() []string { return slices.Sorted(maps.Keys(b.seen)) }

// redirectsPastRelay reports whether op sends its client past the relay, straight to the service.
func redirectsPastRelay(op *recording.Operation) bool {
	resp := http1.Of(op).Response
	if op.Direction != recording.In || resp == nil || resp.Status/100 != 3 {
		return false
	}
	location := strings.Replace(resp.Header.Get("Location"), "//localhost:", "//127.0.0.1:", 1)
	return strings.HasPrefix(location+"/", strings.Replace(op.Destination, "//localhost:", "//127.0.0.1:", 1)+"/")
}

func bypassNotes(addresses []string, names option.Names) []string {
	if len(addresses) == 0 {
		return nil
	}
	return []string{fmt.Sprintf(`the service bypassed the proxy to reach %s, and that traffic is not recorded
hint: for a database, take a snapshot before recording, restore it for replay and reach it with %s
hint: for an HTTP dependency, record it through %s LISTEN=URL`,
		strings.Join(addresses, ", "), names.Of(option.Forward), names.Of(option.Dependency))}
}
