// Package compiled lets the rest of this module reach the parts of a rule.Program that are not public. An artifact
// can be tens of megabytes, so use [Of] instead of copying or decoding it again.
package compiled

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
)

// Parts are the forms of one artifact. They are shared, and nothing may change them.
type Parts struct {
	Artifact *bytecode.Artifact
	Encoded  []byte
	Code     *vm.Program
	Notes    []string // of its Read CSV statements, if it was compiled from files
}

// A Holder is what a rule.Program embeds. It has no exported member, so it adds nothing to that type's API.
type Holder struct{ held Parts }

// Hold returns a holder of parts.
func Hold(parts Parts) Holder { return Holder{parts} }

func (h *Holder) parts() Parts { return h.held }

// Of returns the parts of a *rule.Program.
func Of(program interface{ parts() Parts }) Parts { return program.parts() }
