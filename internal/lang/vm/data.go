package vm

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// From instruction set 2 on, a governed rule's own files are in its artifact. The ops that read files answer from
// there, and are effects only for a path that is live. A path that no permission covers as text is denied here. The
// host would follow links and absolute paths, and could then read an own file live under another name.

// costOfOwnFile is the cost of reading an own file, whatever its size.
const costOfOwnFile = 16

// ownFiles is an artifact's data, arranged for looking things up.
type ownFiles struct {
	scopes *bytecode.Scopes // nil if every read is an effect
	values map[bytecode.DataKey]value.Value
	paths  map[string]bool
}

func indexOwnFiles(a *bytecode.Artifact) ownFiles {
	own := ownFiles{scopes: a.Scopes(), values: map[bytecode.DataKey]value.Value{}, paths: map[string]bool{}}
	for i := range a.Data {
		own.values[a.Data[i].Key()] = a.Data[i].Value
		own.paths[a.Data[i].Path] = true
	}
	return own
}

// A FileRequest is what an op asks of a file.
type FileRequest struct {
	Form bytecode.DataForm
	Path string // as the rule gives it
	// Detail is the layout of a CSV file, or the pattern of a search, or nil.
	Detail value.Value
}

// FormOfEffect gives the form that each of the file ability's ops reads.
var FormOfEffect = map[string]bytecode.DataForm{
	OpReadText: bytecode.AsText, OpReadJSON: bytecode.AsJSON, OpReadCSV: bytecode.AsCSV,
	OpExists: bytecode.AsExistence, OpInfo: bytecode.AsInfo, OpList: bytecode.AsListing, OpFind: bytecode.AsMatches,
}

func (r FileRequest) key() bytecode.DataKey {
	key := bytecode.DataKey{Path: path.Clean(r.Path), Form: r.Form, Detail: r.Detail.Text()}
	if r.Detail.Kind() == value.KindRecord {
		key.Detail = r.Detail.String()
	}
	return key
}

// IsLive reports whether a request is an effect.
func (p *Program) IsLive(r FileRequest) bool { return p.isLive(r.key()) }

func (p *Program) isLive(key bytecode.DataKey) bool {
	return p.own.scopes == nil || p.own.scopes.Access(key) == bytecode.Live
}

// Answer returns what a request that is not live gives. The error is one that a rule can catch.
func (p *Program) Answer(r FileRequest) (value.Value, error) { return p.answer(r, r.key()) }

func (p *Program) answer(r FileRequest, key bytecode.DataKey) (value.Value, error) {
	v, found := p.own.values[key]
	switch {
	case p.own.scopes.Permitted(key.Path) == bytecode.Denied:
		return value.Value{}, failure("Permission denied: %q is outside the paths that the rule may read", r.Path)
	case found && key.Form == bytecode.AsMatches && r.Path != key.Path:
		return withPrefix(v, bytecode.MatchPrefix(key.Path), bytecode.MatchPrefix(r.Path)), nil
	case found:
		return v, nil
	case key.Form == bytecode.AsInfo:
		return v, failure("Cannot read %q: it is part of this version of the rule, so it has no time of its own", r.Path)
	case key.Form == bytecode.AsExistence && (p.own.paths[key.Path] || !climbsBack(r.Path)):
		return value.Bool(p.own.paths[key.Path]), nil
	}
	return v, failure("Cannot read %q: it is not part of this version of the rule", r.Path)
}

// failure makes an error that a rule can read. By the language's convention its text starts with a capital.
func failure(format string, args ...any) error { return fmt.Errorf(format, args...) }

// climbsBack reports whether a path has ".." after a name. It may then be one that the compiler did not look for.
func climbsBack(written string) bool {
	afterName := false
	for part := range strings.SplitSeq(written, "/") {
		if part == ".." && afterName {
			return true
		}
		afterName = afterName || part != ".." && part != "."
	}
	return false
}

// withPrefix returns matches with their directory as the rule wrote it.
func withPrefix(matches value.Value, cleaned, written string) value.Value {
	items := make([]value.Value, matches.Len())
	for i, match := range matches.Items() {
		items[i] = value.Text(written + match.Text()[len(cleaned):])
	}
	return value.List(items)
}

// readFile runs an op that reads. args are the effect's arguments, of which the path is the first.
func (m *Machine) readFile(op string, args ...value.Field) value.Value {
	r := FileRequest{Form: m.current().Op.DataForm(), Path: args[0].Value.Text()}
	if len(args) > 1 {
		r.Detail = args[1].Value
	}
	key := r.key()
	if m.isLive(key) {
		return m.effect(AbilityFile, op, slices.Clone(args)...)
	}
	m.charge(costOfOwnFile + int64(len(r.Path)+len(r.Detail.Text()))/bytesPerStep)
	if r.Form == bytecode.AsMatches && r.Path != key.Path {
		matches := m.own.values[key]
		m.writing(m.weigh(matches) + int64(matches.Len())*int64(len(r.Path)))
	}
	v, err := m.answer(r, key)
	if err != nil {
		panic(raised{message: err.Error()})
	}
	return v
}

// HasEffects reports whether any run could call the outside or pause.
func (p *Program) HasEffects() bool {
	a := p.artifact
	return slices.ContainsFunc(a.Code, func(in bytecode.Instruction) bool {
		form := in.Op.DataForm()
		if form == "" || p.own.scopes == nil {
			return in.Op.IsEffect()
		}
		isComputed := func(register int32) bool { return int(register) < a.FirstConstant() }
		if slices.ContainsFunc(in.Operands[1:], isComputed) {
			return p.own.scopes.HasLive()
		}
		r := FileRequest{Form: form, Path: a.Constant(in.Operands[1]).Text()}
		if len(in.Operands) > 2 {
			r.Detail = a.Constant(in.Operands[2])
		}
		return p.IsLive(r)
	})
}
