package compile

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// The limits on a rule's own files, together.
const (
	MaxDataFiles = 10_000
	MaxDataBytes = 64 << 20 // of their values, as JSON
)

// An embedder finds the files that are a governed rule's own, and reads them for its artifact.
type embedder struct {
	*pathFinder
	files  Files
	scopes *bytecode.Scopes
	writes []write
	read   map[bytecode.DataKey]bytecode.DataFile
	kept   map[string]bool // the paths in read
	bytes  int64

	tests []existenceTest
}

// A write is a path that a statement may write to.
type write struct {
	pattern bytecode.PathPattern
	at      syntax.Pos
}

// readData sets r.data, r.written and r.ownValues.
func (r *resolver) readData(files Files) {
	if bytecode.ScopesOf(&r.Header, nil) == nil {
		return
	}
	e := &embedder{
		pathFinder: r.newPathFinder(),
		files:      files,
		read:       map[bytecode.DataKey]bytecode.DataFile{},
		kept:       map[string]bool{},
	}
	reads := e.findStatements()
	if reads == nil {
		return
	}
	e.scopes = bytecode.ScopesOf(&r.Header, r.written)
	for _, call := range reads {
		e.statement(call)
	}
	for _, key := range slices.SortedFunc(maps.Keys(e.read), bytecode.DataKey.Compare) {
		r.data = append(r.data, e.read[key])
	}
	e.warnOfFrozenTests()
	e.warnOfLineEnds(reads)
}

// findStatements returns the calls that read files. If there are any, it notes where the rule writes.
func (e *embedder) findStatements() (reads []*syntax.Call) {
	var writes []*syntax.Call
	syntax.Walk(e.Body, func(s syntax.Stmt) {
		if effect, ok := s.(*syntax.Effect); ok && effect.Call.Op.Permission() == bytecode.MayWrite {
			writes = append(writes, effect.Call)
		} else if assign, ok := s.(*syntax.Assign); ok {
			if call, ok := assign.Value.(*syntax.Call); ok && call.Op.DataForm() != "" {
				reads = append(reads, call)
			}
		}
	})
	if reads == nil {
		return nil
	}
	seen := map[bytecode.PathPattern]bool{}
	for _, call := range writes {
		for _, pattern := range e.paths(call.Args[0]) {
			if !seen[pattern] {
				seen[pattern] = true
				e.writes = append(e.writes, write{pattern, call.Pos})
				e.written = append(e.written, pattern)
			}
		}
	}
	return reads
}

func (e *embedder) statement(call *syntax.Call) {
	patterns := e.paths(call.Args[0])
	for _, wanted := range e.requestsOf(call, patterns) {
		for _, pattern := range patterns {
			var d *syntax.Diagnostic
			if pattern.Exact {
				wanted.Path = pattern.Start
				d = e.literalPath(call.Pos, wanted)
			} else {
				d = e.computedPath(call.Pos, wanted, pattern)
			}
			if d != nil {
				e.Report(d)
				return
			}
		}
		if f, ok := e.read[wanted.Key()]; ok && len(patterns) == 1 {
			e.ownValues[call] = f.Value
		}
	}
}

// requestsOf returns what a call can ask of a path.
func (e *embedder) requestsOf(call *syntax.Call, patterns []bytecode.PathPattern) (requests []bytecode.DataFile) {
	if call.Op != bytecode.FindFiles {
		return []bytecode.DataFile{{Form: call.Op.DataForm(), Layout: call.Layout}}
	}
	mayBeOwn := func(p bytecode.PathPattern) bool { return e.ownRoots(bytecode.AsMatches, p) != nil }
	for _, glob := range e.texts(call.Args[1]) {
		if glob.Exact {
			requests = append(requests, bytecode.DataFile{Form: bytecode.AsMatches, Pattern: glob.Start})
		} else if slices.ContainsFunc(patterns, mayBeOwn) {
			e.Report(syntax.Errorf(call.Pos, "this pattern is computed, so what it finds cannot be part of the version").
				Hintf("find with a pattern in quotes and filter the result; or, %s", ifItChanges("folder")))
		}
	}
	return requests
}

