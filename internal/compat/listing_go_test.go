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
	return strings.HasPrefix(p.ImportPath+"/", module+"/") && p.Name != "main" && !isInternal(p.ImportPath)
}

func isInternal(importPath string) bool { return strings.Contains(importPath+"/", "/internal/") }

// listPackages returns the command, the public packages and all that they import.
func listPackages(t *testing.T) (packages []goPackage) {
	list := func(args ...string) (found []goPackage) {
		const format = "{{.ImportPath}}\t{{.Name}}\t{{.Dir}}\t{{.Export}}"
		cmd := exec.Command(testenv.Need(t, "go"), append([]string{"list", "-f", format}, args...)...)
		for line := range strings.Lines(string(must(cmd.Output()))) {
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

// importPublic returns the types of the public packages.
func importPublic(packages []goPackage) (public []*types.Package) {
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		i := slices.IndexFunc(packages, func(p goPackage) bool { return p.ImportPath == path })
		return os.Open(packages[i].Export)
	})
	for _, p := range packages {
		if p.isPublic() {
			public = append(public, must(imports.Import(p.ImportPath)))
		}
	}
	return public
}

// A selection says which Go names to list.
type selection interface {
	showsName(pkg, name string) bool
	showsMember(name string) bool
}

// everything selects every exported name.
type everything struct{}

func (everything) showsName(string, string) bool { return true }
func (everything) showsMember(string) bool       { return true }

// goAPI lists the selected names of some packages, the types that their signatures mention, and the selected
// members of those types. It describes only what a program can observe, so a type may move to an internal
// package behind an alias, and a field into an embedded struct, without changing a line.
type goAPI struct {
	selection
	facts
	// names has the public name of each type that has one, such as "ledger.Log".
	names  map[*types.TypeName]string
	listed map[*types.TypeName]bool
}

func listGo(packages []*types.Package, selected selection) facts {
	a := &goAPI{selection: selected, names: map[*types.TypeName]string{}, listed: map[*types.TypeName]bool{}}
	for _, p := range packages {
		for _, name := range exportedNames(p) {
			object, isType := p.Scope().Lookup(name).(*types.TypeName)
			if named, ok := types.Unalias(p.Scope().Lookup(name).Type()).(*types.Named); isType && ok {
				if !object.IsAlias() || isInternal(named.Obj().Pkg().Path()) {
					a.names[named.Obj()] = p.Name() + "." + name
				}
			}
		}
	}
	for _, p := range packages {
		a.add("go package %s", p.Path())
		for _, name := range exportedNames(p) {
			if a.showsName(p.Name(), name) {
				a.object(p.Name()+"."+name, p.Scope().Lookup(name))
			}
		}
	}
	return a.facts
}

func exportedNames(p *types.Package) []string {
	return slices.DeleteFunc(p.Scope().Names(), func(name string) bool { return !token.IsExported(name) })
}

func (a *goAPI) object(name string, object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		a.add("go const %s %s = %s", name, a.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		a.add("go var %s %s", name, a.spell(o.Type()))
	case *types.Func:
		a.add("go func %s%s%s", name, a.typeParameters(o.Signature().TypeParams()), a.signature(o.Signature()))
	case *types.TypeName:
		if spelling := a.spell(o.Type()); spelling != name {
			a.add("go type %s = %s", name, spelling)
		}
	}
}

// unnameable is the spelling of an internal type with no public alias, whose name a program cannot write.
const unnameable = "_"

// spell returns a type as a program would write it, and lists each public type that it mentions.
func (a *goAPI) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Signature:
		return "func" + a.signature(t)
	case *types.Named:
		return a.spellNamed(t)
	}
	return types.TypeString(t, (*types.Package).Name)
}

