package table

import (
	"cmp"
	"slices"
)

const (
	// A row's weight is 1, and 1 more for each span of its open columns. The rows at any one depth of a tree may weigh
	// growth times as much as the table, plus spareWeight, which lets a small table be cut up completely.
	growth      = 4
	spareWeight = 20_000

	mostRoughCuts = 6  // on one path; each other branch settles a column, so the depth is bounded
	mostPaths     = 16 // that one look-up follows
	smallLeaf     = 2  // so few rows are tested as fast as a branch is followed
	largestScan   = 12 // more rows get a sieve
)

// A builder makes a tree.
type builder struct {
	*tree
	columns []int     // those with the fewest atoms first, which gives the fewest branches
	bounds  []span    // for each column, the atoms that can reach the node being built
	parts   [][]int32 // scratch for each column: the part that starts at an atom
}

// A job is a node to build. Each of its rows reaches into the builder's bounds, and covers those of a closed column.
type job struct {
	rows      []int32
	open      columnSet
	budget    int // the greatest weight of its leaves
	paths     int // the most that a look-up may follow from it
	roughCuts int // how many are above it
}

func newTree(g *grid) *tree {
	b := builder{tree: &tree{grid: g, firstOnly: g.Policy.SingleHit(), reordered: g.Policy.ranks()}}
	for c, a := range g.axes {
		b.columns = append(b.columns, c)
		b.bounds = append(b.bounds, span{0, a.atoms()})
		b.parts = append(b.parts, make([]int32, a.atoms()+1))
	}
	slices.SortStableFunc(b.columns, func(x, y int) int { return cmp.Compare(g.axes[x].atoms(), g.axes[y].atoms()) })
	root := job{rows: g.liveRows(), open: g.allColumns(), paths: mostPaths}
	root.budget = growth*b.weigh(root.rows, root.open) + spareWeight
	b.root = b.build(root)
	return b.tree
}

func (b *builder) weigh(rows []int32, open columnSet) int {
	weight := len(rows)
	for ; open != 0; open &= open - 1 {
		cells := b.axes[open.first()].cells
		for _, row := range rows {
			weight += len(cells[row])
		}
	}
	return weight
}

func (b *builder) build(j job) node {
	b.simplify(&j)
	switch {
	case len(j.rows) == 0:
		return noRow
	case len(j.rows) == 1 && j.open == 0:
		return nodeOf(rowNode, int(j.rows[0]))
	case len(j.rows) <= smallLeaf || j.open == 0:
		return b.addLeaf(j)
	case b.firstOnly && j.open&(j.open-1) == 0:
		return b.paint(j.rows, j.open.first())
	}
	exact, tooHeavy := b.bestExactCut(j)
	if exact != nil {
		return b.split(j, exact)
	}
	if len(j.rows) <= largestScan {
		return b.addLeaf(j)
	}
	if wide := rowsToSetAside(j, tooHeavy); wide != nil {
		return b.fork(j, wide)
	}
	if rough := b.bestRoughCut(j, tooHeavy); rough != nil {
		return b.split(j, rough)
	}
	return b.addLeaf(j)
}

// simplify drops the rows that come after one that always wins, and closes the columns in which every row passes.
func (b *builder) simplify(j *job) {
	var needed columnSet
	for i, row := range j.rows {
		var partial columnSet
		for open := j.open; open != 0; open &= open - 1 {
			if c := open.first(); !b.axes[c].cells[row].covers(b.bounds[c]) {
				partial |= 1 << c
			}
		}
		needed |= partial
		if b.firstOnly && partial == 0 {
			j.rows = j.rows[:i+1]
			break
		}
	}
	j.open = needed
}

func (b *builder) addLeaf(j job) node {
	l := leaf{rows: slices.Clone(j.rows), open: j.open}
	if len(j.rows) > largestScan && j.open != 0 {
		l.sieve = newSieve(b.grid, j.rows, j.open, b.bounds, min(leafBuckets, 2*len(j.rows)))
	}
	b.leaves = append(b.leaves, l)
	return nodeOf(leafNode, len(b.leaves)-1)
}

