package release

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/ledger"
)

// artifactWithHash returns compiled if it has the given hash, or its instruction set 1 form if that has the hash,
// or else nil.
//
// Stored registries and evidence need this. Approving a proposal and verifying evidence both compile the source again
// and compare hashes, and the compiler no longer emits instruction set 1. For a rule that uses nothing newer, its code
// differs from that set's only in the ops of earlierOps. Without this translation, a stored proposal could never be
// approved, and its evidence would fail verification.
func artifactWithHash(hash ledger.Digest, compiled []byte) []byte {
	if ledger.Sum(compiled) == hash {
		return compiled
	}
	a, err := bytecode.Decode(compiled)
	if err != nil {
		return nil
	}
	for i, in := range a.Code {
		if op, ok := earlierOps[in.Op]; ok {
			a.Code[i].Op = op
		}
	}
	a.InstructionSet = 1
	earlier, err := a.Encode()
	if err != nil || a.Check() != nil || ledger.Sum(earlier) != hash {
		return nil
	}
	return earlier
}

// earlierOps gives the op that instruction set 1 had in the place of a later one.
var earlierOps = map[bytecode.Op]bytecode.Op{
	bytecode.Pause:      bytecode.Checkpoint,
	bytecode.FieldIfAny: bytecode.Field,
	bytecode.Part:       bytecode.Field,
}
