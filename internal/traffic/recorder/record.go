package recorder

import (
	"context"
	"errors"
	"fmt"
	"net"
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
	Output       *os.File // takes what the command prints
	// InboundOnly leaves the command's environment, and so its outbound calls, alone.
	InboundOnly  bool
	Dependencies []string // each LISTEN=URL

	// Ready is called once traffic can be sent.
	Ready func(Ready)
	// Warn is told of trouble as it happens, one call at a time.
	Warn func(message string)
}

// Ready says where a recording stands.
type Ready struct {
	Name    string
	Listen  net.Addr
	Service pipe.Origin
}

const (
	// grace is how long requests under way get to finish, and then the service to exit.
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
	own               []net.Listener // the relay's first, then those of the dependencies
	box               *sandbox.Sandbox
	bypassed          bypassWatch
	scratch           string // holds the files that the command's environment names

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
	w, err := s.create(catalog.Options{
		Header:       recording.Header{Source: recording.Relay, StartedService: opts.Command != nil, Dependencies: dependencies},
		StallTimeout: stallTimeout,
		OnFailure: func(err error) {
			s.warnOnce("", "operations are being lost, though traffic is still relayed: "+err.Error())
		},
	})
	if err != nil {
		return nil, err
	}
	s.taps = capture.NewTaps(protocols.Default, w.Header.Limits(), func(op *recording.Operation) {
		if leadsAround(op) {
			s.warnOnce("redirect", "the service redirects to its own address, "+op.Destination+", and a client that follows is no longer recorded\n"+
				"hint: have it redirect by path alone, or to the Host that it was asked for")
		}
		w.Add(op)
	})
	relay.Taps = s.taps

	var notes []string
	if err = s.start(ctx, relay, w.Header); err == nil {
		s.inbound.Serve(s.own[0], relay.Serve)
		s.Ready(Ready{w.Name, s.own[0].Addr(), relay.To})
		notes = s.wait(ctx)
	}
	s.stop()
	// A script that only calls out has done its work when it exits.
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok && exit.Code == 0 && w.Added() > 0 {
		notes, err = []string{"the command exited without listening, so only its outbound calls were recorded"}, nil
	}
	if err != nil {
		return nil, errors.Join(err, outcome.Storage(w.Discard()))
	}
	bypassed := s.bypassed.addresses()
	result, err := finish(w, catalog.Ending{Bypassed: bypassed}, append(notes, bypassNotes(bypassed, s.Names)...))
	if errors.Is(err, ErrNothing) {
		for _, note := range notes {
			s.Warn(note)
		}
		err = fmt.Errorf("%w: no request came to http://%s\nhint: requests sent straight to the service, at %s, are not recorded", err, s.own[0].Addr(), relay.To)
	}
	if err == nil && s.refused.Load() && !s.reached.Load() {
		err = outcome.Unreachablef("the service could not be reached at %s, so no request has a response", relay.To)
	}
	return result, err
}

// start serves the outbound side, and has the relay point at a service that listens.
func (s *session) start(ctx context.Context, relay *capture.Relay, h recording.Header) error {
	env, err := s.serveOutbound(h)
	if err != nil {
		return outcome.Storage(err)
	}
	dial := func(ctx context.Context) (net.Conn, error) { return relay.To.Dial(ctx, nil) }
	if s.Command != nil {
		if s.box, err = sandbox.New(sandbox.Options{Names: s.Names}); err != nil {
			return outcome.Storage(err)
		}
		command := sandbox.Command{Args: s.Command, Env: env}
		if s.Output != nil {
			command.Stdout, command.Stderr = s.Output, s.Output
		}
		if err := s.box.Start(command); err != nil {
			return outcome.Storage(err)
		}
		if !s.InboundOnly {
			s.bypassed.start(s.box, s.own)
		}
		addr, err := s.box.WaitListener(ctx, s.Port, s.StartTimeout)
		if _, refused := errors.AsType[*sandbox.ListenerError](err); refused {
			return outcome.Refusedf("%w", err)
		}
		if err != nil && ctx.Err() != nil {
			return err
		}
		if err != nil {
			return outcome.Storagef("the service did not start: %w", err)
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

func (s *session) wait(ctx context.Context) (notes []string) {
	var timeUp <-chan time.Time
	if s.Duration > 0 {
		timeUp = time.After(s.Duration)
	}
	var exited <-chan struct{}
	if s.box != nil {
		exited = s.box.Done()
	}
	select {
	case <-ctx.Done():
	case <-timeUp:
	case <-exited:
		notes = append(notes, s.box.Err().Error())
	}
	return notes
}

// stop goes from the outside in, so that a request under way can still call out.
func (s *session) stop() {
	s.inbound.StopAccepting()
	s.taps.Drain(recording.In, grace)
	s.inbound.Close()
	s.bypassed.stop()
	if s.box != nil {
		s.box.Stop(grace)
	}
	s.outbound.StopAccepting()
	s.taps.Drain(recording.Out, grace)
	s.outbound.Close()
	if s.scratch != "" {
		_ = os.RemoveAll(s.scratch) // it holds nothing secret
	}
}

// warnOnce passes on the first message about a subject. One with no subject always passes.
func (s *session) warnOnce(subject, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if subject == "" || !s.warned[subject] && len(s.warned) < maxWarnings {
		s.warned[subject] = true
		s.Warn(message)
	}
}
