package clock

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/sandbox/ptrace"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// A deadlineCall is a system call that can take a time on the wall clock.
type deadlineCall struct {
	syscall int
	rules   []seccomp.Rule // the calls in which it does, as far as the arguments show
	timeArg int            // points to a struct timespec or, for a timer, to a struct itimerspec
	markArg int
	// timerClock is set for a call that arms a timer. It finds the clock of the timer that the first argument names.
	timerClock func(thread int, timer int32) (clock int32, found bool, err error)
}

// A call whose deadline we have converted must get past the filter. So it carries a mark in the upper half of an
// argument that the kernel reads as 32 bits.
const (
	mark     = 0x72657072 << 32
	markMask = 0xffffffff << 32
)

func marked(arg uint64) uint64 { return arg&^markMask | mark }

func unmarked(arg int) seccomp.Test {
	return seccomp.Test{Field: seccomp.Arg(arg), Mask: markMask, Value: mark, Not: true}
}

func deadlineCalls() []deadlineCall {
	const ( // from linux/futex.h
		futexLockPI        = 6
		futexWaitBitset    = 9
		futexWaitRequeuePI = 11
		futexLockPI2       = 13
		futexCommand       = 0x7f
		futexClockRealtime = 0x100
	)
	onWallClock := func(command uint64) seccomp.Rule {
		const mask = futexCommand | futexClockRealtime
		return seccomp.Rule{{Field: seccomp.Arg(1), Mask: mask, Value: command | futexClockRealtime}}
	}
	futexRules := []seccomp.Rule{
		onWallClock(futexWaitBitset),
		onWallClock(futexWaitRequeuePI),
		onWallClock(futexLockPI2),
		{{Field: seccomp.Arg(1), Mask: futexCommand, Value: futexLockPI}}, // knows no other clock
	}
	// TFD_TIMER_ABSTIME is the same bit.
	absolute := seccomp.Test{Field: seccomp.Arg(1), Mask: unix.TIMER_ABSTIME, Value: unix.TIMER_ABSTIME}
	var sleepRules []seccomp.Rule
	for _, id := range wallClocks {
		sleepRules = append(sleepRules, seccomp.Rule{absolute, isInt(0, id)})
	}
	timerRules := []seccomp.Rule{{absolute}}
	return []deadlineCall{
		{syscall: unix.SYS_FUTEX, rules: futexRules, timeArg: 3, markArg: 1},
		{syscall: unix.SYS_CLOCK_NANOSLEEP, rules: sleepRules, timeArg: 2, markArg: 1},
		{syscall: unix.SYS_MQ_TIMEDSEND, rules: []seccomp.Rule{{}}, timeArg: 4, markArg: 0},
		{syscall: unix.SYS_MQ_TIMEDRECEIVE, rules: []seccomp.Rule{{}}, timeArg: 4, markArg: 0},
		{syscall: unix.SYS_TIMERFD_SETTIME, rules: timerRules, timeArg: 2, markArg: 1, timerClock: fileClock},
		{syscall: unix.SYS_TIMER_SETTIME, rules: timerRules, timeArg: 2, markArg: 1, timerClock: timerClock},
	}
}

func (c *Clock) deadlineWatches() (watches []seccomp.Watch) {
	for _, d := range deadlineCalls() {
		watch := seccomp.Watch{Syscall: d.syscall, Handle: func(call *seccomp.Call) { c.convertDeadline(d, call) }}
		hasDeadline := seccomp.Test{Field: seccomp.Arg(d.timeArg), Mask: ^uint64(0), Not: true}
		for _, rule := range d.rules {
			watch.Rules = append(watch.Rules, append(slices.Clip(rule), hasDeadline, unmarked(d.markArg)))
		}
		watches = append(watches, watch)
	}
	return watches
}

