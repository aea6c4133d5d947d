package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/reprise/reprise/internal/traffic/sandbox/clock"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// clockProbeArg is the argument with which this executable only prints the time.
const clockProbeArg = "reprise-clock-probe"

// SetClock makes every process of the tree read the real time plus offset, from now on. It is one atomic store, and may
// be called before Start. It does nothing without Options.MoveClock, or if the kernel has refused that.
func (s *Sandbox) SetClock(offset time.Duration) {
	if s.clock != nil {
		s.clock.Set(offset)
	}
}

// ClockErr is nil if SetClock has applied to every process so far, and otherwise says in one sentence why not. If it is
// not nil straight after New, the whole tree has the real clock. If it becomes so later, it names the first process
// that has the real clock, and SetClock still applies to the others.
func (s *Sandbox) ClockErr() error {
	if s.clock == nil {
		return s.clockErr
	}
	return s.clock.Err()
}

// moveClock gives the empty tree a clock of its own, and tries it on a real process. If that fails, the sandbox may be
// unable to start a program, and must be stopped. The other watches share the clock's filter.
func (s *Sandbox) moveClock(others []seccomp.Watch) error {
	c, err := clock.New()
	if err != nil {
		return err
	}
	// The clock takes threads out of their calls with ptrace, so those must not be held.
	if err := s.watch(append(c.Watches(), others...), false); err != nil {
		return err
	}
	const offset = -1000 * time.Hour
	c.Set(offset)
	defer c.Set(0)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	printed, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer printed.Close()
	err = s.Run(ctx, Command{Args: []string{selfPath, clockProbeArg}, Stdout: stdout})
	_ = stdout.Close()
	if failure := c.Err(); failure != nil {
		return errors.Unwrap(failure) // without the name of the probe
	}
	if err != nil {
		return fmt.Errorf("a program does not run with its clock moved: %w", err)
	}
	var seconds int64
	_, _ = fmt.Fscan(printed, &seconds) // 0 is wrong too
	if time.Until(time.Unix(seconds, 0).Add(-offset)).Abs() > time.Hour {
		return errors.New("a program with its clock moved reads the wrong time")
	}
	s.clock = c
	return nil
}