func (a *goAPI) spellNamed(t *types.Named) string {
	object := t.Obj()
	name, public := a.names[object]
	switch {
	case public:
		a.namedType(name, t.Origin())
	case object.Pkg() == nil:
		name = object.Name()
	case isInternal(object.Pkg().Path()):
		return unnameable
	default:
		name = object.Pkg().Name() + "." + object.Name()
	}
	var arguments []string
	for argument := range t.TypeArgs().Types() {
		arguments = append(arguments, a.spell(argument))
	}
	return name + bracketed(arguments)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// signature leaves out the names of parameters, which are free to change.
func (a *goAPI) signature(s *types.Signature) string {
	spellAll := func(tuple *types.Tuple) (all []string) {
		for v := range tuple.Variables() {
			all = append(all, a.spell(v.Type()))
		}
		return all
	}
	parameters := spellAll(s.Params())
	if s.Variadic() {
		last := &parameters[len(parameters)-1]
		*last = "..." + strings.TrimPrefix(*last, "[]")
	}
	return fmt.Sprintf("(%s) (%s)", strings.Join(parameters, ", "), strings.Join(spellAll(s.Results()), ", "))
}

func (a *goAPI) typeParameters(list *types.TypeParamList) string {
	var all []string
	for p := range list.TypeParams() {
		all = append(all, p.String()+" "+a.spell(p.Constraint()))
	}
	return bracketed(all)
}

func (a *goAPI) namedType(name string, t *types.Named) {
	if a.listed[t.Obj()] {
		return
	}
	a.listed[t.Obj()] = true
	declared := name + a.typeParameters(t.TypeParams())
	switch under := t.Underlying().(type) {
	case *types.Interface:
		a.add("go type %s interface", declared)
		// A program may implement an interface that the docs name, and one more method would break it.
		if a.showsName(t.Obj().Pkg().Name(), t.Obj().Name()) {
			a.add("go type %s has only %s", name, methodNames(under))
		}
	case *types.Struct:
		a.add("go type %s struct", declared)
	default:
		a.add("go type %s %s", declared, a.spell(under))
	}
	a.members(name, t)
}

func methodNames(i *types.Interface) string {
	var names []string
	for m := range i.Methods() {
		if !m.Exported() {
			return "implementations of ours"
		}
		names = append(names, m.Name())
	}
	return strings.Join(names, ", ")
}

// members lists the selected fields and methods of t, with those that it gets by embedding.
func (a *goAPI) members(owner string, t *types.Named) {
	var addressable types.Type = types.NewPointer(t)
	if types.IsInterface(t) {
		addressable = t
	}
	for m := range types.NewMethodSet(addressable).Methods() {
		name := m.Obj().Name()
		if !m.Obj().Exported() || !a.showsMember(name) {
			continue
		}
		receiver := owner
		if types.NewMethodSet(t).Lookup(nil, name) == nil {
			receiver = "*" + owner
		}
		a.add("go method (%s) %s%s", receiver, name, a.signature(m.Type().(*types.Signature)))
	}
	a.fields(owner, t)
}

func (a *goAPI) fields(owner string, t types.Type) {
	s, ok := t.Underlying().(*types.Struct)
	if !ok {
		return
	}
	for field := range s.Fields() {
		if field.Embedded() {
			a.fields(owner, elementOf(field.Type()))
		}
		if !field.Exported() || !a.showsMember(field.Name()) {
			continue
		}
		path := owner + "." + field.Name()
		a.add("go field %s %s", path, a.spell(field.Type()))
		// The members of a type with no public name are listed under the field that leads to them.
		if named, ok := elementOf(field.Type()).(*types.Named); ok && a.spell(named) == unnameable {
			a.members(path, named)
		}
	}
}

// elementOf returns the type that t's pointers and slices lead to.
func elementOf(t types.Type) types.Type {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return elementOf(t.Elem())
	case *types.Slice:
		return elementOf(t.Elem())
	default:
		return t
	}
}

func TestTheListingSeesABreakAndNothingElse(t *testing.T) {
	const source = `package p
const Most = 1
var Err error
type Store interface { Get(key string) []byte }
type inner struct { Depth int }
type Options struct { inner; Name string; Hidden bool; size int }
func (o Options) Check() bool { return true }
func (o Options) Undocumented() {}
func Open[T any](path string, each func(n int), o Options) {}
func Unmentioned() {}`
	docs := userDocs{"p.Most p.Err p.Store p.Open Get Depth Name Check"}
	check := func(source string) []*types.Package {
		files := token.NewFileSet()
		file := must(parser.ParseFile(files, "", source, 0))
		return []*types.Package{must(new(types.Config).Check("p", files, []*ast.File{file}, nil))}
	}
	promised := listGo(check(source), docs)
	for _, c := range []struct {
		old, new string
		breaks   bool
	}{
		{"= 1", "= 2", true},
		{"Err error", "Err any", true},
		{"[]byte }", "[]byte; Close() }", true},
		{"key string", "key int", true},
		{"Depth int", "Depth int64", true},
		{"Name string", "Title string", true},
		{"(o Options) Check", "(o *Options) Check", true},
		{"T any", "T comparable", true},
		{"path string", "path []byte", true},
		{"func Open", "func open", true},
		{"path string", "file string", false},
		{"n int", "int", false},
		{"size int", "Size []int", false},
		{"inner; Name", "Depth int; Name", false},
		{"Hidden bool; ", "", false},
		{"Undocumented", "undocumented", false},
		{"Unmentioned", "unmentioned", false},
	} {
		now := listGo(check(strings.Replace(source, c.old, c.new, 1)), everything{})
		if gone := promised.lacking(now); len(gone) > 0 != c.breaks {
			t.Errorf("changing %q to %q loses %q", c.old, c.new, gone)
		}
	}
}
