package rule

import (
	"cmp"
	"fmt"
)

// Limits bounds a rule and its runs. A zero field means its default.
type Limits struct {
	SourceBytes  int64 // of a rule with its imports; 4 MiB
	InputBytes   int64 // 64 MiB
	Nesting      int   // of blocks, expressions and values; 200
	Instructions int64 // in a run; 100 million
	MemoryBytes  int64 // of values in a run; 512 MiB
}

// maxNesting is low enough that a journal, which nests values a few levels deeper, can still be decoded.
const maxNesting = 5000

// Resolved returns l with the default in each zero field, or an error if a field cannot be used.
func (l Limits) Resolved() (Limits, error) {
	const most = 1 << 60
	if min(l.SourceBytes, l.InputBytes, int64(l.Nesting), l.Instructions, l.MemoryBytes) < 0 ||
		max(l.SourceBytes, l.InputBytes, l.Instructions, l.MemoryBytes) > most || l.Nesting > maxNesting {
		return l, fmt.Errorf("a limit cannot be negative or above 2^60, nor limits.nesting above %d", maxNesting)
	}
	return Limits{
		SourceBytes:  cmp.Or(l.SourceBytes, 4<<20),
		InputBytes:   cmp.Or(l.InputBytes, 64<<20),
		Nesting:      cmp.Or(l.Nesting, 200),
		Instructions: cmp.Or(l.Instructions, 100_000_000),
		MemoryBytes:  cmp.Or(l.MemoryBytes, 512<<20),
	}, nil
}
