package compiled

import (
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
)

// DeclaredInputs returns a record of the inputs that the rule declares. One with no type may be anything, or absent.
func (p Parts) DeclaredInputs() *types.Type {
	t := &types.Type{Kind: types.Record}
	for _, v := range p.Artifact.Variables {
		switch {
		case v.Type != nil:
			t.Fields = append(t.Fields, types.Field{Key: v.Key, Type: v.Type})
		case v.Declared:
			t.Fields = append(t.Fields, types.Field{Key: v.Key, Type: types.Untyped})
		}
	}
	return t
}

// Table returns the decision table with a name, or nil.
func (p Parts) Table(name string) *table.Table {
	for _, t := range p.Artifact.Tables {
		if t.Name == name {
			return t
		}
	}
	return nil
}
