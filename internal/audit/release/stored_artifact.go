package release

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	compiler "github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/rulefile"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Approving a proposal and verifying evidence both compile the source again and compare hashes, and the compiler no
// longer emits instruction set 1. For a rule that uses nothing newer, its artifact differs from that set's only in the
// ops of earlierOps and in having the rule's own files. Without the translation here, a stored proposal could never be
// approved, and its evidence would fail verification.

// earlierOps gives the op that instruction set 1 had in the place of a later one.
var earlierOps = map[bytecode.Op]bytecode.Op{
	bytecode.Pause:      bytecode.Checkpoint,
	bytecode.FieldIfAny: bytecode.Field,
	bytecode.Part:       bytecode.Field,
}

// inSet1 returns the stored form that a had in instruction set 1, or nil if it could have none.
func inSet1(a *bytecode.Artifact) []byte {
	earlier := *a
	earlier.InstructionSet = 1
	earlier.Data = nil
	earlier.Written = nil
	earlier.Code = slices.Clone(a.Code)
	for i, in := range earlier.Code {
		if op, ok := earlierOps[in.Op]; ok {
			earlier.Code[i].Op = op
		}
	}
	if earlier.Check() != nil {
		return nil
	}
	encoded, _ := earlier.Encode() // what was compiled can be encoded
	return encoded
}

// compileAsSet1 is [inSet1] for a rule that is not compiled yet. That set read every file live, so this reads none.
func compileAsSet1(parsed *syntax.Program) []byte {
	declared := parsed.Header.Permissions
	parsed.Header.Permissions = slices.Clone(declared)
	for i := range declared {
		parsed.Header.Permissions[i].Changing = declared[i].Kind == bytecode.MayRead
	}
	a := compiler.Program(parsed, storedParts{new(bytecode.Artifact)})
	if a == nil {
		return nil
	}
	a.Header.Permissions = declared
	return inSet1(a)
}

// artifactWithHash returns program's artifact in instruction set 1 if that has the given hash, and otherwise as it is.
func artifactWithHash(hash ledger.Digest, program *rule.Program) []byte {
	parts := compiled.Of(program)
	if hash.IsZero() || hash == program.Hash() {
		return parts.Encoded
	}
	if earlier := inSet1(parts.Artifact); earlier != nil && ledger.Sum(earlier) == hash {
		return earlier
	}
	return parts.Encoded
}

// EarlierProgram returns the rule at path in instruction set 1 if that has the given hash, and otherwise nil. It lets
// stored evidence be verified where the files that the rule reads are absent, as they could be when it was made.
func EarlierProgram(path string, limits rule.Limits, hash ledger.Digest) *rule.Program {
	limits, err := limits.Resolved()
	if err != nil {
		return nil
	}
	parsed, err := (&rulefile.Reader{SourceBytes: limits.SourceBytes, Nesting: limits.Nesting}).ParseFile(path)
	if err != nil {
		return nil
	}
	earlier := compileAsSet1(parsed)
	if earlier == nil || ledger.Sum(earlier) != hash {
		return nil
	}
	program, _ := rule.Load(earlier) // it has been checked
	return program
}
