package compile

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// shapeOf returns the lists and records that values from an own file have in common, or nil. A rule may be written
// for more than today's file holds, so the kinds of single values stay unknown, and the records are marked as open.
func (c *typeChecker) shapeOf(values []value.Value) *types.Type {
	kind := value.KindNil
	for _, v := range values {
		if kind == value.KindNil {
			kind = v.Kind()
		} else if !v.IsNil() && v.Kind() != kind {
			return nil
		}
	}
	switch kind {
	case value.KindList:
		var items []value.Value
		for _, list := range values {
			items = append(items, list.Items()...)
		}
		return listOf(c.shapeOf(items))
	case value.KindRecord:
		return c.shapeOfRecords(values)
	}
	return nil
}

func (c *typeChecker) shapeOfRecords(records []value.Value) *types.Type {
	members := map[string][]value.Value{}
	for _, record := range records {
		for i, key := range record.Keys() {
			// One single value is enough to leave the field unknown.
			if seen := members[key]; seen == nil || seen[len(seen)-1].Kind() >= value.KindList || seen[len(seen)-1].IsNil() {
				members[key] = append(seen, record.At(i))
			}
			if len(members) > mostFields {
				return recordType
			}
		}
	}
	t := &types.Type{Kind: types.Record}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		t.Fields = append(t.Fields, types.Field{Key: key, Type: c.shapeOf(members[key])})
	}
	c.inferred[t] = true
	c.open[t] = true
	return t
}
