package table

import "slices"

// A cut divides a column into parts. It is exact if no test tells two atoms of a part apart, and otherwise rough.
type cut struct {
	column     int
	starts     []int32 // the first atom of each part but the first
	exact      bool
	copies     int     // of rows, in all parts together
	weight     int     // of those copies
	wide       []int32 // the rows that reach into most parts
	wideCopies int     // of those rows
}

// bestExactCut returns the exact cut that copies least. If the budget allows none, it returns nil and all of them.
func (b *builder) bestExactCut(j job) (best *cut, tooHeavy []*cut) {
	for _, c := range b.columns {
		if j.open&(1<<c) == 0 {
			continue
		}
		exact := b.exactCut(j.rows, c)
		b.measure(j, exact)
		switch {
		case exact.weight > j.budget:
			tooHeavy = append(tooHeavy, exact)
		case exact.copies == len(j.rows):
			return exact, nil
		case best == nil || exact.copies < best.copies:
			best = exact
		}
	}
	return best, tooHeavy
}

// rowsToSetAside returns the fewest wide rows without which a cut copies little, or nil.
func rowsToSetAside(j job, tooHeavy []*cut) (fewest []int32) {
	for _, c := range tooHeavy {
		narrow := len(j.rows) - len(c.wide)
		helps := narrow > 0 && c.wide != nil && c.copies-c.wideCopies <= 2*narrow
		if helps && j.paths > 1 && (fewest == nil || len(c.wide) < len(fewest)) {
			fewest = c.wide
		}
	}
	return fewest
}

// bestRoughCut returns the rough cut with the most parts that the budget allows, or nil.
func (b *builder) bestRoughCut(j job, tooHeavy []*cut) (best *cut) {
	const fewestStarts = 3
	for _, exact := range tooHeavy {
		rough := thinned(exact, len(j.rows))
		if j.roughCuts == mostRoughCuts || len(rough.starts) < fewestStarts {
			continue
		}
		b.measure(j, rough)
		if rough.weight <= j.budget && (best == nil || len(rough.starts) > len(best.starts)) {
			best = rough
		}
	}
	return best
}

// exactCut cuts a column wherever a row's test starts or stops matching.
func (b *builder) exactCut(rows []int32, c int) *cut {
	const seen = -1
	bounds, marks := b.bounds[c], b.parts[c]
	var starts []int32
	for _, row := range rows {
		for _, part := range b.axes[c].cells[row] {
			for _, end := range [...]int32{part.low, part.high} {
				if bounds.low < end && end < bounds.high && marks[end] != seen {
					marks[end] = seen
					starts = append(starts, end)
				}
			}
		}
	}
	for _, start := range starts {
		marks[start] = 0
	}
	slices.Sort(starts)
	return &cut{column: c, starts: starts, exact: true}
}

// thinned keeps evenly spaced starts of an exact cut, so few that about half of the rows cross one.
func thinned(exact *cut, rows int) *cut {
	stride := 2 + 2*(exact.copies-rows)/rows
	rough := &cut{column: exact.column}
	for i := stride - 1; i < len(exact.starts); i += stride {
		rough.starts = append(rough.starts, exact.starts[i])
	}
	return rough
}

// eachRun calls visit with each run of parts that each row reaches into, in the order of the rows.
func (b *builder) eachRun(rows []int32, c *cut, visit func(row int32, parts span)) {
	bounds, partAt := b.bounds[c.column], b.parts[c.column]
	for i, start := range c.starts {
		partAt[start] = int32(i + 1)
	}
	for _, row := range rows {
		next := int32(0)
		for _, atoms := range b.axes[c.column].cells[row].from(bounds.low) {
			if atoms.low >= bounds.high {
				break
			}
			run := span{0, int32(len(c.starts) + 1)}
			switch {
			case !c.exact:
				run = span{int32(countUpTo(c.starts, atoms.low)), int32(countUpTo(c.starts, atoms.high-1) + 1)}
			case atoms.low > bounds.low:
				run.low = partAt[atoms.low]
			}
			if c.exact && atoms.high < bounds.high {
				run.high = partAt[atoms.high]
			}
			visit(row, span{max(run.low, next), run.high})
			next = run.high
		}
	}
}

// openBelow returns the columns that are open in the parts of c.
func (c *cut) openBelow(j job) columnSet {
	if c.exact {
		return j.open &^ (1 << c.column)
	}
	return j.open
}

func (b *builder) measure(j job, c *cut) {
	open := c.openBelow(j)
	current := int32(-1)
	reached := 0 // parts, by the current row
	b.eachRun(j.rows, c, func(row int32, parts span) {
		copies := int(parts.high - parts.low)
		c.copies += copies
		c.weight += copies * b.weigh([]int32{row}, open)
		if row != current {
			current = row
			reached = 0
		}
		reached += copies
		if half := (len(c.starts) + 1) / 2; reached > half && reached-copies <= half {
			c.wide = append(c.wide, row)
			c.wideCopies += reached
		} else if reached > half {
			c.wideCopies += copies
		}
	})
}
