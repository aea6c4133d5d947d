package release

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/ledger"
)

// artifactNamed returns the artifact that has a given hash, if it is one that the source of compiled
// has compiled to, and otherwise nil.
//
// Proposals and evidence from before instruction set 2 have the op checkpoint wherever this compiler
// has a pause that shows nothing. The two decide alike, and give their caller the same.
func artifactNamed(hash ledger.Digest, compiled []byte) []byte {
	if ledger.Sum(compiled) == hash {
		return compiled
	}
	a, err := bytecode.Decode(compiled)
	if err != nil {
		return nil
	}
	for i, in := range a.Code {
		if in.Op == bytecode.Pause {
			a.Code[i].Op = bytecode.Checkpoint
		}
	}
	a.InstructionSet = a.LowestInstructionSet()
	earlier, err := a.Encode()
	if err != nil || a.Check() != nil || ledger.Sum(earlier) != hash {
		return nil
	}
	return earlier
}