func (e *embedder) literalPath(at syntax.Pos, wanted bytecode.DataFile) *syntax.Diagnostic {
	switch e.scopes.Access(wanted.Key()) {
	case bytecode.Denied:
		e.Warn(syntax.Errorf(at, "no permission covers %.200q as it is written, so this will be denied", wanted.Path).
			Hintf("under Permissions:, add Read files from %.200q", wanted.Path))
		return nil
	case bytecode.Live:
		e.refuseLiveByChance(at, wanted.Key())
		return nil
	}
	if wanted.Form == bytecode.AsInfo {
		return noInfo(at, wanted.Path)
	}
	if wanted.Form == bytecode.AsExistence {
		e.tests = append(e.tests, existenceTest{at, bytecode.PathPattern{Start: wanted.Path, Exact: true}})
	}
	return e.embed(at, wanted, false)
}

func (e *embedder) computedPath(at syntax.Pos, wanted bytecode.DataFile, p bytecode.PathPattern) *syntax.Diagnostic {
	roots := e.ownRoots(wanted.Form, p)
	if roots == nil {
		return nil
	}
	mayBeLive := e.mayBeLive(p)
	if wanted.Form == bytecode.AsInfo {
		if mayBeLive {
			return nil
		}
		return noInfo(at, roots[0])
	}
	if slices.ContainsFunc(roots, bytecode.NamesNothing) {
		return syntax.Errorf(at, "this path could be any file, so the files that are part of the version are not known").
			Hintf(`start the path with a folder in quotes, or narrow the permission to Read files from "folder"; or, %s`,
				ifItChanges("folder"))
	}
	found := 0
	for _, root := range roots {
		wanted.Path = root
		paths, err := e.pathsUnder(wanted, p)
		if err != nil {
			return syntax.Errorf(at, "cannot look for %.200q: %v", p, err).Hintf("%s", keepOrChange(root))
		}
		for _, wanted.Path = range paths {
			if d := e.embed(at, wanted, p.End == ""); d != nil {
				return d
			}
			if _, kept := e.read[wanted.Key()]; kept {
				found++
			}
		}
		mayBeLive = mayBeLive || e.scopes.Access(bytecode.DataKey{Path: root, Form: wanted.Form}) == bytecode.Live
	}
	if found == 0 && !mayBeLive {
		return syntax.Errorf(at, "nothing matches %.200q, so this can never find anything", p).
			Hintf("%s", keepOrChange(roots[0]))
	}
	if found > 0 && wanted.Form == bytecode.AsExistence {
		e.tests = append(e.tests, existenceTest{at, p})
	}
	return nil
}

