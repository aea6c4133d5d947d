package rule

import "github.com/reprise/reprise/internal/lang/loaded"

func init() {
	loaded.Of = func(program interface{ Artifact() []byte }) loaded.Program {
		p := program.(*Program)
		return loaded.Program{Artifact: p.artifact, VM: p.code}
	}
}
