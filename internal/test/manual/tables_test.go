package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// section returns the text of a page from one second-level heading up to the next.
func section(t *testing.T, name, heading string) string {
	_, text, found := strings.Cut(readPage(t, repo+"/docs/"+name+".md").text, "\n## "+heading+"\n")
	if !found {
		t.Fatalf("%s has no section %q", name, heading)
	}
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

// captures returns the first group of each match of pattern in text.
func captures(pattern, text string) (groups []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, m[1])
	}
	return groups
}

// inspectProduct visits every syntax node of the code that users run, on any system.
func inspectProduct(t *testing.T, visit func(ast.Node)) {
	notProduct := []string{"bench", "examples", "test", "testdata", ".git"}
	err := filepath.WalkDir(repo, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains(notProduct, entry.Name()) {
			return filepath.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			visit(node)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// stringLiteral returns the value of node, or "" if it is not a string literal.
func stringLiteral(node ast.Node) string {
	literal, ok := node.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return ""
	}
	value, _ := strconv.Unquote(literal.Value)
	return value
}

func TestTheTableOfExitCodesIsComplete(t *testing.T) {
	source, err := os.ReadFile(repo + "/internal/outcome/exit.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := captures(`(?m)^\tExit\w+ +ExitCode = (\d+)`, string(source))
	listed := captures(`(?m)^\| (\d+) \|`, section(t, "reference", "Exit codes"))
	if len(declared) == 0 || !slices.Equal(listed, declared) {
		t.Errorf("the table has the codes %v, but package outcome declares %v", listed, declared)
	}
}

// variablesInSource returns the environment variables that the code reads or sets. Many names reach os.Getenv or a
// child process through a constant or a list, so besides direct calls it takes every string that is spelt like one.
func variablesInSource(t *testing.T) map[string]bool {
	spelling := regexp.MustCompile(`^([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[a-z]+_proxy)(?:=|$)`)
	lookalikes := []string{
		"CAP_BPF", "CAP_NET_ADMIN", "PROXY_HOST", "PROXY_PORT", "RSA1_5", "SQL_ASCII",
		"EVAL_RO", "EVALSHA_RO", "FCALL_RO", "SORT_RO",
	}
	names := map[string]bool{}
	inspectProduct(t, func(node ast.Node) {
		m := spelling.FindStringSubmatch(stringLiteral(node))
		if m != nil && !slices.Contains(lookalikes, m[1]) {
			names[m[1]] = true
		}
		call, ok := node.(*ast.CallExpr)
		if !ok {
			return
		}
		function, ok := call.Fun.(*ast.SelectorExpr)
		if ok && slices.Contains([]string{"Getenv", "LookupEnv", "Setenv"}, function.Sel.Name) {
			names[stringLiteral(call.Args[0])] = true
		}
	})
	delete(names, "")
	return names
}

func TestTheTableOfVariablesIsComplete(t *testing.T) {
	firstColumn := captures(`(?m)^\| ([^|]*) \|`, section(t, "reference", "Environment variables"))
	listed := captures("`(\\w+)`", strings.Join(firstColumn, " "))
	used := variablesInSource(t)
	for name := range used {
		if !slices.Contains(listed, name) {
			t.Errorf("the code uses %s, but the table lacks it", name)
		}
	}
	// Libraries read some of the others, so only reprise's own must be in its source.
	for _, name := range listed {
		if strings.HasPrefix(name, "REPRISE_") && !used[name] {
			t.Errorf("the table has %s, but the code does not use it", name)
		}
	}
}

// A row of the troubleshooting page quotes messages if its first cell holds nothing but code spans.
func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var literals strings.Builder
	inspectProduct(t, func(node ast.Node) {
		if value := stringLiteral(node); value != "" {
			literals.WriteString(value + "\n")
		}
	})
	text := readPage(t, repo+"/docs/troubleshooting.md").text
	text, _, _ = strings.Cut(text, "\n## reprise doctor\n")
	cells := captures("(?m)^\\| ((?:`[^`]+`(?:, )?)+) \\|", text)
	if len(cells) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, message := range captures("`([^`]+)`", strings.Join(cells, " ")) {
		if !strings.Contains(literals.String(), message) {
			t.Errorf("no message in the code contains %q", message)
		}
	}
}