// ownRoots returns the paths at or under which a path with the pattern p could be the rule's own.
func (e *embedder) ownRoots(form bytecode.DataForm, p bytecode.PathPattern) []string {
	var roots []string
	for _, root := range p.Roots(e.scopes.Plain) {
		writesAll := func(w write) bool {
			q := w.pattern
			return !q.Exact && strings.HasPrefix(p.Start, q.Start) && strings.HasSuffix(p.End, q.End) &&
				e.scopes.MayWrite(q, root)
		}
		access := e.scopes.Permitted(root)
		if p.Exact {
			access = e.scopes.Access(bytecode.DataKey{Path: root, Form: form})
		}
		if access == bytecode.Own && !slices.ContainsFunc(e.writes, writesAll) && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// mayBeLive reports whether some path with the pattern p could be read live.
func (e *embedder) mayBeLive(p bytecode.PathPattern) bool {
	isLive := func(root string) bool { return e.scopes.Permitted(root) == bytecode.Live }
	overlaps := func(w write) bool {
		q := w.pattern
		if q.Exact {
			return p.Matches(q.Start) && e.scopes.MayWrite(q, q.Start)
		}
		return (strings.HasPrefix(p.Start, q.Start) || strings.HasPrefix(q.Start, p.Start)) &&
			(strings.HasSuffix(p.End, q.End) || strings.HasSuffix(q.End, p.End)) &&
			(e.scopes.MayWrite(q, p.Dir()) || p.Roots(e.scopes.Writable) != nil)
	}
	return slices.ContainsFunc(p.Roots(e.scopes.Changing), isLive) || slices.ContainsFunc(e.writes, overlaps)
}

// pathsUnder returns the rule's own paths at or under that of wanted, which have the pattern p and suit its form.
func (e *embedder) pathsUnder(wanted bytecode.DataFile, p bytecode.PathPattern) (paths []string, err error) {
	root := wanted.Path
	key := wanted.Key()
	err = e.files.Walk(&wanted, e.scopes, func(found string, isDir bool) bool {
		if wanted.Form.IsContent() && isHidden(found, root, p) {
			return false
		}
		key.Path = found
		suits := wanted.Form == bytecode.AsExistence || isDir == wanted.Form.IsDirectory()
		if suits && p.Matches(found) && e.scopes.Access(key) == bytecode.Own {
			paths = append(paths, found)
		}
		return e.scopes.Permitted(found) == bytecode.Own && (found == root || strings.HasPrefix(found, p.Start))
	})
	return paths, err
}

// isHidden reports whether the part of a path that the rule does not spell has a name such as .env, or the ~$ of a
// workbook that is open. Nobody means to release those.
func isHidden(found, root string, p bytecode.PathPattern) bool {
	spelled := max(len(root), len(p.Start))
	unspelled := strings.TrimSuffix(found, p.End)
	if spelled >= len(unspelled) {
		return false
	}
	unspelled = unspelled[spelled-1:]
	return strings.Contains(unspelled, "/.") || strings.Contains(unspelled, "/~$")
}

// extensions gives the usual endings of the files that are parsed.
var extensions = map[bytecode.DataForm][]string{
	bytecode.AsJSON: {"", ".json"},
	bytecode.AsCSV:  {"", ".csv", ".tsv", ".xlsx", ".xlsm", ".xls"},
}

// embed reads a file. If the rule does not say how its name ends, one of another kind is left out with a warning.
func (e *embedder) embed(at syntax.Pos, wanted bytecode.DataFile, anyEnding bool) *syntax.Diagnostic {
	key := wanted.Key()
	if _, done := e.read[key]; done {
		return nil
	}
	if len(e.kept) == MaxDataFiles && !e.kept[wanted.Path] {
		return syntax.Errorf(at, "a version can have %d files of its own, and this one has more", MaxDataFiles).
			Hintf("narrow the path or the permission; or, %s", ifItChanges(path.Dir(wanted.Path)))
	}
	if d := e.checkHasNoChangingFiles(at, key); d != nil {
		return d
	}
	v, notes, err := e.files.Read(&wanted, e.scopes)
	_, misformed := errors.AsType[*FormError](err)
	usual, parsed := extensions[wanted.Form]
	switch {
	case misformed && anyEnding && parsed && !slices.Contains(usual, strings.ToLower(path.Ext(wanted.Path))):
		e.Warn(syntax.Errorf(at, "%.200q is not %s, so this cannot read it", wanted.Path, strings.ToUpper(string(key.Form))).
			Hintf(`to leave out such files, end the path with plus %q`, usual[1]))
		return nil
	case errors.Is(err, ErrPrivate):
		return syntax.Errorf(at, "cannot read %.200q: %v", wanted.Path, err).
			Hintf("an artifact is stored and shared; move that out of the rule's reach, or narrow the path or the permission")
	case misformed:
		return syntax.Errorf(at, "cannot read %.200q: %v", wanted.Path, err).
			Hintf("correct the file: it is part of the version, so it is read when the rule is compiled")
	case err != nil:
		return syntax.Errorf(at, "cannot read %.200q: %v", wanted.Path, err).Hintf("%s", keepOrChange(wanted.Path))
	}
	for _, note := range notes {
		e.Note(at, fmt.Sprintf("%q: %s", wanted.Path, note))
	}
	e.bytes += value.JSONLength(v)
	if e.bytes > MaxDataBytes {
		return syntax.Errorf(at, "with %.200q, the rule's own files are more than %d MiB as JSON", wanted.Path, MaxDataBytes>>20).
			Hintf("split the rule, or use a Table, which is smaller; or, %s", ifItChanges(wanted.Path))
	}
	wanted.Value = v
	e.read[key] = wanted
	e.kept[wanted.Path] = true
	return nil
}
