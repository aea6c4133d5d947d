// Package build tells which version of reprise is running.
package build

import (
	"runtime/debug"
	"sync"
)

const module = "github.com/reprise/reprise"

// Version returns the version of the reprise module in this program, or "devel"
// if the Go tool recorded none.
var Version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
})
