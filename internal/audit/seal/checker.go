package seal

import (
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reprise/reprise/ledger"
)

// Checker verifies a log against any number of seals during one scan of the whole
// log. Give each of the scan's workers a [Checker.Worker], then call [Checker.Check].
type Checker struct {
	sizes []int64 // sorted
	tree  span
	roots map[int64]tlog.Hash
}

// NewChecker returns a checker for the given seals.
func NewChecker(seals ...Seal) *Checker {
	c := &Checker{roots: map[int64]tlog.Hash{0: rootOf(nil)}}
	for _, s := range seals {
		c.sizes = append(c.sizes, s.Size)
	}
	slices.Sort(c.sizes)
	return c
}

// Sealed returns how many records the largest seal covers.
func (c *Checker) Sealed() int64 {
	if len(c.sizes) == 0 {
		return 0
	}
	return c.sizes[len(c.sizes)-1]
}

// Worker returns the checker's part of one worker of [ledger.Log.ScanParallel].
// Neither of its functions is nil.
func (c *Checker) Worker() ledger.Worker {
	w := hashingWorker(c.sizes, func(s span) {
		c.tree.extend(s)
		if _, sealed := slices.BinarySearch(c.sizes, c.tree.end); sealed {
			c.roots[c.tree.end] = rootOf(c.tree.nodes)
		}
	})
	prepare := w.Prepare
	w.Prepare = func(records []ledger.Record) error {
		wanted := min(max(c.Sealed()-records[0].Line+1, 0), int64(len(records)))
		return prepare(records[:wanted])
	}
	return w
}

// Check returns a [*ProofError] unless the scanned log begins with exactly the
// records under s, which must be one of the checker's seals.
func (c *Checker) Check(s Seal) error {
	root, reached := c.roots[s.Size]
	return compareWithClaim(s.Claim, c.tree.end, reached && root == s.Root)
}

// compareWithClaim returns a [*ProofError] for a log that has too few records for a claim, or a different root.
func compareWithClaim(c Claim, records int64, sameRoot bool) error {
	switch {
	case records < c.Size:
		return proofErrorf("the log ends at line %d, but the seal covers it up to line %d: its tail was cut off, "+
			"or this is another log", records, c.Size)
	case !sameRoot:
		return proofErrorf("lines 1 to %d are not the ones that were sealed: a record was changed, "+
			"the chain was rewritten, or this is another log", c.Size)
	}
	return nil
}
