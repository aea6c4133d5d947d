package vm

import (
	"fmt"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/value"
)

// inputBinding caches how inputs of one shape are copied to the variables, or why they are refused.
type inputBinding struct {
	shape   *value.Shape
	copies  []inputCopy
	refusal string
	line    bytecode.Line
}

type inputCopy struct{ position, register int }

// bind sets the variables from the input, or fails the run.
func (m *Machine) bind(input value.Value) {
	b := &m.binding
	if b.shape != input.Shape() {
		m.planBinding(input.Shape())
	}
	if b.refusal != "" {
		m.result.Status = Failed
		m.result.Message = b.refusal
		m.result.Line = b.line
		return
	}
	for _, c := range b.copies {
		m.registers[c.register] = input.At(c.position)
	}
}

func (m *Machine) planBinding(shape *value.Shape) {
	b := &m.binding
	*b = inputBinding{shape: shape, copies: b.copies[:0]}
	for register, v := range m.artifact.Variables {
		position := shape.Index(v.Key)
		switch {
		case position >= 0 && v.Answer:
			b.refusal = fmt.Sprintf("Input key %s is refused: only the answer to a checkpoint may supply it", v.Key)
		case position >= 0 && v.Bound && !v.Declared:
			b.refusal = fmt.Sprintf("Input key %s is refused: the rule binds that name and does not declare it as an input",
				v.Key)
		case position >= 0:
			b.copies = append(b.copies, inputCopy{position, register})
		case !v.Bound && !v.Declared:
			b.refusal = fmt.Sprintf("Unknown name %s: it is never bound, not declared and not in the input%s",
				v.Key, m.nearKey(v.Key, shape))
		}
		if b.refusal != "" {
			b.line = v.Line
			return
		}
	}
}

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
