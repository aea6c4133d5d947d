package compat

import (
	"flag"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/cli"
	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/value"
)

var appendNew = flag.Bool("append", false, "add what is new to testdata/listing.txt")

const (
	repo        = "../.."
	listingFile = "testdata/listing.txt"
	howToAppend = "go test ./internal/compat -run TestListing -append"
)

// facts is the lines of a listing.
type facts []string

func (f *facts) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// lacking returns the lines of f that other does not have, sorted.
func (f facts) lacking(other facts) facts {
	other = slices.Sorted(slices.Values(other))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(f))), func(line string) bool {
		_, found := slices.BinarySearch(other, line)
		return found
	})
}

func TestListing(t *testing.T) {
	var now facts
	packages := listPackages(t)
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	now.commands(root)
	now.settings("", reflect.TypeFor[config.Config]())
	now.exitCodes()
	now.namesInSource(packages)
	now.routes()
	now.reports(t)

	// A name must stay once the docs have shown it, even if they no longer do.
	public := importPublic(packages)
	present := slices.Concat(now, listGo(public, everything{}))
	shown := slices.Concat(now, listGo(public, readUserDocs(repo)))

	listing := read(listingFile)
	promised := facts(slices.DeleteFunc(strings.Split(listing, "\n"), func(line string) bool {
		return line == "" || line[0] == '#'
	}))
	if gone := promised.lacking(present); len(gone) > 0 {
		t.Fatalf("the docs promised these, and they are gone or changed. Restore them; or, if users gain by the break, "+
			"give the upgrade step in CHANGELOG.md and delete their lines:\n%s", strings.Join(gone, "\n"))
	}
	switch added := strings.Join(shown.lacking(promised), "\n"); {
	case added == "":
	case *appendNew:
		check(os.WriteFile(listingFile, fmt.Appendf(nil, "%s\n%s\n", listing, added), 0o644))
	default:
		t.Errorf("the docs or the help now show these; if they can be kept, run %q:\n%s", howToAppend, added)
	}
}

func (f *facts) commands(c *cobra.Command) {
	f.add("command %s", c.CommandPath())
	for _, alias := range c.Aliases {
		f.add("command %s is also %s", c.CommandPath(), alias)
	}
	describe := func(flag *pflag.Flag) {
		f.add("flag %s --%s %s, default %q, alone %q, required %t", c.CommandPath(), flag.Name, flag.Value.Type(),
			flag.DefValue, flag.NoOptDefVal, flag.Annotations[cobra.BashCompOneRequiredFlag] != nil)
		if flag.Shorthand != "" {
			f.add("flag %s --%s is also -%s", c.CommandPath(), flag.Name, flag.Shorthand)
		}
	}
	c.LocalFlags().VisitAll(describe)
	c.InheritedFlags().VisitAll(describe)
	for _, sub := range c.Commands() {
		f.commands(sub)
	}
}

func (f *facts) settings(key string, t reflect.Type) {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		f.add("setting %s duration", key[1:])
	case t == reflect.TypeFor[config.Strings]():
		f.add("setting %s string or strings", key[1:])
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if field.Anonymous {
				f.settings(key, field.Type)
			} else {
				f.settings(key+"."+field.Tag.Get("toml"), field.Type)
			}
		}
	case t.Kind() == reflect.Slice:
		f.settings(key+"[*]", t.Elem())
	case t.Kind() == reflect.Map:
		f.settings(key+".*", t.Elem())
	default:
		f.add("setting %s %s", key[1:], strings.TrimSuffix(t.Kind().String(), "64"))
	}
}

func (f *facts) exitCodes() {
	inspect("../outcome/*.go", func(n ast.Node) bool {
		if spec, ok := n.(*ast.ValueSpec); ok && spec.Type != nil && spec.Values != nil && types.ExprString(spec.Type) == "ExitCode" {
			f.add("exit %s %s", types.ExprString(spec.Values[0]), strings.TrimPrefix(spec.Names[0].Name, "Exit"))
		}
		return true
	})
}

var (
	variableName = regexp.MustCompile(`^((REPRISE|AWS)_[A-Z0-9_]+)(=|$)`)
	metricName   = regexp.MustCompile(`^reprise_[a-z_]+$`)
)

// namesInSource adds the server's metrics, and the environment variables that both the code and the manual name.
func (f *facts) namesInSource(packages []goPackage) {
	var manual strings.Builder
	for _, page := range manualPages(repo) {
		manual.WriteString(read(page))
	}
	for _, p := range packages {
		if !strings.HasPrefix(p.ImportPath, module) {
			continue
		}
		inspect(filepath.Join(p.Dir, "*.go"), func(n ast.Node) bool {
			if name := variableName.FindStringSubmatch(stringOf(n)); name != nil && strings.Contains(manual.String(), name[1]) {
				f.add("variable %s", name[1])
			} else if p.ImportPath == module+"/internal/server" && metricName.MatchString(stringOf(n)) {
				f.add("metric %s", stringOf(n))
			}
			return true
		})
	}
}

