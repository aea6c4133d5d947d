package release

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// storedParts gives the compiler the tables and own files of an artifact, which does not keep the bytes that they
// came from. It gives each only if the source's declaration could have produced it. One that the source does not ask
// for is left out of the new artifact, whose hash then differs.
type storedParts struct{ artifact *bytecode.Artifact }

var errNotStored = errors.New("the artifact does not have it")

func (s storedParts) Table(_ string, declared *syntax.Table) (*table.Table, []string, error) {
	i := slices.IndexFunc(s.artifact.Tables, func(t *table.Table) bool { return t.Name == declared.Name.Key })
	if i < 0 {
		return nil, nil, fmt.Errorf("the table %s: %w", declared.Name.Key, errNotStored)
	}
	t := s.artifact.Tables[i]
	if part := disagreement(t, declared); part != "" {
		return nil, nil, fmt.Errorf("the artifact's table %s differs from this declaration in its %s", t.Name, part)
	}
	if t.Conflicts() != nil {
		return nil, nil, fmt.Errorf("the artifact's table %s has rows that its hit policy does not allow", t.Name)
	}
	return t, nil, nil
}

// disagreement names a part of t that is not as declared, or returns "".
func disagreement(t *table.Table, declared *syntax.Table) string {
	policy, err := table.ParsePolicy(declared.Policy)
	switch {
	case t.File != declared.File || t.Sheet != declared.Layout.Sheet:
		return "file"
	case !slices.EqualFunc(t.By, declared.By, func(c table.Column, n *syntax.Name) bool { return c.Key == n.Key }):
		return `columns after "by"`
	case err != nil || t.Policy != policy || !aggregatesAsDeclared(t, declared):
		return "hit policy"
	}
	unused := map[string]*types.Type{}
	for _, c := range declared.Layout.Columns {
		unused[c.Key] = c.Type
	}
	for i, c := range slices.Concat(t.By, t.Results) {
		if !hasDeclaredType(c, unused[c.Key], i < len(t.By)) {
			return "column " + c.Key
		}
		delete(unused, c.Key)
	}
	if len(unused) > 0 {
		return "columns"
	}
	return ""
}

// aggregatesAsDeclared reports whether t aggregates the declared column or, if there is none, the only one it could.
func aggregatesAsDeclared(t *table.Table, declared *syntax.Table) bool {
	if declared.Aggregate != nil {
		return t.Aggregate == declared.Aggregate.Key
	}
	isRival := func(c table.Column) bool { return c.Key != t.Aggregate && c.Type.Kind == types.Number }
	return t.Aggregate == "" || !slices.ContainsFunc(t.Results, isRival)
}

// hasDeclaredType reports whether a column has the type that reading it gives. declared may be nil.
func hasDeclaredType(c table.Column, declared *types.Type, hasTests bool) bool {
	inferred := declared == nil || declared.Kind == types.Any
	want := types.Type{Kind: c.Type.Kind, Optional: c.Type.Optional, Whole: c.Type.Whole}
	if !inferred {
		want = *declared
		want.Optional = want.Optional || hasTests && c.Type.Optional // a test of null makes it so
	}
	return c.Inferred == (inferred && hasTests) && isSameJSON(c.Type, &want)
}

func (s storedParts) Read(wanted *bytecode.DataFile, _ *bytecode.Scopes) (value.Value, []string, error) {
	f := s.artifact.DataFile(wanted.Key())
	if f == nil {
		return value.Value{}, nil, errNotStored
	}
	for _, column := range f.Layout.Columns {
		checker := types.NewChecker(column.Type)
		for i, row := range f.Value.Items() {
			if cell, has := row.Get(column.Key); !has || !checker.Fits(&cell) {
				return value.Value{}, nil, fmt.Errorf("in the artifact, the %s of row %d is not as declared", column.Key, i+1)
			}
		}
	}
	return f.Value, nil, nil
}

func (s storedParts) Walk(wanted *bytecode.DataFile, _ *bytecode.Scopes, visit func(string, bool) bool) error {
	root := wanted.Key()
	for i := range s.artifact.Data {
		key := s.artifact.Data[i].Key()
		if key.Form == root.Form && key.Detail == root.Detail && bytecode.Covers(root.Path, key.Path) {
			visit(key.Path, key.Form.IsDirectory())
		}
	}
	return nil
}
