package types

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/value"
)

// Checker tests values against one type. Every input of a typed rule passes through one, so it remembers where the
// fields were in the last record that it saw, and allocates nothing for another of that shape. It is not safe for
// concurrent use.
type Checker struct {
	*Type
	kind     value.Kind
	plain    bool            // every value of the kind fits
	anyWhole bool            // every whole number fits
	texts    map[string]bool // the Choices, if they are many texts
	element  *Checker
	fields   []*Checker

	shape     *value.Shape
	shapeFits bool
	present   []presentField
}

// presentField is a declared field that the remembered shape has.
type presentField struct {
	position int
	kind     value.Kind // if a value of this kind needs no further test; otherwise noKind
	checker  *Checker
}

const noKind = value.KindRecord + 1

// NewChecker returns a checker of t.
func NewChecker(t *Type) *Checker {
	c := &Checker{Type: t, kind: t.Kind.ValueKind()}
	unlimited := t.Kind != Any && t.Kind != Date && t.Kind != Time &&
		t.Choices == nil && t.Low == nil && t.High == nil && t.Element == nil && t.Fields == nil
	c.plain = unlimited && !t.Whole
	c.anyWhole = unlimited && t.Whole
	if t.Kind == Text && len(t.Choices) > 8 {
		c.texts = map[string]bool{}
		for _, choice := range t.Choices {
			c.texts[choice.Text()] = true
		}
	}
	if t.Element != nil {
		c.element = NewChecker(t.Element)
	}
	for _, f := range t.Fields {
		c.fields = append(c.fields, NewChecker(f.Type))
	}
	return c
}

// Fits reports whether v has the type. If not, [Type.Problems] says why.
func (c *Checker) Fits(v *value.Value) bool {
	switch {
	case v.IsNil():
		return c.Optional
	case v.Kind() != c.kind:
		return c.kind == value.KindNil
	case c.anyWhole:
		_, isInteger := v.Whole()
		return isInteger || v.IsWhole()
	case c.fields != nil:
		return c.recordFits(v)
	case c.element != nil:
		items := v.Items()
		for i := range items {
			if !c.element.Fits(&items[i]) {
				return false
			}
		}
		return true
	}
	if c.texts != nil {
		return c.texts[v.Text()]
	}
	return c.plain || c.allows(*v)
}

func (c *Checker) recordFits(v *value.Value) bool {
	if shape := v.Shape(); shape != c.shape {
		c.learn(shape)
	}
	values := v.Values()
	for _, f := range c.present {
		field := &values[f.position]
		if field.Kind() != f.kind && !f.checker.Fits(field) {
			return false
		}
	}
	return c.shapeFits
}

func (c *Checker) learn(shape *value.Shape) {
	c.shape = shape
	c.shapeFits = len(c.misspellings(shape)) == 0
	c.present = c.present[:0]
	for i, f := range c.Fields {
		position := shape.Index(f.Key)
		switch {
		case position < 0:
			c.shapeFits = c.shapeFits && f.Type.Optional
		case c.fields[i].plain:
			c.present = append(c.present, presentField{position, c.fields[i].kind, c.fields[i]})
		default:
			c.present = append(c.present, presentField{position, noKind, c.fields[i]})
		}
	}
}

// misspellings returns, for each of t's fields that a record lacks, any undeclared key that is a slip for it.
func (t *Type) misspellings(shape *value.Shape) map[string]string {
	var absent []string
	for _, f := range t.Fields {
		if shape.Index(f.Key) < 0 {
			absent = append(absent, f.Key)
		}
	}
	if absent == nil || len(t.Fields)-len(absent) == len(shape.Keys()) {
		return nil
	}
	undeclared := slices.Clone(shape.Keys())
	for _, f := range t.Fields {
		if i := shape.Index(f.Key); i >= 0 {
			undeclared[i] = ""
		}
	}
	return near.Slips(undeclared, absent)
}

// allows tests a value that is not nil, without looking inside a list or a record.
func (t *Type) allows(v value.Value) bool {
	switch {
	case !t.Kind.holds(v), t.Whole && !v.IsWhole():
		return false
	case t.Choices != nil:
		return slices.ContainsFunc(t.Choices, v.Equal)
	case t.Low != nil && !t.Low.admits(t.Kind.compare(v, t.Low.Value)):
		return false
	}
	return t.High == nil || t.High.admits(t.Kind.compare(t.High.Value, v))
}

// admits reports whether a value is within b. side is positive if the value is on b's inner side, and 0 if it is at b.
func (b *Bound) admits(side int) bool { return side > 0 || side == 0 && !b.Exclusive }

// holds reports whether v is of kind k.
func (k Kind) holds(v value.Value) bool {
	switch k {
	case Any:
		return true
	case Date:
		return calendar.IsDate(v.Text())
	case Time:
		_, ok := calendar.ParseTime(v.Text())
		return ok
	}
	return v.Kind() == k.ValueKind()
}

// compare orders two numbers, dates or times.
func (k Kind) compare(a, b value.Value) int {
	switch k {
	case Date:
		return strings.Compare(a.Text(), b.Text())
	case Time:
		x, _ := calendar.ParseTime(a.Text())
		y, _ := calendar.ParseTime(b.Text())
		return x.Compare(y)
	}
	return value.Compare(a, b)
}
