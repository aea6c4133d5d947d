package reprise_test

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

const module = "github.com/reprise/reprise"

func TestImportGraph(t *testing.T) {
	const heavy = `cobra|pflag|/internal/cli|jackc/|minio/|riverqueue/|cilium/|gopacket|prometheus/|modernc\.org|netlink`
	const rules = `reprise$|/rule$|reprise/internal/(lang|audit)`
	for packages, forbidden := range map[string]string{
		". ./rule ./tape/... ./ledger":          heavy + `|/internal/traffic|/audit/(seal|release)$`,
		"./tape/... ./ledger/...":               rules + `|/internal/traffic|excelize`,
		"./internal/audit/...":                  `reprise$`,
		"./internal/render/...":                 `cobra|pflag|/internal/cli`,
		"./tape":                                `/ledger`,
		"./ledger":                              `/tape`,
		"./internal/recording":                  `/internal/(httpmsg|redact|config|traffic)|/ledger`,
		"./internal/redact ./internal/document": `/internal/(httpmsg|recording|traffic)|^net/http$`,
		"./internal/httpmsg":                    `/httpredact|/internal/(recording|traffic)`,
		"./internal/traffic/proto":              `/httpmsg|/http1`,
		"./internal/traffic/capture":            `/httpmsg|/http1`,
		"./internal/traffic/capture/pcapfile":   `/httpmsg|/http1`,
		"./internal/traffic/capture/live":       `/httpmsg|/http1`,
		"./internal/traffic/replay":             `/traffic/capture/`,
		"./internal/traffic/...":                `cobra|pflag|/internal/config$|/toml$`,
		"./internal/traffic/answer":             `/httpmsg|/traffic/proto/`,
		"./internal/traffic/fresh":              `/httpmsg|/traffic/proto/`,
		"./internal/traffic/compare":            `/httpmsg|/traffic/proto/`,
		"./internal/lang/vm":                    `/internal/lang/host|/ledger|^net/http$|excelize`,
		"./internal/lang/sheet":                 `/rule$|/lang/(syntax|compile|vm)$`,
	} {
		args := append([]string{"list", "-deps"}, strings.Fields(packages)...)
		out := must(exec.Command(testenv.Need(t, "go"), args...).Output())
		for path := range strings.FieldsSeq(string(out)) {
			if regexp.MustCompile(forbidden).MatchString(path) {
				t.Errorf("%s depends on %s", packages, path)
			}
		}
	}
}

// These packages reach every protocol through the table in package protocols, and must not single one out.
func TestStorageAndListingsNameNoProtocol(t *testing.T) {
	for _, dir := range []string{"internal/traffic/catalog", "internal/traffic/inspect"} {
		for _, path := range must(build.ImportDir(dir, 0)).Imports {
			if regexp.MustCompile(`/httpmsg|/httpredact|/proto/`).MatchString(path) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}

func sourcesOf(dir string) (files []*ast.File) {
	for _, name := range must(build.ImportDir(dir, 0)).GoFiles {
		files = append(files, must(parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, 0)))
	}
	return files
}

// selectors calls visit with each package.Name under node.
func selectors(node ast.Node, visit func(pkg, name string)) {
	ast.Inspect(node, func(n ast.Node) bool {
		if field, ok := n.(*ast.Field); ok && len(field.Names) > 0 && !field.Names[0].IsExported() {
			_, inFunc := node.(*ast.FuncType)
			return inFunc
		}
		if s, ok := n.(*ast.SelectorExpr); ok {
			if pkg, ok := s.X.(*ast.Ident); ok {
				visit(pkg.Name, s.Sel.Name)
			}
		}
		return true
	})
}

func TestTheVMDoesNoIOAndReadsNoClock(t *testing.T) {
	for _, path := range must(build.ImportDir("internal/lang/vm", 0)).Imports {
		if regexp.MustCompile(`^(os|net|syscall|log|io/fs|path/filepath|math/rand|crypto/rand)\b`).MatchString(path) {
			t.Errorf("the VM imports %s", path)
		}
	}
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "Local", "LoadLocation"}
	for _, file := range sourcesOf("internal/lang/vm") {
		selectors(file, func(pkg, name string) {
			if pkg == "time" && slices.Contains(clock, name) {
				t.Errorf("the VM uses time.%s", name)
			}
		})
	}
}

// readOnlyAliases are the root's types that a caller only reads, and which may therefore be aliases of
// the one definition below. What a caller fills in or calls is declared in the root, with its documentation.
var readOnlyAliases = []string{
	"Result", "Answer", "Record", "Journal", "Ending", "Outcome", "Verdict", "Explanation", "Where",
	"Verification", "ReplaySummary", "Listing", "BacktestReport", "BacktestRun", "Erasure", "ErasedRun",
	"StorageError", "FuncError", "UnrecordedError", "VerifyError",
}

func TestNoPublicSignatureNamesAnInternalType(t *testing.T) {
	list := exec.Command(testenv.Need(t, "go"), "list", "-f", "{{.Dir}}", ".", "./rule", "./tape/...", "./ledger/...")
	out := must(list.Output())
	for dir := range strings.Lines(string(out)) {
		dir = strings.TrimSpace(dir)
		if strings.Contains(filepath.ToSlash(dir)+"/", "/internal/") {
			continue
		}
		for _, file := range sourcesOf(dir) {
			hidden := map[string]bool{"apd": true, "jsontext": true}
			for _, spec := range file.Imports {
				path := strings.Trim(spec.Path.Value, `"`)
				if strings.HasPrefix(path, module) && strings.Contains(path, "/internal/") {
					hidden[filepath.Base(path)] = true
				}
			}
			check := func(name *ast.Ident, signature ast.Node) {
				selectors(signature, func(pkg, typeName string) {
					if name.IsExported() && hidden[pkg] {
						t.Errorf("%s: %s names %s.%s", dir, name, pkg, typeName)
					}
				})
			}
			ast.Inspect(file, func(n ast.Node) bool {
				switch n := n.(type) {
				case *ast.FuncDecl:
					if n.Recv == nil || receiverIsExported(n.Recv.List[0].Type) {
						check(n.Name, n.Type)
					}
					return false
				case *ast.TypeSpec:
					isRootAlias := n.Assign.IsValid() && file.Name.Name == "reprise"
					if isRootAlias && slices.Contains(readOnlyAliases, n.Name.Name) {
						return false
					}
					check(n.Name, n.Type)
				}
				return true
			})
		}
	}
}

func receiverIsExported(receiver ast.Expr) (exported bool) {
	seen := false
	ast.Inspect(receiver, func(n ast.Node) bool {
		if name, ok := n.(*ast.Ident); ok && !seen {
			exported = name.IsExported()
			seen = true
		}
		return !seen
	})
	return exported
}
