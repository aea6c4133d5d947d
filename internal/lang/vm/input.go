package vm

import (
	"fmt"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// inputBinding caches how inputs of one shape are copied to the variables, or why they cannot be.
type inputBinding struct {
	shape  *value.Shape
	copies []inputCopy
	misfit bool // a required input is absent, or a key is misspelt

	misspellings map[string]string // the input's keys that are slips, by the declared name that is absent

	failure string // of a run that fails before its first line
	line    bytecode.Line
}

type inputCopy struct {
	position, register int
	checker            *types.Checker // nil for an input with no type
}

// initialValues returns what the variables hold before the input is copied to them.
func (p *Program) initialValues() []value.Value {
	values := make([]value.Value, len(p.artifact.Variables))
	for i, v := range p.artifact.Variables {
		if p.strict && v.Declared {
			values[i] = value.MarkedNil(&origin{Kind: missingInput, Index: int32(i)})
		} else if p.strict {
			values[i] = unassigned
		}
	}
	return values
}

// bind sets the variables from the input, or fails the run. It returns an error if the input is refused.
func (m *Machine) bind(input value.Value) *types.Misfit {
	b := &m.binding
	if b.shape != input.Shape() {
		m.planBinding(input.Shape())
	}
	if b.misfit {
		return m.problems(input)
	}
	values := input.Values()
	for _, c := range b.copies {
		if c.checker != nil && !c.checker.Fits(&values[c.position]) {
			return m.problems(input)
		}
		m.registers[c.register] = values[c.position]
	}
	if b.failure != "" {
		m.result.Status = Failed
		m.result.Message = b.failure
		m.result.Line = b.line
	}
	return nil
}

func (m *Machine) planBinding(shape *value.Shape) {
	b := &m.binding
	*b = inputBinding{shape: shape, copies: b.copies[:0], misspellings: m.misspellings(shape)}
	b.misfit = len(b.misspellings) > 0
	fail := func(v bytecode.Variable, format string, args ...any) {
		if b.failure == "" {
			b.failure = fmt.Sprintf(format, args...)
			b.line = v.Line
		}
	}
	for register, v := range m.artifact.Variables {
		position := shape.Index(v.Key)
		switch {
		case v.Local:
		case position >= 0 && v.Answer:
			fail(v, "Input key %s is refused: only the answer to a checkpoint may supply it", v.Key)
		case position >= 0 && v.Bound && !v.Declared:
			fail(v, "Input key %s is refused: the rule binds that name and does not declare it as an input", v.Key)
		case position >= 0:
			b.copies = append(b.copies, inputCopy{position, register, m.checkers[register]})
		case v.Declared:
			b.misfit = b.misfit || v.Type != nil && !v.Type.Optional
		case !v.Bound && b.failure == "":
			fail(v, "Unknown name %s: it is never bound, not declared and not in the input%s", v.Key, m.nearKey(v.Key, shape))
		}
	}
}

// problems lists everything for which an input is refused.
func (m *Machine) problems(input value.Value) *types.Misfit {
	found := new(types.Misfit)
	for _, v := range m.artifact.Variables {
		if v.Declared {
			found.CheckField(input, value.Path{}, types.Field{Key: v.Key, Type: v.Type}, m.binding.misspellings[v.Key])
		}
	}
	return found
}

// misspellings finds the keys of the input that the rule has no use for and that are slips for absent names.
func (m *Machine) misspellings(shape *value.Shape) map[string]string {
	var absent, unused []string
	for _, v := range m.artifact.Variables {
		if m.strict && v.Declared && shape.Index(v.Key) < 0 {
			absent = append(absent, v.Key)
		}
	}
	if absent == nil {
		return nil
	}
	for _, key := range shape.Keys() {
		if i, named := m.variables[key]; !named || !m.artifact.Variables[i].IsInput() {
			unused = append(unused, key)
		}
	}
	return near.Slips(unused, absent)
}

// Refusal returns why an input would be refused before its run, or nil.
func (p *Program) Refusal(input value.Value) *types.Misfit { return p.NewMachine().bind(input) }

// nearKey returns the end of a message that names the input's closest key, or "" if none is close.
func (m *Machine) nearKey(key string, shape *value.Shape) string {
	const considered = 256
	var spare []string
	for _, k := range shape.Keys()[:min(len(shape.Keys()), considered)] {
		if i, used := m.variables[k]; !used || !m.artifact.Variables[i].Declared {
			spare = append(spare, k)
		}
	}
	if meant := near.Closest(key, spare); meant != "" {
		return "; the input has " + describe(value.Text(meant))
	}
	return ""
}

func (m *Machine) ask(key string) {
	if _, supplied := m.input.Get(key); !supplied {
		m.charge(int64(min(m.input.Len(), 256)) * 16)
		raise("Missing input for %s%s", key, m.nearKey(key, m.input.Shape()))
	}
}
