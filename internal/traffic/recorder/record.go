package recorder

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// Options say what to record. Exactly one of Upstream and Command is set.
type Options struct {
	Target
	Listen   string // HOST:PORT, where clients send traffic
	Upstream string // the URL of a service that is running
	Duration time.Duration

	Command      []string
	Port         uint16 // picks among the command's listeners
	StartTimeout time.Duration
	Output       *os.File // receives the command's stdout and stderr
	// InboundOnly leaves the command's environment and its outbound connections alone.
	InboundOnly  bool
	Dependencies []string // each LISTEN=URL

	// Ready is called once traffic can be sent.
	Ready func(Ready)
	// Warn is called with each problem as it happens, never concurrently.
	Warn func(message string)
}

// Ready describes a recording that has started.
type Ready struct {
	Name    string
	Listen  net.Addr
	Service pipe.Origin
}

const (
	// grace is how long requests in progress get to finish, and then the service to exit.
	grace = 2 * time.Second
	// stallTimeout is how long traffic waits for a disk that has stopped.
	stallTimeout = 2 * time.Second
	// maxWarnings bounds the messages about connections.
	maxWarnings = 20
)

// session is one run of Record.
type session struct {
	Options
	taps              *capture.Taps
	inbound, outbound *pipe.Group
	listeners         []net.Listener // the relay's first, then those of the dependencies
	box               *sandbox.Sandbox
	relayed           []dependency // behind each listener after the first
	catcher           *catcher     // nil unless the command's connections are caught
	uncaught          string       // the note for a command whose connections cannot be
	tempDir           string       // holds the files that the command's environment names

	reached, refused atomic.Bool

	mu     sync.Mutex
	warned map[string]bool
}

// Record records until ctx ends, the duration passes or the command exits.
// A result may come with an error, such as one about operations that were lost.
func Record(ctx context.Context, opts Options) (*Result, error) {
	s := &session{Options: opts, inbound: pipe.NewGroup(), outbound: pipe.NewGroup(), warned: map[string]bool{}}
	defer s.closeListeners()
	relay := &capture.Relay{OnError: func(err error) {
		s.refused.Store(true)
		s.warnOnce("service", "cannot reach the service: "+err.Error())
	}}
	dependencies, err := s.listen(relay)
	if err != nil {
		return nil, err
	}
	snapshots, err := s.chooseSnapshots(s.Command)
	if err != nil {
		return nil, err
	}
	w, err := s.create(ctx, catalog.Options{
		Snapshots: snapshots,
		Header: recording.Header{
			Source:         recording.Relay,
			StartedService: opts.Command != nil,
			Dependencies:   dependencies,
		},
		StallTimeout: stallTimeout,
		OnFailure: func(err error) {
			s.warnOnce("", "operations are being lost, though traffic is still relayed: "+err.Error())
		},
	})
	if err != nil {
		return nil, err
	}
	s.taps = capture.NewTaps(protocols.Default, w.Header.Limits(), w.Budget, func(op *recording.Operation) {
		if redirectsPastRelay(op) {
			s.warnOnce("redirect", "the service redirects to its own address, "+op.Destination+
				", and a client that follows is no longer recorded\n"+
				"hint: have it redirect by path alone, or to the Host of the request")
		}
		w.Add(op)
	})
	relay.Taps = s.taps

	var notes []string
	if err = s.start(ctx, relay, w.Header); err == nil {
		s.inbound.Serve(s.listeners[0], relay.Serve)
		s.Ready(Ready{Name: w.Name, Listen: s.listeners[0].Addr(), Service: relay.To})
		notes = s.wait(ctx)
		if s.box != nil {
			notes = append(notes, s.sqliteNotes(s.box, snapshots, w.Header.Created)...)
		}
	}
	s.stop()
	ended := time.Now()
	// A script that only makes outbound calls exits without listening, and that is not a failure.
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok && exit.Code == 0 && w.Added() > 0 {
		notes = []string{"the command exited without listening, so only its outbound calls were recorded"}
		err = nil
	}
	if err != nil {
		return nil, errors.Join(err, outcome.Storage(w.Discard()))
	}
	end := catalog.Ending{Ended: ended}
	if s.catcher != nil {
		end.Network = s.catcher.network()
		end.Bypassed = s.catcher.bypassed.sorted()
		notes = append(notes, s.catcher.notes(end.Network)...)
	}
	if s.uncaught != "" {
		notes = append(notes, s.uncaught)
	}
	result, err := finish(w, end, notes)
	if errors.Is(err, ErrNothing) {
		for _, note := range notes {
			s.Warn(note)
		}
		err = fmt.Errorf("%w: no request came to http://%s\n"+
			"hint: requests sent straight to the service, at %s, are not recorded", err, s.listeners[0].Addr(), relay.To)
	}
	if err == nil && s.refused.Load() && !s.reached.Load() {
		err = outcome.Unreachablef("the service could not be reached at %s, so no request has a response", relay.To)
	}
	return result, err
}

