package vm

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/spelled"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// From instruction set 2 on, a slip stops the run. This file finds those that show only in a run, and words them.
//
// A misspelt field may be assigned, passed to a function and put in a list before anything uses it. So the nil that
// stands for something missing carries a mark that says where it came from. The mark costs nothing to copy, and no
// test can see it. It decides only whether using the nil is an error, and how that is worded.

// An origin is the mark on a nil.
type origin = value.Mark

// The kinds of origin. Index is a variable's register, or for a field the instruction that read it.
const (
	unassignedName = iota + 1
	missingInput
	missingField
)

// unassigned is the value of a name that the rule assigns and has not yet. It counts as false, and as an empty list.
var unassigned = value.MarkedNil(&origin{Kind: unassignedName})

func isUnassigned(v value.Value) bool { return v.Mark().Kind == unassignedName }
func isMissing(v value.Value) bool    { return v.Mark().Kind >= missingInput }

func slip(format string, args ...any) { panic(fatal{fmt.Sprintf(format, args...)}) }

// refuseNil stops a strict run if v is nil. use is what v was needed as, such as "a list".
func (m *Machine) refuseNil(v value.Value, use string) {
	if m.strict && v.IsNil() {
		panic(fatal{m.describeNil(v, use)})
	}
}

// raiseIfNil is refuseNil for a number or a date. Rules use Try to deal with one that may be absent, so unless v comes
// from a misspelt field, the error can be caught.
func (m *Machine) raiseIfNil(v value.Value, use string) {
	if m.strict && v.IsNil() {
		m.refuseMisspelt(v, use)
		panic(raised{message: m.describeNil(v, use)})
	}
}

// refuseMisspelt stops the run if v is a missing field, and its record has a key that looks like the one meant and
// that the rule has no other use for.
func (m *Machine) refuseMisspelt(v value.Value, use string) {
	mark := v.Mark()
	if mark.Kind != missingField {
		return
	}
	site := m.code[mark.Index].d
	key := m.fieldSites[site].key
	like := m.closestKey(key, m.fields[site].missedIn)
	if near.IsSlip(like, key) && !m.fieldKeys()[like] {
		m.refuseNil(v, use)
	}
}

// findFieldKeys returns the keys of all the fields that the rule reads or declares.
func (p *Program) findFieldKeys() map[string]bool {
	keys := map[string]bool{}
	for _, site := range p.fieldSites {
		keys[site.key] = true
	}
	var declare func(t *types.Type)
	declare = func(t *types.Type) {
		if t.Element != nil {
			declare(t.Element)
		}
		for _, f := range t.Fields {
			keys[f.Key] = true
			declare(f.Type)
		}
	}
	for _, input := range p.artifact.InputType().Fields {
		declare(input.Type)
	}
	return keys
}

func (m *Machine) describeNil(v value.Value, use string) string {
	remedy := `test it first with "is present"`
	var name string
	switch mark := v.Mark(); mark.Kind {
	case missingInput:
		name = "The input " + m.artifact.Variables[mark.Index].Key
		remedy = "supply it, or " + remedy
	case missingField:
		name = "The field " + m.fieldName(int(mark.Index), longestPath)
		remedy = "correct the name, or " + remedy
		site := m.code[mark.Index].d
		if like := m.closestKey(m.fieldSites[site].key, m.fields[site].missedIn); like != "" {
			remedy = "the closest is " + describe(value.Text(like))
		}
	case unassignedName:
		return fmt.Sprintf("%s cannot be used as %s: assign it a value first", m.subject(v), use)
	default:
		return fmt.Sprintf("%s cannot be used as %s: %s", m.subject(v), use, remedy)
	}
	return fmt.Sprintf("%s is missing, so it cannot be used as %s: %s", name, use, remedy)
}

// truth returns the result of a bare condition.
func (m *Machine) truth(v value.Value) bool {
	if m.strict && v.Kind() != value.KindBool && !isUnassigned(v) {
		m.refuseNil(v, "a condition")
		slip("%s is not true or false: declare its type as boolean, or compare it with the value that is meant", m.subject(v))
	}
	return v.Truthy()
}

// is tests equality as a rule's "is" does.
func (m *Machine) is(a, b value.Value) bool {
	if m.spellEachOther(a, b) {
		m.refuseNumberAndText(a, b)
	}
	return m.equal(a, b)
}

// spellEachOther reports whether a strict run has a number and text that spells it.
func (m *Machine) spellEachOther(a, b value.Value) bool {
	if a.Kind() == value.KindText {
		a, b = b, a
	}
	if !m.strict || a.Kind() != value.KindNumber || b.Kind() != value.KindText {
		return false
	}
	m.charge(costOfSpelling)
	return spelled.Is(b.Text(), a)
}

const costOfSpelling = 16

func (m *Machine) refuseNumberAndText(a, b value.Value) {
	slip(`%s and %s are a number and text, which are never equal: declare the input's type, or write "numeric value of"`,
		m.subject(a), m.subject(b))
}

// subject describes an operand of the current instruction, with the name that the rule has for it if there is one.
func (m *Machine) subject(v value.Value) string {
	pc := int(m.next/instructionSize) - 1
	in := m.current()
	for i, letter := range in.Op.Operands() {
		if letter != bytecode.Read || !isSame(m.registers[in.Operands[i]], v) {
			continue
		}
		if name := m.nameBefore(pc, in.Operands[i], longestPath); name != "" {
			return fmt.Sprintf("%s (%s)", name, describe(v))
		}
	}
	return describe(v)
}

// isSame reports whether [describe] would show a and b alike.
func isSame(a, b value.Value) bool {
	return a.Kind() == b.Kind() && (a.Kind() >= value.KindList || a.Len() == b.Len() && describe(a) == describe(b))
}

// longestPath is how many fields of a path a message shows.
const longestPath = 8

// fieldName returns the path that the instruction at pc reads, as far as it has one.
func (p *Program) fieldName(pc, depth int) string {
	in := p.artifact.Code[pc]
	key := p.artifact.Constant(in.Operands[2]).Text()
	if record := p.nameBefore(pc, in.Operands[1], depth-1); record != "" {
		return record + "." + key
	}
	return key
}

// nameBefore returns the variable or path whose value a register has at an instruction, or "".
func (p *Program) nameBefore(pc int, register int32, depth int) string {
	if int(register) < len(p.artifact.Variables) {
		return p.artifact.Variables[register].Name()
	}
	if writer := p.writerBefore(pc, register); writer >= 0 && p.artifact.Code[writer].Op.ReadsField() && depth > 0 {
		return p.fieldName(writer, depth)
	}
	return ""
}

// writerBefore returns the nearby instruction whose result a temporary holds at pc, or -1.
func (p *Program) writerBefore(pc int, register int32) int {
	const farthest = 32
	from := max(pc-farthest, 0)
	for i, in := range slices.Backward(p.artifact.Code[from:pc]) {
		if in.Op == bytecode.Each { // a loop's element is written after its body
			break
		}
		if len(in.Operands) > 0 && in.Op.Operands()[0] == bytecode.Written && in.Operands[0] == register {
			return from + i
		}
	}
	return -1
}

// continuesJoin reports whether the current Add has text on its left that the same chain of "plus" has built, as
// "$" plus dollars plus ".00" does.
func (m *Machine) continuesJoin(left value.Value) bool {
	register := m.current().Operands[1]
	if left.Kind() != value.KindText || int(register) < len(m.artifact.Variables) {
		return false
	}
	writer := m.writerBefore(int(m.next/instructionSize)-1, register)
	return writer >= 0 && m.artifact.Code[writer].Op == bytecode.Add
}
