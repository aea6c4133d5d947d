package archive

import (
	"maps"
	"sync"
	"weak"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// inUse has the programs that [Load] returned, for as long as something else refers to them.
var inUse = struct {
	sync.Mutex
	programs map[ledger.Digest]weak.Pointer[rule.Program]
}{programs: map[ledger.Digest]weak.Pointer[rule.Program]{}}

// Load is [rule.Load], except that callers with the same artifact share one program. Each goroutine of a scan has its
// own archive, and would otherwise decode and index the same large table.
func Load(artifact []byte) (*rule.Program, error) {
	hash := ledger.Sum(artifact)
	// The lock is held while decoding, since those who wait are most likely waiting for the same artifact.
	inUse.Lock()
	defer inUse.Unlock()
	if program := inUse.programs[hash].Value(); program != nil {
		return program, nil
	}
	program, err := rule.Load(artifact)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(inUse.programs, func(_ ledger.Digest, p weak.Pointer[rule.Program]) bool { return p.Value() == nil })
	inUse.programs[hash] = weak.Make(program)
	return program, nil
}
