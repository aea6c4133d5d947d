package recorder

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/hostnames"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// A catcher records the connections that the command's process tree makes.
type catcher struct {
	proxy  *proxy.Proxy
	names  *hostnames.Table
	relays []net.Listener // these record for themselves
	warn   func(subject, message string)

	reached, unreachable, own, bypassed, unseen textSet
}

func (c *catcher) start(box *sandbox.Sandbox, group *pipe.Group) {
	box.Catch(sandbox.Catcher{
		Route:  c.route,
		Group:  group,
		Unseen: c.noteUnseen,
		Lookup: func(name string, server pipe.Address) netip.Addr {
			c.names.Heard(name, server)
			return netip.Addr{}
		},
	})
}

func (c *catcher) route(a sandbox.Attempt) sandbox.Route {
	ip, isIP := a.To.IP()
	if sandbox.IsSystem(a.To) || isIP && serves(c.relays, netip.AddrPortFrom(ip, a.To.Port)) {
		return sandbox.Route{}
	}
	if a.Own() {
		c.own.add(a.To.Normal().String())
		return sandbox.Route{}
	}
	if !a.Stream {
		c.bypassed.add(a.To.String())
		return sandbox.Route{}
	}
	return sandbox.Route{
		Dial: func(ctx context.Context) (net.Conn, error) {
			conn, err := a.Dial(ctx)
			if err != nil {
				c.names.Use(a.To)
				c.unreachable.add(a.To.Normal().String())
			}
			return conn, err
		},
		Serve: func(ctx context.Context, client, server net.Conn) {
			c.proxy.Observe(ctx, proxy.Link{Client: client, Server: server, To: c.names.Name(a.To),
				Reached: func(origin string) {
					_, named := pipe.SplitOrigin(origin)
					c.names.Claim(named.Host, a.To)
					c.reached.add(origin)
				},
			})
		},
	}
}

// noteUnseen leaves an operation for a program whose connections are missed, so that the loss is counted.
func (c *catcher) noteUnseen(program string) (allow bool) {
	reason := fmt.Sprintf("the kernel does not let reprise see the connections of %q", program)
	if c.unseen.add(program) {
		c.proxy.Taps.Opaque("", reason, time.Now()).Close(pipe.Closed)
	}
	c.warn(program, reason+", so they are not recorded\n"+
		"hint: run reprise as the same user as that program, or with CAP_SYS_PTRACE")
	return true
}

// network returns what a replay needs to know beyond the operations.
func (c *catcher) network() *recording.Network {
	n := &recording.Network{Reached: c.reached.sorted(), Unreachable: c.unreachable.sorted()}
	for _, name := range c.names.Unresolved() {
		n.Unresolved = append(n.Unresolved, recording.NameDigest(name))
	}
	n.Hosts = c.names.Hosts()
	return n
}

// notes says what the recording lacks.
func (c *catcher) notes(n *recording.Network) (notes []string) {
	own := c.own.sorted()
	never := slices.DeleteFunc(slices.Clone(n.Unreachable), func(address string) bool {
		return slices.Contains(own, address) || slices.ContainsFunc(n.Reached, func(origin string) bool {
			_, at := pipe.SplitOrigin(origin)
			return at.IsUnix() && at.Host == address ||
				!at.IsUnix() && strings.HasSuffix(address, fmt.Sprint(":", at.Port))
		})
	})
	if len(never) > 0 {
		notes = append(notes, "the service could not connect to "+shortList(never))
	}
	if bypassed := c.bypassed.sorted(); len(bypassed) > 0 {
		notes = append(notes, "the service's datagrams to "+shortList(bypassed)+" are not recorded")
	}
	return notes
}

func shortList(texts []string) string {
	const shown = 6
	if len(texts) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:shown], ", "), len(texts)-shown)
	}
	return strings.Join(texts, ", ")
}

// A textSet is a bounded set that is safe for concurrent use.
type textSet struct {
	mu    sync.Mutex
	texts map[string]bool
}

// add reports whether text is new.
func (s *textSet) add(text string) bool {
	const maxTexts = 1024
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.texts[text] || len(s.texts) >= maxTexts {
		return false
	}
	if s.texts == nil {
		s.texts = map[string]bool{}
	}
	s.texts[strings.ToValidUTF8(text, "\uFFFD")] = true
	return true
}

func (s *textSet) sorted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.texts))
}
