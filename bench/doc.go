// Package bench measures reprise against its peers. It is a module of its own, so
// that the peers are no dependency of reprise. Each folder is one command.
package bench
