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
	lookEvery   = 50 * time.Millisecond
	maxBypassed = 100
)

// bypassWatch looks now and then for connections that the service has made around
// the proxy. It finds pools and long calls, and can miss a short one.
type bypassWatch struct {
	quit    chan struct{}
	running sync.WaitGroup
	seen    map[string]bool
}

func (b *bypassWatch) start(box *sandbox.Sandbox, own []net.Listener) {
	b.quit, b.seen = make(chan struct{}), map[string]bool{}
	look := func() {
		// A look fails only once the service has gone.
		conns, _ := box.Connections()
		for _, c := range conns {
			if !c.Inbound && !c.Internal && !serves(own, c.Remote) && len(b.seen) < maxBypassed {
				b.seen[c.Remote.String()] = true
			}
		}
	}
	b.running.Go(func() {
		for {
			start := time.Now()
			look()
			select {
			case <-b.quit:
				look()
				return
			// With many sockets a look is slow, and must not take the service's time.
			case <-time.After(min(max(lookEvery, 30*time.Since(start)), 5*time.Second)):
			}
		}
	})
}

func (b *bypassWatch) stop() {
	if b.quit != nil {
		close(b.quit)
		b.running.Wait()
	}
}

// addresses may be called after stop.
func (b *bypassWatch) addresses() []string { return slices.Sorted(maps.Keys(b.seen)) }

// leadsAround reports whether op sends its client past the relay, straight to the service.
func leadsAround(op *recording.Operation) bool {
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
	return []string{fmt.Sprintf(`the service went around the proxy to %s, and that traffic is not recorded
hint: for a database, take a snapshot before recording, restore it for replay and reach it with %s
hint: for an HTTP dependency, record it through %s LISTEN=URL`,
		strings.Join(addresses, ", "), names.Of(option.Forward), names.Of(option.Dependency))}
}
