package build

import (
	"runtime/debug"
	"testing"
)

func TestVersion(t *testing.T) {
	asLibrary := func(replace *debug.Module) *debug.BuildInfo {
		return &debug.BuildInfo{
			Main: debug.Module{Path: "example.com/shop", Version: "v9.0.0"},
			Deps: []*debug.Module{{Path: module, Version: "v1.2.0", Replace: replace}},
		}
	}
	for _, c := range []struct {
		info *debug.BuildInfo
		want string
	}{
		{nil, "devel"},
		{&debug.BuildInfo{Main: debug.Module{Path: module, Version: "(devel)"}}, "devel"},
		{&debug.BuildInfo{Main: debug.Module{Path: module, Version: "v1.0.0+dirty"}}, "v1.0.0+dirty"},
		{asLibrary(nil), "v1.2.0"},
		{asLibrary(&debug.Module{Path: module, Version: "v1.1.0"}), "v1.1.0"},
		{asLibrary(&debug.Module{Path: "../reprise", Version: "(devel)"}), "devel"},
	} {
		if got := versionIn(c.info); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
