package recorder

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
	"github.com/reprise/reprise/internal/traffic/capture/live"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// KernelOptions say what to record with eBPF. Exactly one of Command, PID and Cgroup is set.
type KernelOptions struct {
	Target
	Duration    time.Duration
	InboundOnly bool

	Command []string
	Output  *os.File // receives the command's stdout and stderr

	PID         int
	Cgroup      string
	AllowShared bool

	// Attached is called once packets are being copied, and then Listening once the service is seen to listen. Warn is
	// called with each problem as it happens.
	Attached  func(name string, group cgroup.Group)
	Listening func([]netip.AddrPort)
	Warn      func(message string)
}

// kernelSession is one run of RecordInKernel.
type kernelSession struct {
	KernelOptions
	hierarchy cgroup.Hierarchy
	group     cgroup.Group
	capture   *live.Capture
	box       *sandbox.Sandbox
	ended     <-chan struct{} // closed when the command or the process has ended
}

// RecordInKernel records a cgroup's traffic until ctx ends, the duration passes or the
// service exits. A result may come with an error, such as one about operations that were lost.
func RecordInKernel(ctx context.Context, opts KernelOptions) (result *Result, err error) {
	s := &kernelSession{KernelOptions: opts}
	release, err := s.chooseGroup()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, release()) }()
	if err := s.Settings.checkRedaction(); err != nil {
		return nil, err
	}
	snapshots, err := s.chooseSnapshots(s.Command)
	if err != nil {
		return nil, err
	}
	s.capture, err = live.Attach(s.group, live.Options{
		Protocols: protocols.All,
		Limits:    s.Settings.Limits(),
		RingBytes: s.Settings.RingBytes,
	})
	if err != nil {
		return nil, outcome.Storage(err)
	}
	w, err := s.create(ctx, catalog.Options{
		Snapshots:    snapshots,
		Header:       recording.Header{Source: live.Source, StartedService: s.Command != nil},
		StallTimeout: stallTimeout,
		OnFailure: func(err error) {
			s.Warn("operations are being lost, though the service is not affected: " + err.Error())
		},
	})
	if err != nil {
		_, stopErr := s.capture.Stop()
		return nil, errors.Join(err, stopErr)
	}
	s.capture.Start(w.Budget, func(op *recording.Operation) {
		if op.Direction == recording.In || !s.InboundOnly {
			w.Add(op)
		}
	})
	s.Attached(w.Name, s.group)

	var notes []string
	if err = s.startCommand(); err == nil {
		notes = s.wait(ctx)
	}
	if s.box != nil {
		s.box.Stop(grace) // before the capture stops, so that its shutdown is recorded
	}
	report, stopErr := s.capture.Stop()
	if err != nil {
		return nil, errors.Join(outcome.Storage(err), stopErr, outcome.Storage(w.Discard()))
	}
	result, err = finish(w, catalog.Ending{Ended: s.capture.Ended()}, append(notes, report.Warnings()...))
	if errors.Is(err, ErrNothing) {
		err = s.explainNothing(err, notes)
	}
	return result, errors.Join(err, outcome.Storage(stopErr))
}

// chooseGroup finds and checks the service's cgroup, or makes one for the command.
func (s *kernelSession) chooseGroup() (release func() error, err error) {
	if err := live.CheckRing(s.Settings.RingBytes); err != nil {
		return nil, err
	}
	if !live.Supported {
		return nil, outcome.Storagef("%w\nhint: record through the relay with %s, "+
			"or capture with tcpdump and use reprise import",
			live.ErrUnsupported, s.Names.Of(option.Upstream))
	}
	const seeDoctor = "%w\nhint: reprise doctor says what eBPF capture needs"
	if s.hierarchy, err = cgroup.Mounted(); err != nil {
		return nil, outcome.Storagef(seeDoctor, err)
	}
	s.hierarchy.Names = s.Names
	release = func() error { return nil }
	switch {
	case s.Command != nil:
		if s.group, err = s.hierarchy.New(); err != nil {
			return nil, outcome.Storagef(seeDoctor, err)
		}
		return func() error { return outcome.Storage(s.group.Remove()) }, nil
	case s.PID != 0:
		var stop func()
		if s.ended, stop, err = live.WatchProcess(s.PID); err != nil {
			return nil, err
		}
		release = func() error {
			stop()
			return nil
		}
		s.group, err = s.hierarchy.Of(s.PID)
	default:
		s.group, err = s.hierarchy.Find(s.Cgroup)
	}
	if err == nil {
		err = s.hierarchy.Check(s.group, cgroup.Scope{PID: s.PID, AllowShared: s.AllowShared})
	}
	if errors.Is(err, cgroup.ErrTooWide) {
		err = outcome.Refusedf("%w", err)
	}
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return release, nil
}

func (s *kernelSession) startCommand() (err error) {
	if s.Command == nil {
		return nil
	}
	if s.box, err = sandbox.New(sandbox.Options{Names: s.Names}); err != nil {
		return err
	}
	command := sandbox.Command{Args: s.Command, Cgroup: string(s.group)}
	if s.Output != nil {
		command.Stdout = s.Output
		command.Stderr = s.Output
	}
	s.ended = s.box.Done()
	return s.box.Start(command)
}

func (s *kernelSession) wait(ctx context.Context) (notes []string) {
	timeUp := afterLimit(s.Duration)
	announced := false
	pause := 10 * time.Millisecond
	for {
		if !announced {
			pids, _ := s.hierarchy.Processes(s.group) // nothing depends on the announcement
			if addrs := sandbox.ListenersOf(pids); len(addrs) > 0 {
				s.Listening(addrs)
				announced = true
				pause = time.Second
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-timeUp:
			return nil
		case <-s.ended:
			if s.box != nil {
				return []string{s.box.Err().Error()}
			}
			return []string{fmt.Sprintf("process %d has ended", s.PID)}
		case <-time.After(pause):
			pause = min(pause*5/4, time.Second)
			if !s.group.Exists() {
				return []string{fmt.Sprintf("the cgroup %s was removed", s.group)}
			}
		}
	}
}

func (s *kernelSession) explainNothing(err error, notes []string) error {
	if s.box != nil && len(notes) > 0 {
		if exit, ok := errors.AsType[*sandbox.ExitError](s.box.Err()); ok && exit.Code != 0 {
			return outcome.Storagef("the service did not start: %w", exit)
		}
	}
	for _, note := range notes {
		s.Warn(note)
	}
	if s.box != nil {
		return fmt.Errorf("%w: the command had no TCP traffic\n"+
			"hint: send requests to the service's own port while it is recorded", err)
	}
	return fmt.Errorf("%w: the cgroup %s had no TCP traffic\n"+
		"hint: a socket stays with the cgroup that it was made in; "+
		"a process that was moved there, or given its listener by systemd, is not seen", err, s.group)
}
