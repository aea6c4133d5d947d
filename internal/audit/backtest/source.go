package backtest

import (
	"context"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
)

// source is what a backtest needs to know about the lines of one version.
type source struct {
	lines      []SourceLine // without indentation, indexed by [bytecode.Line], which counts from 1
	statements map[bytecode.Line]bool
	// continuations has the further lines of each statement that has several.
	continuations map[bytecode.Line][]bytecode.Line
	// fileVariables has, for each line, the variables that it uses among those into which a file is read.
	fileVariables map[bytecode.Line][]int32
}

func newSource(a *bytecode.Artifact) source {
	s := source{
		lines:         []SourceLine{{}},
		statements:    map[bytecode.Line]bool{},
		continuations: map[bytecode.Line][]bytecode.Line{},
		fileVariables: map[bytecode.Line][]int32{},
	}
	holdsFile := map[int32]bool{}
	for _, p := range a.Probes {
		s.statements[p.Line] = true
		if formRead(a, p) != "" {
			holdsFile[p.Variable] = true
		}
	}
	for _, file := range a.Files {
		s.addFile(file)
	}
	for _, in := range a.Code {
		for i, letter := range in.Op.Operands() {
			if letter != bytecode.Target && i < len(in.Operands) && holdsFile[in.Operands[i]] {
				s.fileVariables[in.Line] = append(s.fileVariables[in.Line], in.Operands[i])
			}
		}
	}
	return s
}

func (s *source) addFile(file bytecode.File) {
	var statement bytecode.Line // the one that a deeper line would continue, or 0
	var statementDepth int
	for i, written := range slices.Collect(strings.Lines(file.Text)) {
		line := bytecode.Line(len(s.lines))
		text := strings.TrimSpace(written)
		s.lines = append(s.lines, SourceLine{File: file.Name, Line: i + 1, Text: text})
		switch depth := len(written) - len(strings.TrimLeft(written, " \t")); {
		case s.statements[line]:
			statement = line
			statementDepth = depth
		case text == "" || text[0] == '#':
		case statement != 0 && depth > statementDepth:
			s.continuations[statement] = append(s.continuations[statement], line)
		default:
			statement = 0
		}
	}
}

// returns reports whether a line is a function's Return.
func (s *source) returns(line bytecode.Line) bool {
	word, _, _ := strings.Cut(s.lines[line].Text, " ")
	return s.statements[line] && strings.EqualFold(word, "return")
}

// isEdited reports whether the other version lacks any line of the statement at a line.
func (s *side) isEdited(line bytecode.Line) bool {
	isNew := func(l bytecode.Line) bool { return s.lineIDs[l] == 0 }
	return s.statements[line] && (isNew(line) || slices.ContainsFunc(s.continuations[line], isNew))
}

// lastUnseenEdit runs the version again, and returns the last edited statement that began before the event at an index
// of its trace and whose result the trace had not seen by then, or 0. That is a Return, or a statement that was still
// passing its arguments to a function.
func (s *side) lastUnseenEdit(ctx context.Context, recorded *recordedRun, as *role, index int,
) (bytecode.Line, error) {
	left := 0 // of the conditions and assignments before that event
	for _, e := range s.trace.events[:index] {
		if e.kind != wrote {
			left++
		}
	}
	var unseen []bytecode.Line
	err := s.runWithStatements(ctx, recorded, as, func(e vm.Event) {
		if left < 0 || e.Kind == vm.LookedUp {
			return
		}
		if e.Kind != bytecode.ProbeStatement {
			left--
		}
		if left < 0 || !s.isEdited(e.Line) || e.Result && s.returns(e.Line) {
			return
		}
		unseen = slices.DeleteFunc(unseen, func(line bytecode.Line) bool { return line == e.Line })
		if e.Kind == bytecode.ProbeStatement {
			unseen = append(unseen, e.Line)
		}
	})
	if len(unseen) == 0 {
		return 0, err
	}
	return unseen[len(unseen)-1], err
}
