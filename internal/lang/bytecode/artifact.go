// Package bytecode defines a compiled rule: the ops, the instruction sets, and the [Artifact] with its stored form.
// Start at [Decode], which checks everything that the VM relies on, and at sets.go, which lists what each set has.
package bytecode

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Artifact is a compiled rule. Its registers are its variables, then its
// temporaries, then its constants.
type Artifact struct {
	// InstructionSet is the set under which the artifact runs, in this build and in every later one.
	InstructionSet int

	Header      Header
	Files       []File
	Variables   []Variable
	Temporaries int
	Constants   []value.Value
	Code        []Instruction
	Probes      []Probe
	Tables      []*table.Table
	Zones       []*calendar.Zone
	Data        []DataFile    // in the order of their keys
	Written     []PathPattern // where a rule with [Scopes] may write; what it reads there is live
}

// LastError is the variable that a caught error is put in. It is always register 0.
const LastError = "last_error"

// Header is what the sections at the top of a rule say.
type Header struct {
	ID      string `json:"id,omitzero"` // empty unless the rule is governed
	Version string `json:"version,omitzero"`
	Author  string `json:"author,omitzero"`
	From    string `json:"effective_from,omitzero"`
	Until   string `json:"effective_until,omitzero"`

	Permissions []Permission `json:"permissions,omitempty"`
	WriteBounds []string     `json:"write_bounds,omitempty"` // every write must be inside one of these
	Boundaries  []string     `json:"boundaries,omitempty"`   // notes
	Callers     []string     `json:"callers,omitempty"`      // notes
}

// Restricted reports whether an effect needs a permission.
func (h *Header) Restricted() bool { return h.ID != "" || len(h.Permissions) > 0 }

// Permission is one entry under "Permissions:". An empty Scope allows all of its kind.
type Permission struct {
	Kind  PermissionKind `json:"kind"`
	Scope string         `json:"scope,omitzero"`
	// Changing marks a MayRead whose files are read at each run, and so are not part of a governed rule's version.
	Changing bool `json:"changing,omitzero"`
}

// PermissionKind is a class of effects.
type PermissionKind string

// The kinds of permission.
const (
	MayRead    PermissionKind = "read"
	MayWrite   PermissionKind = "write"
	MayHTTP    PermissionKind = "http"
	MayModel   PermissionKind = "model"
	MayService PermissionKind = "service"
	MayClock   PermissionKind = "clock"
	MayRandom  PermissionKind = "random"
)

// File is source text with LF line ends, the last line included.
type File struct {
	Name string `json:"name,omitzero"` // as its Import wrote it; empty for the main file
	Text string `json:"text"`
}

// Line is a line number. The lines of all the files are numbered consecutively from 1, and 0 means no line.
type Line int32

// Variable is a name and what the program does with it.
type Variable struct {
	Key      string `json:"key"`
	Line     Line   `json:"line,omitzero"`     // of its first binding, or else its first use
	Bound    bool   `json:"bound,omitzero"`    // the program gives it a value
	Declared bool   `json:"declared,omitzero"` // the input may give it a value
	Answer   bool   `json:"answer,omitzero"`   // a checkpoint asks for it
	Local    bool   `json:"local,omitzero"`    // it belongs to a function, and its key is FUNCTION.NAME

	// Type is that of a declared input, or nil if it may be anything.
	Type *types.Type `json:"type,omitzero"`
}

// Name returns the key by which the source knows v.
func (v Variable) Name() string {
	if _, name, ok := strings.Cut(v.Key, "."); ok && v.Local {
		return name
	}
	return v.Key
}

// IsInput reports whether the input may give v its value.
func (v Variable) IsInput() bool { return v.Declared || !v.Bound }

// InputType returns a record of the inputs that have a type, in the order declared.
func (a *Artifact) InputType() *types.Type {
	t := &types.Type{Kind: types.Record}
	for _, v := range a.Variables {
		if v.Type != nil {
			t.Fields = append(t.Fields, types.Field{Key: v.Key, Type: v.Type})
		}
	}
	return t
}

// Instruction is one step.
type Instruction struct {
	Op       Op
	Operands []int32
	Line     Line
	Catch    int32 // the instruction that handles an error, or 0 if an error ends the run
}

// Probe ties a range of instructions to a source line, so that a run can be explained. It does not change the run.
type Probe struct {
	Kind     ProbeKind `json:"kind"`
	Line     Line      `json:"line"`
	Start    int32     `json:"start"`
	End      int32     `json:"end,omitzero"`
	Else     int32     `json:"else,omitzero"`
	Variable int32     `json:"variable,omitzero"`
}

// ProbeKind says what a probe sees once the run has reached its Start.
type ProbeKind string

// The kinds of probe.
const (
	ProbeStatement  ProbeKind = "statement"  // a statement begins
	ProbeCondition  ProbeKind = "condition"  // true on reaching End, false on reaching Else
	ProbeAssignment ProbeKind = "assignment" // Variable has its value on reaching End
	ProbeLoop       ProbeKind = "loop"       // a condition and, when true, an assignment
)

// FirstConstant returns the register of the first constant.
func (a *Artifact) FirstConstant() int { return len(a.Variables) + a.Temporaries }

// Constant returns what a constant's register holds.
func (a *Artifact) Constant(register int32) value.Value {
	return a.Constants[int(register)-a.FirstConstant()]
}
