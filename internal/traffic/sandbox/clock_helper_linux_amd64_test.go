package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	maps.Copy(moreSteps, map[string]func(string) error{
		"year":              printYear,
		"readings":          printReadings,
		"deadlines":         waitForDeadlines,
		"interrupted-waits": waitUnderSignals,
		"follow":            printYearForEachLine,
		"start-dates":       startDates,
		"exec-from-thread":  execFromThread,
		"become":            becomeUser,
		"refuse":            refuseSyscall,
		"nest":              nestSandbox,
	})
}

func printYear(string) error {
	fmt.Println(time.Now().UTC().Year())
	return nil
}

// printReadings prints the year by each way of reading the clock, with and without the vDSO.
func printReadings(string) error {
	years := []int{time.Now().Year()}
	add := func(seconds int64) { years = append(years, time.Unix(seconds, 0).Year()) }
	for _, id := range []int32{unix.CLOCK_REALTIME, unix.CLOCK_REALTIME_COARSE, unix.CLOCK_TAI} {
		var now unix.Timespec
		if err := unix.ClockGettime(id, &now); err != nil {
			return err
		}
		add(now.Sec)
	}
	var viaVDSO, direct unix.Timeval
	err := unix.Gettimeofday(&viaVDSO)
	add(viaVDSO.Sec)
	_, _, _ = unix.Syscall(unix.SYS_GETTIMEOFDAY, uintptr(unsafe.Pointer(&direct)), 0, 0)
	add(direct.Sec)
	var stored int64
	returned, _, _ := unix.Syscall(unix.SYS_TIME, uintptr(unsafe.Pointer(&stored)), 0, 0)
	add(int64(returned))
	add(stored)
	_, _, nowhere := unix.Syscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_REALTIME, 8, 0)
	fmt.Println(years, max(viaVDSO.Usec, direct.Usec) < 1e6, nowhere)
	return err
}

// waitForDeadlines checks that each kind of wait lasts until its deadline. One that would last a year hangs.
func waitForDeadlines(string) error {
	// Each wait gets an itimerspec, whose second half is the deadline.
	timerfd := func(clock int) func(*unix.ItimerSpec) error {
		return func(until *unix.ItimerSpec) error {
			fd, err := unix.TimerfdCreate(clock, 0)
			if err == nil {
				err = unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, until, nil)
			}
			if err == nil {
				_, err = unix.Read(fd, make([]byte, 8))
			}
			return err
		}
	}
	sleep := func(clock int32) func(*unix.ItimerSpec) error {
		return func(until *unix.ItimerSpec) error {
			return unix.ClockNanosleep(clock, unix.TIMER_ABSTIME, &until.Value, nil)
		}
	}
	for _, w := range []struct {
		name  string
		clock int32
		wait  func(*unix.ItimerSpec) error
	}{
		{"futex", unix.CLOCK_REALTIME, waitOnFutex},
		{"clock_nanosleep", unix.CLOCK_REALTIME, sleep(unix.CLOCK_REALTIME)},
		{"clock_nanosleep by TAI", unix.CLOCK_TAI, sleep(unix.CLOCK_TAI)},
		{"monotonic clock_nanosleep", unix.CLOCK_MONOTONIC, sleep(unix.CLOCK_MONOTONIC)},
		{"timerfd", unix.CLOCK_REALTIME, timerfd(unix.CLOCK_REALTIME)},
		{"monotonic timerfd", unix.CLOCK_MONOTONIC, timerfd(unix.CLOCK_MONOTONIC)},
		{"timer_settime", unix.CLOCK_REALTIME, waitOnTimer},
		{"mq_timedreceive", unix.CLOCK_REALTIME, waitOnQueue},
	} {
		var now unix.Timespec
		_ = unix.ClockGettime(w.clock, &now)
		deadline := now.Nano() + int64(30*time.Millisecond)
		until := unix.ItimerSpec{Value: unix.NsecToTimespec(deadline)}
		err := w.wait(&until)
		for errors.Is(err, unix.EINTR) {
			err = w.wait(&until)
		}
		_ = unix.ClockGettime(w.clock, &now)
		switch {
		case err != nil && !errors.Is(err, unix.ETIMEDOUT):
			return fmt.Errorf("%s: %w", w.name, err)
		case now.Nano() < deadline:
			return fmt.Errorf("%s ended %v early", w.name, time.Duration(deadline-now.Nano()))
		case until.Value.Nano() != deadline:
			return fmt.Errorf("%s changed the caller's deadline", w.name)
		}
	}
	return nil
}

