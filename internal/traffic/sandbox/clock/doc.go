// Package clock moves the wall clock of a tree of processes, with no privilege and no help from the programs. Make a
// [Clock], put the tree under a seccomp filter with its [Clock.Watches], and call [Clock.Set]. It works on Linux on
// amd64.
//
// Linux has no namespace for the wall clock, and LD_PRELOAD does not reach a static program. But nearly every program
// reads the time through the vDSO, a small library that the kernel maps into each process. So we change that library.
// The offset is one word of shared memory, and a single store moves every process's clock.
//
// An exec maps a fresh vDSO, so the filter tells us of each one (exec_linux_amd64.go). We trace the thread through its
// exec and, before the new program's first instruction, attach the shared word and edit the process's private copy of
// the vDSO (vdso_linux_amd64.go): a stub goes into the unused end of its last page, and the symbols clock_gettime,
// gettimeofday and time are pointed at the stub. The kernel's own code is left as it is. The stub calls it and adds the
// offset (stub_linux_amd64.go), so a reading still needs no system call. Then we detach. A fork inherits all of this.
//
// The filter catches two more kinds of system call, and we trace the thread for a moment in each:
//   - A reading of the wall clock that bypasses the vDSO. We answer it (reading_linux_amd64.go).
//   - A wait or a timer whose deadline is a time on the wall clock. The kernel would judge that by the real clock, and
//     return at once or a year late. We make the call again with the offset taken off (deadline_linux_amd64.go).
//
// The monotonic clocks are not moved. Nor is any time that the kernel itself writes down, such as a file's. A wait that
// has begun keeps its length when the offset changes. Deadlines given to io_uring or to the futex_wait and futex_waitv
// system calls, which no C library uses, are not converted.
//
// A signal that arrives in the moment between a watched call and our tracing it makes the call fail with EINTR, if its
// handler lacks SA_RESTART. The kernel offers no way around that.
package clock
