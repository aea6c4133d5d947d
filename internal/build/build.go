// Package build tells which version of reprise is running.
package build

import (
	"runtime/debug"
	"sync"
)

const module = "github.com/reprise/reprise"

// Version returns the version of the reprise module in this program, or "devel" if the
// Go tool recorded none. A build from a checkout has the version of its tag or its
// commit, with "+dirty" if files had been changed.
var Version = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return versionIn(info)
})

func versionIn(info *debug.BuildInfo) string {
	if info == nil {
		return "devel"
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != module {
			continue
		}
		if m.Replace != nil {
			m = m.Replace // the code that was built, whatever go.mod requires
		}
		if m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}

// Commit returns the Git commit that this program was built from, or "" if it was not
// built in a checkout.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}
