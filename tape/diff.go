package tape

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape/internal/stored"
)

// A Divergence is a sequence number at which two tapes differ.
type Divergence struct {
	Seq int

	// A and B are the two sides. One is nil if its tape has no entry with this number.
	A, B *Entry

	// Paths says where A and B differ: "ability", "op", "args", "result", "error", or a
	// path such as "result.items[0].price". It is empty if a side is missing.
	Paths []string

	differences []Difference
}

// String shows the first few differences with their values, safe to print.
func (d Divergence) String() string {
	switch {
	case d.A == nil && d.B == nil:
		return fmt.Sprintf("entry %d is in neither tape", d.Seq)
	case d.B == nil:
		return fmt.Sprintf("entry %d is only in the first tape: %s", d.Seq, d.A.Request())
	case d.A == nil:
		return fmt.Sprintf("entry %d is only in the second tape: %s", d.Seq, d.B.Request())
	}
	var b strings.Builder
	fmt.Fprintf(&b, "entry %d (%s) differs", d.Seq, d.A.name())
	writeDifferences(&b, d.differences, "%s -> %s")
	return b.String()
}

// Diff aligns a and b by sequence number and returns where they differ, in
// order. It returns nil only if they are the same: a tape that is a prefix of the
// other differs.
//
// Values are compared exactly, except that the ops of frames, if any are given, are
// compared through their [Op.Match] and [Op.MatchResult]. Errors are compared by their
// messages and sentinels. Where a tape is in audit form, renderings are compared.
func Diff(a, b *Tape, frames ...*Frame) []Divergence {
	var out []Divergence
	as, bs := a.entries, b.entries
	for len(as) > 0 || len(bs) > 0 {
		switch {
		case len(bs) == 0 || len(as) > 0 && as[0].Seq < bs[0].Seq:
			out = append(out, Divergence{Seq: as[0].Seq, A: new(as[0])})
			as = as[1:]
		case len(as) == 0 || bs[0].Seq < as[0].Seq:
			out = append(out, Divergence{Seq: bs[0].Seq, B: new(bs[0])})
			bs = bs[1:]
		default:
			if found := diffEntries(&as[0], &bs[0], frames); len(found) > 0 {
				out = append(out, Divergence{
					Seq:         as[0].Seq,
					A:           new(as[0]),
					B:           new(bs[0]),
					Paths:       paths(found),
					differences: found,
				})
			}
			as, bs = as[1:], bs[1:]
		}
	}
	return out
}

// Differences returns what the two sides have at each of Paths.
func (d Divergence) Differences() []Difference { return slices.Clone(d.differences) }

// A Difference is a path and the renderings of what two sides have there. A side that
// has nothing there is empty.
type Difference struct{ Path, A, B string }

// String returns the difference on one line, shortened and safe to print.
func (d Difference) String() string { return d.format("%s -> %s") }

// format renders d. sides is the format of its two values.
func (d Difference) format(sides string) string {
	a, b := excerpts(cmp.Or(d.A, "nothing"), cmp.Or(d.B, "nothing"))
	return excerpt(d.Path) + ": " + fmt.Sprintf(sides, a, b)
}

func diffEntries(a, b *Entry, frames []*Frame) []Difference {
	var op *Op
	for _, f := range frames {
		if op == nil && f.ability == a.Ability {
			op = f.op(a.Op)
		}
	}
	found := diffCalls(a, b, op)
	switch {
	case a.Ability != b.Ability || a.Op != b.Op:
		return found
	case a.Err != nil || b.Err != nil:
		return append(found, diffErrors(a, b)...)
	case op != nil:
		return append(found, diffValues("result", a.Result, b.Result, op.MatchResult)...)
	}
	return append(found, diffValues("result", a.Result, b.Result, nil)...)
}

// diffCalls compares two entries without their results. Arguments are compared only if the op is the same.
func diffCalls(a, b *Entry, op *Op) []Difference {
	var found []Difference
	if a.Ability != b.Ability {
		found = append(found, Difference{"ability", strconv.Quote(a.Ability), strconv.Quote(b.Ability)})
	}
	if a.Op != b.Op {
		found = append(found, Difference{"op", strconv.Quote(a.Op), strconv.Quote(b.Op)})
	}
	switch {
	case found != nil:
		return found
	case op != nil:
		return diffValues("args", a.Args, b.Args, op.Match)
	}
	return diffValues("args", a.Args, b.Args, nil)
}

func diffErrors(a, b *Entry) []Difference {
	if a.answer() != b.answer() {
		return []Difference{{"error", a.answer(), b.answer()}}
	}
	if a.Args.isRendering() || b.Args.isRendering() {
		return nil // The audit form keeps only the message.
	}
	if x, y := stored.Of(a.Err).Value(), stored.Of(b.Err).Value(); !value.Equal(x, y) {
		return []Difference{{"error", side(x, true), side(y, true)}}
	}
	return nil
}

// diffValues compares a and b, through reduce if there is one. If reduce fails, they
// are compared whole, which can only find more differences.
func diffValues(root string, a, b Value, reduce func(Value) (Value, error)) []Difference {
	if a.Equal(b) {
		return nil
	}
	if reduce != nil {
		x, errX := reduce(a.asJSON())
		y, errY := reduce(b.asJSON())
		if errX == nil && errY == nil {
			return diffValues(root, x, y, nil)
		}
	}
	var found []Difference
	x, okX := a.tree()
	y, okY := b.tree()
	if okX && okY {
		for _, d := range value.Diff(x, y) {
			path := append(value.Path{}.Key(root), d.Path...)
			found = append(found, Difference{Path: path.String(), A: side(d.A, d.InA), B: side(d.B, d.InB)})
		}
	}
	if found == nil {
		return []Difference{{root, a.String(), b.String()}}
	}
	return found
}

// asJSON returns a rendering as the JSON that it reads as, and any other value as it is.
func (v Value) asJSON() Value {
	if v.isRendering() {
		if parsed, err := JSON([]byte(v.text)); err == nil {
			return parsed
		}
	}
	return v
}

// side renders one side of a difference.
func side(v value.Value, present bool) string {
	if !present {
		return ""
	}
	return string(value.AppendJSON(nil, v))
}

func paths(differences []Difference) []string {
	var out []string
	for _, d := range differences {
		out = append(out, d.Path)
	}
	return out
}

// maxShown is how many items of a list a message shows.
const maxShown = 8

// writeDifferences writes a line for each difference. sides formats its two values.
func writeDifferences(w *strings.Builder, differences []Difference, sides string) {
	for i, d := range differences {
		if i == maxShown {
			fmt.Fprintf(w, "\n  and %d more", len(differences)-maxShown)
			return
		}
		w.WriteString("\n  " + d.format(sides))
	}
}
