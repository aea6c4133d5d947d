package compat

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

const module = "github.com/reprise/reprise"

type goPackage struct{ ImportPath, Name, Dir, Export string }

func (p goPackage) isPublic() bool {
	return strings.HasPrefix(p.ImportPath+"/", module+"/") && p.Name != "main" && !strings.Contains(p.ImportPath+"/", "/internal/")
}

// listPackages returns the command, the public packages and all that they import.
func listPackages(t *testing.T) (packages []goPackage) {
	list := func(args ...string) (found []goPackage) {
		const format = "{{.ImportPath}}\t{{.Name}}\t{{.Dir}}\t{{.Export}}"
		for line := range strings.Lines(string(must(exec.Command(testenv.Need(t, "go"), append([]string{"list", "-f", format}, args...)...).Output()))) {
			f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			found = append(found, goPackage{f[0], f[1], f[2], f[3]})
		}
		return found
	}
	args := []string{"-export", "-deps", module + "/internal/cli"}
	for _, p := range list("../../...") {
		if p.isPublic() {
			args = append(args, p.ImportPath)
		}
	}
	return list(args...)
}

func (f *facts) goAPI(packages []goPackage) {
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(packages[slices.IndexFunc(packages, func(p goPackage) bool { return p.ImportPath == path })].Export)
	})
	for _, p := range packages {
		if p.isPublic() {
			f.goPackage(must(imports.Import(p.ImportPath)))
		}
	}
}

func shortPath(p *types.Package) string {
	return strings.TrimPrefix(p.Path(), strings.TrimSuffix(module, "reprise"))
}

// api writes the facts of one package.
type api struct {
	*facts
	pkg *types.Package
}

func (a api) add(format string, args ...any) {
	a.facts.add("go %s %s", shortPath(a.pkg), fmt.Sprintf(format, args...))
}

func (a api) spell(t types.Type) string {
	return types.TypeString(unnamed(t), func(p *types.Package) string {
		if p == a.pkg {
			return ""
		}
		return shortPath(p)
	})
}

// unnamed returns t without the names of parameters, which are free to change.
func unnamed(t types.Type) types.Type {
	tuple := func(from *types.Tuple) *types.Tuple {
		var to []*types.Var
		for v := range from.Variables() {
			to = append(to, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(to...)
	}
	switch t := t.(type) {
	case *types.Signature:
		return types.NewSignatureType(nil, nil, nil, tuple(t.Params()), tuple(t.Results()), t.Variadic())
	case *types.Slice:
		return types.NewSlice(unnamed(t.Elem()))
	case *types.Map:
		return types.NewMap(t.Key(), unnamed(t.Elem()))
	}
	return t
}

func (a api) signature(t types.Type) string { return strings.TrimPrefix(a.spell(t), "func") }

func (a api) parameters(list *types.TypeParamList) string {
	var all []string
	for p := range list.TypeParams() {
		all = append(all, p.String()+" "+a.spell(p.Constraint()))
	}
	if all == nil {
		return ""
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func (f *facts) goPackage(p *types.Package) {
	a := api{f, p}
	a.add("package %s", p.Name())
	for _, name := range slices.DeleteFunc(p.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		switch o := p.Scope().Lookup(name).(type) {
		case *types.Const:
			a.add("const %s %s = %s", name, a.spell(o.Type()), o.Val().ExactString())
		case *types.Var:
			a.add("var %s %s", name, a.spell(o.Type()))
		case *types.Func:
			a.add("func %s%s%s", name, a.parameters(o.Signature().TypeParams()), a.signature(o.Type()))
		case *types.TypeName:
			if o.IsAlias() {
				a.add("type %s = %s", name, a.spell(types.Unalias(o.Type())))
			} else {
				a.namedType(name, o.Type().(*types.Named))
			}
		}
	}
}

func (a api) namedType(name string, t *types.Named) {
	declared := name + a.parameters(t.TypeParams())
	switch under := t.Underlying().(type) {
	case *types.Interface:
		// All on one line, since one more method breaks every type that implements it.
		var methods []string
		for m := range under.Methods() {
			if m.Exported() {
				methods = append(methods, m.Name()+a.signature(m.Type()))
			} else if !slices.Contains(methods, "unexported") {
				methods = append(methods, "unexported")
			}
		}
		a.add("type %s interface { %s }", declared, strings.Join(methods, "; "))
		return
	case *types.Struct:
		a.add("type %s struct", declared)
		if types.Comparable(t) {
			a.add("type %s is comparable", name)
		}
		a.fields(name, under)
	default:
		a.add("type %s %s", declared, a.spell(under))
	}
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		receiver := name
		if types.NewMethodSet(t).Lookup(a.pkg, m.Obj().Name()) == nil {
			receiver = "*" + name
		}
		if m.Obj().Exported() {
			a.add("method (%s) %s%s", receiver, m.Obj().Name(), a.signature(m.Type()))
		}
	}
}

func (a api) fields(name string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		inner, isStruct := field.Type().Underlying().(*types.Struct)
		switch {
		case field.Exported() && field.Embedded():
			a.add("field %s embeds %s", name, strings.TrimSpace(a.spell(field.Type())+" "+s.Tag(i)))
		case field.Exported():
			a.add("field %s.%s %s", name, field.Name(), strings.TrimSpace(a.spell(field.Type())+" "+s.Tag(i)))
		case field.Embedded() && isStruct:
			a.fields(name, inner)
		}
	}
}

func TestTheListingSeesABreakAndNothingElse(t *testing.T) {
	const source = `package p
const Most = 1
var Err error
type Store interface { Get(key string) []byte }
type inner struct { Depth int }
type Options struct { inner; Name string; size int }
func (o Options) Check() bool { return true }
func Open[T any](path string, each func(n int)) {}`
	factsOf := func(source string) (f facts) {
		files := token.NewFileSet()
		f.goPackage(must(new(types.Config).Check("p", files, []*ast.File{must(parser.ParseFile(files, "", source, 0))}, nil)))
		return f
	}
	for change, breaks := range map[[2]string]bool{
		{"= 1", "= 2"}: true, {"Err error", "Err any"}: true, {"[]byte }", "[]byte; Close() }"}: true, {"Depth int", "Depth int64"}: true,
		{"Name string", "Title string"}: true, {"size int", "size []int"}: true, {"o Options", "o *Options"}: true,
		{"T any", "T comparable"}: true, {"path string", "path []byte"}: true, {"func Open", "func open"}: true,
		{"path string", "file string"}: false, {"n int", "int"}: false, {"size int", "Size int"}: false, {"key string", "k string"}: false,
	} {
		if gone := factsOf(source).lacking(factsOf(strings.Replace(source, change[0], change[1], 1))); len(gone) > 0 != breaks {
			t.Errorf("%q loses %q", change, gone)
		}
	}
}
