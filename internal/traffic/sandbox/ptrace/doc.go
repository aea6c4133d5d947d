// Package ptrace stops a thread of another process for a moment, to change its registers or memory, and then lets it
// go. Start with [Attach]. It exists only on Linux on amd64.
//
// It sends no signal and swallows none. It follows system calls and never single-steps, because a step is a SIGTRAP,
// which resets that signal's handling in a thread that blocks or ignores it.
package ptrace
