// Package loaded gives this module's other packages the decoded form of a rule.Program, which the public API does not
// name. Decoding the artifact again would copy every table. Start at [Of].
package loaded

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
)

// Program is what a rule.Program runs. All its users share it, so none may change it.
type Program struct {
	*bytecode.Artifact
	VM *vm.Program
}

// Of returns the decoded form of a *rule.Program. Package rule sets it.
var Of func(program interface{ Artifact() []byte }) Program
