package types

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/value"
)

// Change is one place at which two types differ.
type Change struct {
	Path string `json:"path"` // such as items[*].price
	// Old and New are the types as a rule writes them. One is empty if that side does not declare the path.
	Old string `json:"old,omitzero"`
	New string `json:"new,omitzero"`
	// Stricter is set if the new type refuses a value that the old one allowed. It is not set for a new optional field,
	// although a record may have had that key, unread, with a value of another type.
	Stricter bool `json:"stricter"`
}

// Diff compares the fields of two records, at every depth. It lists those of after in their order, and at each level
// then those that were removed. The order of fields and of choices does not count.
func Diff(before, after *Type) []Change {
	var d differ
	d.compareFields(nil, before, after)
	return d.changes
}

type differ struct {
	changes []Change
	// unused counts the enclosing types that had no value of the new kind, inside which nothing is newly refused.
	unused int
}

func (d *differ) add(at value.Path, before, after *Type, stricter bool) {
	c := Change{Path: at.String(), Stricter: stricter && d.unused == 0}
	if before != nil {
		c.Old = before.String()
	}
	if after != nil {
		c.New = after.String()
	}
	d.changes = append(d.changes, c)
}

func (d *differ) compareFields(at value.Path, before, after *Type) {
	for _, f := range after.Fields {
		d.compare(at.Key(f.Key), before.Field(f.Key), f.Type)
	}
	for _, f := range before.Fields {
		if after.Field(f.Key) == nil {
			d.add(at.Key(f.Key), f.Type, nil, false)
		}
	}
}

// compare compares the types of one field. before is nil if the field is new.
func (d *differ) compare(at value.Path, before, after *Type) {
	switch {
	case before == nil:
		d.add(at, nil, after, !after.Optional)
		before = &Type{}
	case !before.covers(after) || !after.covers(before):
		d.add(at, before, after, !after.covers(before))
	}
	// The text of a list's type includes its element's, so only the fields of records are left to compare.
	for after.Kind == List && (before.Kind == List || before.Kind == Any) {
		at = append(slices.Clip(at), value.Step{Kind: value.StepAnyIndex})
		before = before.element()
		after = after.element()
	}
	if after.Kind != List && (before.Kind == Any || before.Kind == after.Kind) {
		d.compareFields(at, before, after)
		return
	}
	for after.Kind == List {
		at = append(slices.Clip(at), value.Step{Kind: value.StepAnyIndex})
		after = after.element()
	}
	d.unused++
	d.compareFields(at, &Type{}, after)
	d.unused--
}

// covers reports whether t allows every value that other does, leaving aside the fields of records.
func (t *Type) covers(other *Type) bool {
	switch {
	case other.Optional && !t.Optional:
		return false
	case t.Kind == Any:
		return true
	case t.Kind.ValueKind() != other.Kind.ValueKind():
		return false
	case t.Kind == List:
		return t.element().covers(other.element())
	}
	if members, few := other.members(max(len(t.Choices), 1)); few {
		return !slices.ContainsFunc(members, func(v value.Value) bool { return !t.allows(v) })
	}
	if t.Choices != nil || t.Whole && !other.Whole || t.Kind != other.Kind && t.Kind != Text {
		return false
	}
	low, high := other.closedBounds()
	return t.Kind.within(low, t.Low, +1) && t.Kind.within(high, t.High, -1)
}

// within reports whether inner is no wider than outer. inward is +1 for lower bounds, and -1 for upper ones.
func (k Kind) within(inner, outer *Bound, inward int) bool {
	if inner == nil || outer == nil {
		return outer == nil
	}
	side := inward * k.compare(inner.Value, outer.Value)
	return outer.admits(side) || side == 0 && inner.Exclusive
}

// members lists t's values if it names them, or if its range has at most limit of them.
func (t *Type) members(limit int) (members []value.Value, few bool) {
	low, high := t.closedBounds()
	switch {
	case t.Choices != nil:
		return t.Choices, true
	case low == nil || high == nil || t.Kind == Time: // an instant has many spellings
		return nil, false
	case !t.isDiscrete():
		return []value.Value{low.Value}, low.Value.Equal(high.Value)
	}
	for v := low.Value; t.Kind.compare(v, high.Value) <= 0; v = t.step(v, +1) {
		if len(members) == limit {
			return nil, false
		}
		members = append(members, v)
	}
	return members, true
}

func (t *Type) isDiscrete() bool { return t.Whole || t.Kind == Date }

// closedBounds returns t's bounds. For whole numbers and dates they are its first and last values, so that
// "greater than 0" and "at least 1" are the same.
func (t *Type) closedBounds() (low, high *Bound) {
	if !t.isDiscrete() {
		return t.Low, t.High
	}
	return t.closed(t.Low, +1), t.closed(t.High, -1)
}

func (t *Type) closed(b *Bound, inward int) *Bound {
	if b == nil {
		return nil
	}
	v := b.Value
	if t.Whole {
		v = value.Round(v, 0, value.HalfEven)
	}
	if !b.admits(inward * t.Kind.compare(v, b.Value)) {
		v = t.step(v, inward)
	}
	return &Bound{Value: v}
}

// step returns the whole number or the date that is n after v.
func (t *Type) step(v value.Value, n int) value.Value {
	if t.Whole {
		return value.AddExactly(v, value.Int(int64(n)))
	}
	day, _ := calendar.ParseDate(v.Text())
	return value.Text(day.AddDate(0, 0, n).Format(time.DateOnly))
}
