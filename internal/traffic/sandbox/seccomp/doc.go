// Package seccomp lets one process answer chosen system calls of others, through the kernel's user notifications
// (seccomp_unotify(2)). It needs Linux 5.5.
//
// A process can be under only one filter that notifies. So everything that wants a system call adds a [Watch] to one
// list. [Compile] makes the list into a filter, [Install] puts a thread and its future children under it, and [Listen]
// hands each call to its Watch.
//
// A signal can take a thread out of a watched call at any time. If its handler lacks SA_RESTART the call then fails
// with EINTR, even one that otherwise never does. So watch only calls whose callers expect that, or have no handlers.
package seccomp
