package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/types"
)

// join returns a type that has the values of both a and b.
func (c *typeChecker) join(a, b *types.Type) *types.Type {
	c.work--
	switch {
	case a == b || b == nilType:
		return a
	case a == nilType:
		return b
	case known(a) == nil || known(b) == nil || a.Kind.ValueKind() != b.Kind.ValueKind() || c.work < 0:
		return nil
	case a.Kind != b.Kind:
		return textType // of dates, times and other text
	case a.Kind == types.List:
		return listOf(c.join(a.Element, b.Element))
	case a.Kind == types.Record:
		return c.joinRecords(a, b)
	}
	return &types.Type{Kind: a.Kind, Whole: a.Whole && b.Whole}
}

func (c *typeChecker) joinRecords(a, b *types.Type) *types.Type {
	if a.Fields == nil || b.Fields == nil || max(len(a.Fields), len(b.Fields)) > mostFields {
		return recordType
	}
	c.work -= len(a.Fields) * len(b.Fields) / 16
	t := &types.Type{Kind: types.Record, Fields: slices.Clone(a.Fields)}
	for _, f := range b.Fields {
		i := slices.IndexFunc(t.Fields, func(g types.Field) bool { return g.Key == f.Key })
		if i < 0 {
			t.Fields = append(t.Fields, f)
		} else {
			t.Fields[i].Type = c.join(t.Fields[i].Type, f.Type)
		}
	}
	c.inferred[t] = c.inferred[a] && c.inferred[b]
	c.open[t] = c.open[a] || c.open[b]
	return t
}
