// Package style_test holds the one habit of style that no linter checks.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// hidesAssignment reports whether the statement before the semicolon of an if or a switch does work of its own,
// which a reader who skims the conditions would miss. It may declare what is then tested, as in
// "if n := len(x); n > 0", or take the error or the ok of one call, as in "if x, err = f(); err != nil".
func hidesAssignment(init ast.Stmt, tested ast.Node) bool {
	assign, ok := init.(*ast.AssignStmt)
	switch {
	case init == nil:
		return false
	case !ok:
		return true
	case assign.Tok == token.DEFINE:
		return !slices.ContainsFunc(assign.Lhs, func(name ast.Expr) bool { return mentions(tested, name) })
	case assign.Tok != token.ASSIGN || len(assign.Rhs) > 1:
		return true
	}
	last, ok := assign.Lhs[len(assign.Lhs)-1].(*ast.Ident)
	return !ok || last.Name != "err" && last.Name != "ok" || !mentions(tested, last)
}

func mentions(in ast.Node, name ast.Expr) bool {
	for n := range ast.Preorder(in) {
		if found, ok := n.(*ast.Ident); ok && found.Name == name.(*ast.Ident).Name {
			return true
		}
	}
	return false
}

func TestNoConditionHidesAnAssignment(t *testing.T) {
	positions := token.NewFileSet()
	err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.Contains(path, "testdata") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for n := range ast.Preorder(file) {
			hidden := false
			switch n := n.(type) {
			case *ast.IfStmt:
				hidden = hidesAssignment(n.Init, n.Cond)
			case *ast.SwitchStmt:
				hidden = hidesAssignment(n.Init, &ast.SwitchStmt{Tag: n.Tag, Body: n.Body})
			}
			if hidden {
				t.Errorf("%v: put the statement before the semicolon on a line of its own", positions.Position(n.Pos()))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