// start starts the dependencies' relays and the command, if there is one, and points the relay at the service.
func (s *session) start(ctx context.Context, relay *capture.Relay, h recording.Header) error {
	p, err := s.serveRelays(h)
	if err != nil {
		return outcome.Storage(err)
	}
	dial := func(ctx context.Context) (net.Conn, error) { return relay.To.Dial(ctx, nil) }
	if s.Command != nil {
		addr, err := s.startCommand(ctx, p)
		if err != nil {
			return err
		}
		relay.To = pipe.Origin{Host: addr.String()}
		dial = func(ctx context.Context) (net.Conn, error) { return s.box.Dial(ctx, addr) }
	}
	relay.Dial = func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		if err == nil {
			s.reached.Store(true)
		}
		return conn, err
	}
	return nil
}

// startCommand starts the service, and returns its address once it listens.
func (s *session) startCommand(ctx context.Context, p *proxy.Proxy) (addr netip.AddrPort, err error) {
	if s.box, err = sandbox.New(sandbox.Options{Catch: !s.InboundOnly, Names: s.Names}); err != nil {
		return addr, outcome.Storage(err)
	}
	command := sandbox.Command{Args: s.Command}
	if !s.InboundOnly {
		if command.Env, err = s.catchOutbound(p); err != nil {
			return addr, outcome.Storage(err)
		}
	}
	if s.Output != nil {
		command.Stdout = s.Output
		command.Stderr = s.Output
	}
	if err := s.box.Start(command); err != nil {
		return addr, outcome.Storage(err)
	}
	addr, err = s.box.WaitListener(ctx, s.Port, s.StartTimeout)
	if _, refused := errors.AsType[*sandbox.ListenerError](err); refused {
		return addr, outcome.Refusedf("%w", err)
	}
	if err != nil && ctx.Err() == nil {
		return addr, outcome.Storagef("the service did not start: %w", err)
	}
	return addr, err
}

// afterLimit is like [time.After], but a limit of zero never expires.
func afterLimit(limit time.Duration) <-chan time.Time {
	if limit <= 0 {
		return nil
	}
	return time.After(limit)
}

func (s *session) wait(ctx context.Context) (notes []string) {
	var exited <-chan struct{}
	if s.box != nil {
		exited = s.box.Done()
	}
	select {
	case <-ctx.Done():
	case <-afterLimit(s.Duration):
	case <-exited:
		notes = append(notes, s.box.Err().Error())
	}
	return notes
}

// stop closes the inbound side, then the service, then the outbound side, so that a request in progress can still call
// its dependencies.
func (s *session) stop() {
	s.inbound.StopAccepting()
	s.taps.Drain(recording.In, grace)
	s.inbound.Close()
	if s.box != nil {
		s.box.Stop(grace)
	}
	s.outbound.StopAccepting()
	s.taps.Drain(recording.Out, grace)
	s.outbound.Close()
	if s.tempDir != "" {
		_ = os.RemoveAll(s.tempDir) // it holds nothing secret
	}
}

// warnOnce reports only the first message about each subject. A message with no subject is always reported.
func (s *session) warnOnce(subject, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if subject == "" || !s.warned[subject] && len(s.warned) < maxWarnings {
		s.warned[subject] = true
		s.Warn(message)
	}
}