// convertDeadline makes the thread repeat its call with the deadline in real time. The program's own deadline must stay
// as it is, since it may be used again, and so must its registers. So the new deadline and the old registers go on the
// thread's stack, and the thread goes through the stub's redo. It then waits untraced, and is woken as usual.
func (c *Clock) convertDeadline(d deadlineCall, call *seccomp.Call) {
	times, err := c.realTimes(d, call)
	var base uint64
	patched := false
	if err == nil && times != nil {
		base, patched, err = c.vdso.find(call.Thread)
	}
	if err != nil && call.Waiting() {
		c.fail(call.Thread, err)
	}
	if !patched {
		return // a process with the real clock has real deadlines
	}
	c.intercept(call, func(thread *ptrace.Thread, regs ptrace.Registers) error {
		if thread.Stop == ptrace.Signalled && d.timerClock == nil {
			return nil // the signal interrupts the wait, as it should
		}
		// Read it again: a signal may have ended the call, and the thread made another with the same registers.
		times, err := c.realTimes(d, call)
		if times == nil {
			return err
		}
		const redZone = 128 // bytes below the stack pointer that the program may be using
		frame, _ := binary.Append(nil, littleEndian, redoFrame{Args: call.Args, IP: regs.Rip, SP: regs.Rsp})
		args := call.Args
		args[d.markArg] = marked(args[d.markArg])
		args[d.timeArg] = (regs.Rsp - redZone - uint64(len(times))) &^ 15
		top := args[d.timeArg] - uint64(len(frame))
		// Write is quicker, but only Poke makes a stack grow.
		data := append(frame, times...)
		if thread.Write(top, data) != nil && thread.Poke(top, data) != nil {
			regs.Return(-int64(unix.EFAULT))
			return errors.Join(errors.New("its stack is full"), thread.SetRegisters(regs))
		}
		regs.Rsp = top
		regs.Call(base+c.vdso.stub+stubRedo, call.Syscall, args)
		return thread.SetRegisters(regs)
	})
}

// realTimes returns the call's timespec or itimerspec, with the deadline in real time. It returns nil if the call can
// go ahead as it is.
func (c *Clock) realTimes(d deadlineCall, call *seccomp.Call) ([]byte, error) {
	offset := c.offset()
	if offset == 0 {
		return nil, nil
	}
	const timespecSize = 16
	times := make([]byte, timespecSize)
	if d.timerClock != nil {
		id, found, err := d.timerClock(call.Thread, int32(call.Args[0]))
		if !found || !slices.Contains(wallClocks, id) {
			return nil, err
		}
		times = make([]byte, 2*timespecSize) // the interval comes first
	}
	if err := ptrace.Read(call.Thread, call.Args[d.timeArg], times); errors.Is(err, unix.EFAULT) {
		return nil, nil // the kernel tells the program
	} else if err != nil {
		return nil, fmt.Errorf("the kernel refused access to its memory: %w", err)
	}
	deadline := times[len(times)-timespecSize:]
	seconds := littleEndian.Uint64(deadline)
	nanoseconds := littleEndian.Uint64(deadline[8:])
	// Zero disarms a timer. What is out of range is an error, or means never.
	const never = 1 << 40
	if seconds == 0 && nanoseconds == 0 || seconds >= never || nanoseconds >= uint64(time.Second) {
		return nil, nil
	}
	converted := time.Unix(int64(seconds), int64(nanoseconds)).Add(-offset)
	if earliest := time.Unix(0, 1); converted.Before(earliest) {
		converted = earliest
	}
	copy(deadline, words(converted.Unix(), int64(converted.Nanosecond())))
	return times, nil
}

// fileClock finds the clock of a timerfd.
func fileClock(thread int, fd int32) (clock int32, found bool, err error) {
	info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", thread, fd))
	if errors.Is(err, os.ErrNotExist) {
		return 0, false, nil // no such descriptor
	}
	clock, found = numberAfter(string(info), "\nclockid:")
	return clock, found, err
}

// timerClock finds the clock of a POSIX timer.
func timerClock(thread int, timer int32) (clock int32, found bool, err error) {
	timers, err := os.ReadFile(fmt.Sprintf("/proc/%d/timers", thread))
	_, entry, _ := strings.Cut("\n"+string(timers), fmt.Sprintf("\nID: %d\n", timer))
	clock, found = numberAfter(entry, "\nClockID:")
	return clock, found, err
}

func numberAfter(text, label string) (n int32, found bool) {
	_, rest, _ := strings.Cut(text, label)
	_, err := fmt.Sscan(rest, &n)
	return n, err == nil
}