// routes reads the server's description, against which its own tests validate every response.
func (f *facts) routes() {
	for path, item := range must(openapi3.NewLoader().LoadFromFile("../server/openapi.json")).Paths.Map() {
		for method, op := range item.Operations() {
			route := "route " + method + " " + path
			var required []string
			for _, p := range slices.Concat(item.Parameters, op.Parameters) {
				f.schema(fmt.Sprintf("%s takes %s %s", route, p.Value.In, p.Value.Name), "", p.Value.Schema)
				if p.Value.Required {
					required = append(required, p.Value.Name)
				}
			}
			f.add("%s requires %q", route, required)
			if op.RequestBody != nil {
				f.content(route+" takes", op.RequestBody.Value.Content)
			}
			for status, response := range op.Responses.Map() {
				f.add("%s gives %s", route, status)
				for header := range response.Value.Headers {
					f.add("%s gives %s header %s", route, status, header)
				}
				f.content(route+" gives "+status, response.Value.Content)
			}
		}
	}
}

func (f *facts) content(subject string, content openapi3.Content) {
	for mediaType, media := range content {
		f.schema(subject+" "+mediaType, "", media.Schema)
	}
}

// schema adds the members of a schema. One that has a name is listed once, under that.
func (f *facts) schema(subject, path string, ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	if ref.Ref != "" {
		f.add("%s%s is %s", subject, path, filepath.Base(ref.Ref))
		subject, path = "schema "+filepath.Base(ref.Ref), ""
	}
	s := ref.Value
	f.add("%s%s %v", subject, path, s.Type.Slice())
	for _, name := range s.Required {
		f.add("%s%s always has %s", subject, path, name)
	}
	for name, member := range s.Properties {
		f.schema(subject, path+"."+name, member)
	}
	f.schema(subject, path+"[*]", s.Items)
	for _, part := range slices.Concat(s.AllOf, s.OneOf, s.AnyOf) {
		f.schema(subject, path, part)
	}
}

// reported is run in order, in a copy of the released files.
var reported = []string{
	"check rules/price.dvl broken/torn.jsonl",
	"audit-verify audit.jsonl --journal audit.jsonl.attachments --seal audit.seal --key audit.pub",
	"audit-verify audit.jsonl --registry registry.jsonl",
	"audit-verify broken/edited.jsonl",
	"audit-verify broken/crashed.jsonl --journal broken/crashed.jsonl.attachments",
	"log audit.jsonl",
	"show audit.jsonl --line 4 --explain",
	"show tapes/stock.audit.json",
	"replay audit.jsonl",
	"backtest rules/next.dvl audit.jsonl",
	"diff audit.jsonl:1 audit.jsonl:4",
	"evidence --verify rules/price.evidence.json rules/price.dvl",
	"release list", "release show shop.price@1.0.0", "release verify",
	"receipt verify run.receipt --key audit.pub",
	"audit-copy audit.jsonl copy.jsonl",
	"erase audit.jsonl --line 1 --reason listing",
	`run rules/price.dvl --input {"amount":1,"brochure":false} --audit-log copy.jsonl`,
	`run rules/price.dvl --input {"amount":0}`,
	`run rules/price.dvl --input {"amount":2000,"brochure":false}`,
	`resume audit.jsonl --line 5 --dir rules --input {"reply":"agreed"}`,
	"release retire shop.price@1.0.0",
	"list --data-dir data", "inspect shop --data-dir data", "replay odd --data-dir data",
}

// reports adds the members that commands print under --json.
func (f *facts) reports(t *testing.T) {
	dir := released(t)
	for _, line := range reported {
		args := strings.Fields(line)
		cmd := exec.Command("reprise", append(args, "--json")...)
		cmd.Dir, cmd.Env = dir, []string{"GORACE=atexit_sleep_ms=0"}
		out, failure := cmd.Output() // many of them report a failure
		report, err := value.Parse(out)
		if err != nil {
			t.Fatalf("%s: %v; %v", line, failure, err)
		}
		command, _, err := cli.Commands().Find(args)
		check(err)
		f.members("json "+command.CommandPath()+" ", report)
	}
}

func (f *facts) members(path string, v value.Value) {
	for i, key := range v.Keys() {
		if member := v.At(i); !member.IsNil() {
			f.add("%s.%s %v", path, key, member.Kind())
			f.members(path+"."+key, member)
		}
	}
	for _, item := range v.Items() {
		f.members(path+"[*]", item)
	}
}