// waitUnderSignals makes many waits with the same registers but new deadlines, while signals interrupt them.
func waitUnderSignals(string) error {
	runtime.LockOSThread()
	thread := unix.Gettid()
	// Go's handlers all have SA_RESTART, so take it off one. The second word of the kernel's sigaction has the flags.
	const signal, restart = unix.SIGUSR1, 0x10000000
	var action [4]uint64
	_, _, _ = unix.Syscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	action[1] &^= restart
	_, _, _ = unix.Syscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
	go func() {
		for i := int64(0); unix.Tgkill(os.Getpid(), thread, signal) == nil; i++ {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: i % 40 * 10_000}, nil)
		}
	}()
	until := new(unix.ItimerSpec)
	for range 4000 {
		deadline := time.Now().UnixNano() + int64(100*time.Microsecond)
		until.Value = unix.NsecToTimespec(deadline)
		err := waitOnFutex(until)
		if early := deadline - time.Now().UnixNano(); !errors.Is(err, unix.EINTR) && early > 0 {
			return fmt.Errorf("%v early: %w", time.Duration(early), err)
		}
	}
	return nil
}

var futexWord uint32

func waitOnFutex(until *unix.ItimerSpec) error {
	const waitBitsetByWallClock, anyBit = 9 | 0x100, 0xffffffff
	word := &futexWord
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX,
		uintptr(unsafe.Pointer(word)), waitBitsetByWallClock, 0, uintptr(unsafe.Pointer(&until.Value)), 0, anyBit)
	return errno
}

// waitOnTimer sleeps for as long as the kernel says that a timer has left.
func waitOnTimer(until *unix.ItimerSpec) error {
	var timer int32 // its signal, SIGALRM, does nothing to a Go program
	var left unix.ItimerSpec
	_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_REALTIME, 0, uintptr(unsafe.Pointer(&timer)))
	if errno == 0 {
		_, _, errno = unix.Syscall6(unix.SYS_TIMER_SETTIME,
			uintptr(timer), unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(until)), 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_TIMER_GETTIME, uintptr(timer), uintptr(unsafe.Pointer(&left)), 0)
	}
	if errno != 0 {
		return errno
	}
	time.Sleep(time.Duration(left.Value.Nano()))
	return nil
}

func waitOnQueue(until *unix.ItimerSpec) error {
	name, _ := unix.BytePtrFromString(fmt.Sprint("reprise-test-", time.Now().UnixNano()))
	attributes := [8]int64{1: 1, 2: 1} // one message of one byte
	fd, _, errno := unix.Syscall6(unix.SYS_MQ_OPEN,
		uintptr(unsafe.Pointer(name)), unix.O_CREAT|unix.O_RDWR, 0o600, uintptr(unsafe.Pointer(&attributes)), 0, 0)
	if errno != 0 {
		return errno
	}
	_, _, _ = unix.Syscall(unix.SYS_MQ_UNLINK, uintptr(unsafe.Pointer(name)), 0, 0)
	_, _, errno = unix.Syscall6(unix.SYS_MQ_TIMEDRECEIVE,
		fd, uintptr(unsafe.Pointer(new(byte))), 1, 0, uintptr(unsafe.Pointer(&until.Value)), 0)
	return errno
}

func printYearForEachLine(string) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		_ = printYear("")
	}
	return nil
}

// startDates runs date from eight goroutines, each so many times.
func startDates(count string) error {
	n, err := strconv.Atoi(count)
	var starters sync.WaitGroup
	for range 8 {
		starters.Go(func() {
			for range n {
				cmd := exec.Command("date", "+%Y")
				cmd.Stdout = os.Stdout
				if err := cmd.Run(); err != nil {
					fmt.Println(err)
				}
			}
		})
	}
	starters.Wait()
	return err
}

func execFromThread(string) error {
	failed := make(chan error)
	var try func()
	try = func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			go try()
			select {}
		}
		failed <- syscall.Exec(os.Args[0], []string{os.Args[0], helperArg, "year"}, nil)
	}
	go try()
	return <-failed
}

func becomeUser(id string) error {
	n, err := strconv.Atoi(id)
	return errors.Join(err, syscall.Setgid(n), syscall.Setuid(n))
}

// refuseSyscall makes a system call fail in this process and its children, as a container's profile might.
func refuseSyscall(number string) error {
	n, err := strconv.Atoi(number)
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(n), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = errors.Join(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return errno
	}
	return err
}

// nestSandbox asks for a clock in the past, prints what came of that, and runs a shell script.
func nestSandbox(script string) error {
	s, err := New(Options{MoveClock: true})
	if err != nil {
		return err
	}
	defer s.Stop(0)
	fmt.Println(s.ClockErr())
	s.SetClock(time.Until(past))
	script = strings.ReplaceAll(script, "HELPER", os.Args[0]+" "+helperArg)
	return s.Run(context.Background(), Command{Args: []string{"sh", "-c", script}, Stdout: os.Stdout})
}
