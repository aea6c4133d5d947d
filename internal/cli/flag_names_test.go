package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/traffic/option"
)

func TestEveryOptionHasAFlagThatExists(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../traffic/option/option.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		constant, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		description := strings.Trim(constant.Values[0].(*ast.BasicLit).Value, `"`)
		spelling := flagNames[option.Option(description)]
		if spelling == `"-- COMMAND"` {
			continue // these are arguments, and not a flag
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(spelling, "--"), " ")
		hasFlag := func(cmd *cobra.Command) bool { return cmd.Flag(name) != nil }
		if !slices.ContainsFunc(Commands().Commands(), hasFlag) {
			t.Errorf("option.%s is spelled %q, which no command takes", constant.Names[0], spelling)
		}
	}
}
