// Package bench measures reprise against its peers. It is a module of its own, so
// that the peers are not dependencies of reprise. Each folder is one command.
package bench
