package table

import (
	"math/bits"
	"slices"
)

// A tree finds the rows of a grid that hold a point.
//
// Each branch cuts one column into parts, and hands each part the rows that reach into it. A row that spans several
// parts is copied, and in the worst tables the copies would multiply with each column. So the tree has a budget.
// Where that runs out, a fork sets the rows that span most parts aside in a tree of their own, and a look-up follows
// both sides. Failing that, a leaf tests its rows: one by one if they are few, and otherwise with a sieve.
//
// A look-up reaches at most mostPaths leaves, and no row is in two of them. So its worst case is a sieve of the table.
type tree struct {
	*grid
	firstOnly bool // only the first row that holds a point is wanted
	reordered bool // the grid's rows may be in another order than the table's
	root      node
	branches  []branch
	forks     [][2]node
	leaves    []leaf
}

// A node is its kind in the low bits, and above them the number of a row, a branch, a fork or a leaf.
type node int32

const (
	noRow node = iota
	rowNode
	branchNode
	forkNode
	leafNode

	kindBits = 3
	kindMask = 1<<kindBits - 1
)

func nodeOf(kind node, number int) node { return node(number)<<kindBits | kind }

// A branch has a child for each part of a column.
type branch struct {
	column int32
	// Without cuts, each atom from low on has its own entry in children, and those at the ends stand for all beyond.
	low      int32
	cuts     []int32 // the first atom of each part but the first
	children []node
}

// A columnSet has bit c set for column c.
type columnSet uint32

// first returns the least column of a set that is not empty. "s &= s - 1" removes it.
func (s columnSet) first() int { return bits.TrailingZeros32(uint32(s)) }

// A leaf has the rows that may hold a point that reaches it.
type leaf struct {
	rows  []int32
	open  columnSet // the columns that are still to be tested
	sieve *sieve    // of rows, if they are many
}

// find returns the rows that hold a point, in order, in the memory of scratch.
func (t *tree) find(point *[MaxBy]int32, scratch []int32) []int32 {
	found := t.findUnder(t.root, point, scratch[:0])
	if len(found) > 1 && len(t.forks) > 0 {
		slices.Sort(found)
	}
	return found
}

// add adds a row to those found.
func (t *tree) add(found []int32, row int32) []int32 {
	if t.firstOnly && len(found) > 0 {
		found[0] = min(found[0], row)
		return found
	}
	return append(found, row)
}

func (t *tree) findUnder(n node, point *[MaxBy]int32, found []int32) []int32 {
	for n&kindMask == branchNode {
		b := &t.branches[n>>kindBits]
		if b.cuts == nil {
			n = b.children[min(max(int(point[b.column]-b.low), 0), len(b.children)-1)]
		} else {
			n = b.children[countUpTo(b.cuts, point[b.column])]
		}
	}
	switch n & kindMask {
	case rowNode:
		return t.add(found, int32(n>>kindBits))
	case forkNode:
		for _, side := range t.forks[n>>kindBits] {
			found = t.findUnder(side, point, found)
		}
	case leafNode:
		return t.findInLeaf(&t.leaves[n>>kindBits], point, found)
	}
	return found
}

func (t *tree) findInLeaf(l *leaf, point *[MaxBy]int32, found []int32) []int32 {
	if l.sieve == nil {
		for _, row := range l.rows {
			if t.holds(row, l.open, point) {
				found = t.add(found, row)
				if t.firstOnly {
					break
				}
			}
		}
		return found
	}
	for i := range l.sieve.candidates(point) {
		if t.holds(l.rows[i], l.sieve.inexact, point) {
			found = t.add(found, l.rows[i])
			if t.firstOnly {
				break
			}
		}
	}
	return found
}

// holds reports whether a row matches a point in some columns.
func (g *grid) holds(row int32, columns columnSet, point *[MaxBy]int32) bool {
	for ; columns != 0; columns &= columns - 1 {
		if c := columns.first(); !g.axes[c].cells[row].has(point[c]) {
			return false
		}
	}
	return true
}

func (g *grid) allColumns() columnSet { return columnSet(uint64(1)<<len(g.axes) - 1) }
