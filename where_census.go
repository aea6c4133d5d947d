package reprise

import "sync/atomic"

// pathCensus learns which paths of some conditions lead to a value in any journal. It is safe for concurrent use.
type pathCensus struct {
	where   []Where
	anyRead atomic.Bool
	seen    []atomic.Bool
}

func newPathCensus(where []Where) *pathCensus {
	return &pathCensus{where: where, seen: make([]atomic.Bool, len(where))}
}

func (c *pathCensus) note(j *Journal) {
	if !c.anyRead.Load() {
		c.anyRead.Store(true)
	}
	for i, where := range c.where {
		if !c.seen[i].Load() && where.isComparableIn(j) {
			c.seen[i].Store(true)
		}
	}
}

// unseen returns the paths that led nowhere, unless no journal was read.
func (c *pathCensus) unseen() (paths []string) {
	for i, where := range c.where {
		if c.anyRead.Load() && !c.seen[i].Load() {
			paths = append(paths, where.pathText())
		}
	}
	return paths
}