func (b *builder) split(j job, c *cut) node {
	// The rows of all parts share one slice. ends starts as where each part begins, and moves on as the part fills.
	ends := make([]int32, len(c.starts)+2)
	b.eachRun(j.rows, c, func(_ int32, parts span) {
		for part := parts.low; part < parts.high; part++ {
			ends[part+1]++
		}
	})
	for part := 1; part < len(ends); part++ {
		ends[part] += ends[part-1]
	}
	rows := make([]int32, c.copies)
	b.eachRun(j.rows, c, func(row int32, parts span) {
		for part := parts.low; part < parts.high; part++ {
			rows[ends[part]] = row
			ends[part]++
		}
	})

	bounds := b.bounds[c.column]
	edges := slices.Concat([]int32{bounds.low}, c.starts, []int32{bounds.high})
	children := make([]node, len(c.starts)+1)
	from := int32(0)
	for part := range children {
		child := job{rows: rows[from:ends[part]], open: c.openBelow(j), paths: j.paths}
		child.roughCuts = j.roughCuts + oneIf(!c.exact)
		child.budget = j.budget * b.weigh(child.rows, child.open) / c.weight
		b.bounds[c.column] = span{edges[part], edges[part+1]}
		children[part] = b.build(child)
		from = ends[part]
	}
	b.bounds[c.column] = bounds
	return b.addBranch(c, children)
}

func (b *builder) fork(j job, wide []int32) node {
	narrow := slices.DeleteFunc(slices.Clone(j.rows), func(row int32) bool {
		_, isWide := slices.BinarySearch(wide, row)
		return isWide
	})
	widePaths := min(max(j.paths*len(wide)/len(j.rows), j.paths/4, 1), j.paths-1)
	weight := b.weigh(j.rows, j.open)
	side := func(rows []int32, paths int) node {
		budget := j.budget * b.weigh(rows, j.open) / weight
		return b.build(job{rows: rows, open: j.open, budget: budget, paths: paths, roughCuts: j.roughCuts})
	}
	sides := [2]node{side(narrow, j.paths-widePaths), side(wide, widePaths)}
	b.forks = append(b.forks, sides)
	return nodeOf(forkNode, len(b.forks)-1)
}

// paint settles the last open column when only the first match counts. Each part goes to the first row that reaches
// it, so nothing is copied however much the rows overlap.
func (b *builder) paint(rows []int32, column int) node {
	c := b.exactCut(rows, column)
	children := make([]node, len(c.starts)+1)
	skip := countTo(len(children) + 1) // following it from a part leads to the next that has no row yet
	b.eachRun(rows, c, func(row int32, parts span) {
		for part := parts.low; part < parts.high; part = skip[part] {
			if skip[part] == part {
				children[part] = nodeOf(rowNode, int(row))
				skip[part]++
			}
			skip[part] = skip[skip[part]]
		}
	})
	return b.addBranch(c, children)
}

func (b *builder) addBranch(c *cut, children []node) node {
	const entriesPerPart = 8 // a table with an entry for each atom is faster than a search, and worth this much memory
	made := branch{column: int32(c.column), low: c.starts[0] - 1, cuts: c.starts, children: children}
	if entries := int(c.starts[len(c.starts)-1]-made.low) + 1; entries <= entriesPerPart*len(children) {
		made.cuts = nil
		made.children = make([]node, 0, entries)
		for part, end := range c.starts {
			for len(made.children) < int(end-made.low) {
				made.children = append(made.children, children[part])
			}
		}
		made.children = append(made.children, children[len(c.starts)])
	}
	b.branches = append(b.branches, made)
	return nodeOf(branchNode, len(b.branches)-1)
}
