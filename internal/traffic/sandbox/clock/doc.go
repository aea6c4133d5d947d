// Package clock moves the wall clock of a tree of processes, with no privilege and no help from the programs. Make a
// [Clock], put the tree under a seccomp filter with its [Clock.Watches], and call [Clock.Set]. It works on Linux on
// amd64.
//
// Linux has no namespace for the wall clock, and LD_PRELOAD does not reach a static program. But nearly every program
// reads the time through the vDSO, a small library that the kernel maps into each process. So we change that library.
// The offset is one word of shared memory, and a single store moves every process's clock.
//
// An exec maps a fresh vDSO, so the filter tells us when a program starts (start_linux_amd64.go). We stop it with
// ptrace, attach the shared word, and edit its private copy of the vDSO (vdso_linux_amd64.go): a stub goes into the
// unused end of the last page, and clock_gettime, gettimeofday and time each begin with a jump to it. The stub calls
// the kernel's own code and adds the offset (stub_linux_amd64.go), so a reading still needs no system call. Then we
// detach. A fork inherits all of this.
//
// The filter catches two more kinds of system call, and we trace the thread for a moment in each:
//   - A reading of the wall clock that bypasses the vDSO. We answer it (reading_linux_amd64.go).
//   - A wait or a timer whose deadline is a time on the wall clock. The kernel would judge that by the real clock, and
//     return at once or a year late. We make the call again with the offset taken off (deadline_linux_amd64.go).
//
// These are the limits:
//   - The monotonic clocks do not move. Nor does any time that the kernel itself writes down, such as a file's.
//   - A wait that has begun keeps its length when the offset changes.
//   - Deadlines given to io_uring, futex_wait or futex_waitv are not converted.
//   - A program that never sets its thread pointer with arch_prctl goes unnoticed. It has no C library or Go runtime.
//   - The stub has no unwind tables, so pthread_cancel runs no C++ destructors in a thread that is in a converted wait.
//   - If a signal arrives just as a thread bypasses the vDSO or arms a timer with an absolute time, and its handler
//     lacks SA_RESTART, the call fails with EINTR.
package clock
