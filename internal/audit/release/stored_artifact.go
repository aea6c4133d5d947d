package release

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/ledger"
)

// artifactWithHash returns compiled if it has the given hash, or its instruction set 1 form if that has the hash,
// or else nil.
//
// Stored registries and evidence need this. An artifact in instruction set 1 has the op checkpoint where this
// compiler emits pause; the two make the same decisions and return the same to their caller. Approving a proposal
// and verifying evidence both compile the source again and compare hashes. Without this translation, a stored
// proposal with a checkpoint could never be approved, and its evidence would fail verification.
func artifactWithHash(hash ledger.Digest, compiled []byte) []byte {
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
