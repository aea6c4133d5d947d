package bytecode

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// maxSize keeps the offset in bytes of a register or an instruction within 32 bits.
const maxSize = 1 << 26

// Check verifies what the VM assumes: a uses only what its instruction set has, every operand is a register of
// the right kind or an instruction, and the code cannot run off its end.
func (a *Artifact) Check() error {
	if err := a.checkInstructionSet(); err != nil {
		return err
	}
	switch {
	case len(a.Files) == 0:
		return errors.New("it has no source")
	case len(a.Variables) == 0 || a.Variables[0].Key != LastError:
		return errors.New("its first variable is not " + LastError)
	case len(a.Code) == 0 || a.Code[len(a.Code)-1].Op != Finish:
		return errors.New("its code does not end with finish")
	case a.Temporaries < 0, a.Temporaries > 4*len(a.Code),
		a.FirstConstant()+len(a.Constants) > maxSize, len(a.Code) > maxSize:
		return errors.New("it has too many registers or instructions")
	}
	var lines Line
	for _, f := range a.Files {
		if !strings.HasSuffix(f.Text, "\n") {
			return errors.New("a source file does not end with a line end")
		}
		lines += Line(strings.Count(f.Text, "\n"))
	}
	seen := map[string]bool{}
	for _, v := range a.Variables {
		if seen[v.Key] || v.Line < 0 || v.Line > lines {
			return fmt.Errorf("the variable %.40q is repeated or on no line", v.Key)
		}
		seen[v.Key] = true
	}
	keyLists := map[int32]bool{}
	for pc, in := range a.Code {
		if in.Line < 0 || in.Line > lines || !a.isTarget(in.Catch) || !a.validOperands(in, keyLists) {
			return fmt.Errorf("instruction %d (%v) is out of range", pc, in.Op)
		}
	}
	for i, p := range a.Probes {
		if p.Line < 1 || p.Line > lines || !a.validProbe(p) {
			return fmt.Errorf("probe %d is out of range", i)
		}
	}
	return a.checkParts()
}

// checkParts verifies the types, tables, zones and data.
func (a *Artifact) checkParts() error {
	for _, v := range a.Variables {
		if v.Type == nil {
			continue
		}
		if err := v.Type.Validate(); err != nil {
			return fmt.Errorf("the type of %.40q: %w", v.Key, err)
		}
		if !v.Declared || v.Local {
			return fmt.Errorf("%.40q has a type, and is not an input", v.Key)
		}
	}
	if err := a.checkTables(); err != nil {
		return err
	}
	for _, z := range a.Zones {
		if err := z.Validate(); err != nil {
			return err
		}
	}
	return a.checkData()
}

func (a *Artifact) checkTables() error {
	keyCounts := map[string]int{}
	for _, t := range a.Tables {
		if t == nil || keyCounts[t.Name] != 0 {
			return errors.New("a table is null, or has another's name")
		}
		if err := t.Validate(); err != nil {
			return fmt.Errorf("the table %.40q: %w", t.Name, err)
		}
		keyCounts[t.Name] = len(t.By)
	}
	for pc, in := range a.Code {
		if in.Op != LookUp {
			continue
		}
		if keys, declared := keyCounts[a.Constant(in.Operands[1]).Text()]; !declared || keys != len(in.Operands)-3 {
			return fmt.Errorf("instruction %d does not fit any table", pc)
		}
	}
	return nil
}

func (a *Artifact) validProbe(p Probe) bool {
	return slices.Contains([]ProbeKind{ProbeStatement, ProbeCondition, ProbeAssignment, ProbeLoop}, p.Kind) &&
		a.isTarget(p.Start) && a.isTarget(p.End) && a.isTarget(p.Else) &&
		0 <= p.Variable && int(p.Variable) < len(a.Variables)
}

func (a *Artifact) isTarget(pc int32) bool { return 0 <= pc && int(pc) < len(a.Code) }

// validOperands checks one instruction. keyLists remembers the constants already found to be lists of keys.
func (a *Artifact) validOperands(in Instruction, keyLists map[int32]bool) bool {
	letters, variadic := strings.CutSuffix(in.Op.Operands(), string(Rest))
	if len(in.Operands) < len(letters) || !variadic && len(in.Operands) > len(letters) {
		return false
	}
	for i, operand := range in.Operands {
		letter := byte(Read)
		if i < len(letters) {
			letter = letters[i]
		}
		constant := int(operand) >= a.FirstConstant()
		ok := operand >= 0 && int(operand) < a.FirstConstant()+len(a.Constants)
		switch letter {
		case Target:
			ok = a.isTarget(operand)
		case Written:
			ok = ok && !constant
		case TextOnly:
			ok = ok && constant && a.Constant(operand).Kind() == value.KindText
		case KeysOnly:
			ok = ok && constant && (keyLists[operand] || isKeyList(a.Constant(operand)))
			keyLists[operand] = ok
		}
		if !ok || in.Op == Pause && i >= len(letters) && int(operand) >= len(a.Variables) {
			return false
		}
	}
	switch in.Op {
	case MakeRecord:
		return a.Constant(in.Operands[1]).Len() == len(in.Operands)-2
	case Part:
		return slices.Contains(Parts, a.Constant(in.Operands[2]).Text())
	}
	return true
}

func isKeyList(v value.Value) bool {
	keys := v.Items()
	for i, key := range keys {
		if key.Kind() != value.KindText || i > 0 && keys[i-1].Text() >= key.Text() {
			return false
		}
	}
	return v.Kind() == value.KindList
}
