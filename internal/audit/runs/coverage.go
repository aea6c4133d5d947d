package runs

import (
	"sync/atomic"

	"github.com/reprise/reprise/internal/audit/journal"
)

// PathCoverage tracks which paths of some conditions have a value in any journal, so that a misspelt
// path can be reported. It is safe for concurrent use.
type PathCoverage struct {
	where   []Where
	anyRead atomic.Bool
	seen    []atomic.Bool
}

// NewPathCoverage returns the coverage of the paths in where.
func NewPathCoverage(where []Where) *PathCoverage {
	return &PathCoverage{where: where, seen: make([]atomic.Bool, len(where))}
}

// Note looks for the paths in one journal.
func (c *PathCoverage) Note(j *journal.Journal) {
	if !c.anyRead.Load() {
		c.anyRead.Store(true)
	}
	for i, where := range c.where {
		if !c.seen[i].Load() && where.isComparableIn(j) {
			c.seen[i].Store(true)
		}
	}
}

// Unseen returns the paths that had no value in any journal. It returns nil if no journal was read.
func (c *PathCoverage) Unseen() (paths []string) {
	for i, where := range c.where {
		if c.anyRead.Load() && !c.seen[i].Load() {
			paths = append(paths, where.pathText())
		}
	}
	return paths
}
