package compile

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
)

// This file reports a file that would be frozen although it changes, or live although nobody said so.

func ifItChanges(scope string) string {
	return fmt.Sprintf("if it changes between runs, add the permission Read changing files from %.200q", scope)
}

func keepOrChange(scope string) string {
	return "what a governed rule reads is part of its version, so it must be there when the rule is compiled; " +
		ifItChanges(scope)
}

func noInfo(at syntax.Pos, scope string) *syntax.Diagnostic {
	return syntax.Errorf(at, "%.200q is part of the version, which keeps a file's content and not its time", scope).
		Hintf("%s", ifItChanges(scope))
}

// checkHasNoChangingFiles refuses to freeze a listing that shows changing files. Reading it live would instead let
// the rule's own files come and go with no approval.
func (e *embedder) checkHasNoChangingFiles(at syntax.Pos, key bytecode.DataKey) *syntax.Diagnostic {
	if !key.Form.IsDirectory() {
		return nil
	}
	searched := key.SearchedDir()
	glob := "*"
	if key.Form == bytecode.AsMatches {
		glob = strings.TrimPrefix(path.Join(key.Path, key.Detail), bytecode.MatchPrefix(searched))
	}
	isDeep := strings.Contains(glob, "/") || strings.Contains(glob, "**")
	for _, scope := range e.scopes.Changing {
		isShown := path.Dir(scope) == searched && doublestar.MatchUnvalidated(glob, path.Base(scope))
		if isShown || isDeep && bytecode.Covers(searched, scope) && scope != searched ||
			e.scopes.Permitted(searched) == bytecode.Live && bytecode.Covers(scope, searched) {
			return syntax.Errorf(at, "%.200q is part of the version, but %.200q in it changes", key.Path, scope).
				Hintf("keep the changing files in another folder; or, %s", ifItChanges(key.Path))
		}
	}
	return nil
}

// refuseLiveByChance reports a file that is live only because some write could reach it.
func (e *embedder) refuseLiveByChance(at syntax.Pos, key bytecode.DataKey) {
	isWritten := func(w write) bool { return w.pattern.Exact && w.pattern.Start == key.Path }
	if !key.Form.IsContent() || e.scopes.Permitted(key.Path) == bytecode.Live || slices.ContainsFunc(e.writes, isWritten) {
		return
	}
	i := slices.IndexFunc(e.writes, func(w write) bool { return e.scopes.Changes(w.pattern, key) })
	_, line := e.Locate(e.writes[i].at.Line)
	e.Report(syntax.Errorf(at, "%.200q cannot be part of the version, because the write at line %d could change it", key.Path, line).
		Hintf("narrow the permission to write; or, %s", ifItChanges(key.Path)))
}

// An existenceTest is a "Check if" that the artifact answers.
type existenceTest struct {
	at      syntax.Pos
	pattern bytecode.PathPattern
}

// warnOfFrozenTests warns of files that are only tested for, as flags are.
func (e *embedder) warnOfFrozenTests() {
	for _, test := range e.tests {
		isRead := func(f bytecode.DataFile) bool { return f.Form != bytecode.AsExistence && test.pattern.Matches(f.Path) }
		if slices.ContainsFunc(e.data, isRead) {
			continue
		}
		scope := test.pattern.Start
		if !test.pattern.Exact {
			scope = e.ownRoots(bytecode.AsExistence, test.pattern)[0]
		}
		e.Warn(syntax.Errorf(test.at, "whether %.200q exists is settled when the rule is compiled", test.pattern).
			Hintf("%s", ifItChanges(scope)))
	}
}

// warnOfLineEnds warns a rule that looks for a carriage return in text that no longer has any before a line feed.
func (e *embedder) warnOfLineEnds(reads []*syntax.Call) {
	isText := func(f bytecode.DataFile) bool { return f.Form == bytecode.AsText }
	hasReturn := func(f bytecode.File) bool { return strings.Contains(f.Text, `"\r\n"`) }
	if !slices.ContainsFunc(e.data, isText) || !slices.ContainsFunc(e.Files, hasReturn) {
		return
	}
	first := reads[slices.IndexFunc(reads, func(call *syntax.Call) bool { return call.Op == bytecode.ReadText })]
	e.Warn(syntax.Errorf(first.Pos, `the lines of text that is part of the version end in "\n", and never in "\r\n"`).
		Hintf(`split it by "\n"`))
}
