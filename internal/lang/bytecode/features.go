package bytecode

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
)

// features is [instructionSets], arranged for looking things up.
var features = indexFeatures(instructionSets)

type featureIndex struct {
	newest   int
	ops      [NumOps]opInfo
	opByName map[string]Op
	firstSet map[feature]int
}

type opInfo struct {
	name, operands string
	set            int
	isEffect       bool
	permission     PermissionKind
}

// A feature is something that an artifact can use, and that an instruction set introduces.
type feature struct{ kind, name string }

// The kinds of feature, as messages name them.
const (
	opFeature         = "op"
	headerFeature     = "header member"
	memberFeature     = "member"
	permissionFeature = "permission"
)

func indexFeatures(sets []instructionSet) *featureIndex {
	index := &featureIndex{newest: len(sets) - 1, opByName: map[string]Op{}, firstSet: map[feature]int{}}
	for number, set := range sets {
		for _, row := range set.ops {
			index.addOp(row.op, opInfo{name: row.name, operands: row.operands, set: number})
		}
		for _, row := range set.effects {
			info := opInfo{name: row.name, operands: row.operands, set: number, isEffect: true, permission: row.permission}
			index.addOp(row.op, info)
		}
		for _, name := range set.header {
			index.firstSet[feature{headerFeature, name}] = number
		}
		for _, name := range set.members {
			index.firstSet[feature{memberFeature, name}] = number
		}
		for _, kind := range set.permissions {
			index.firstSet[feature{permissionFeature, string(kind)}] = number
		}
	}
	return index
}

func (x *featureIndex) addOp(op Op, info opInfo) {
	x.ops[op] = info
	x.opByName[info.name] = op
	x.firstSet[feature{opFeature, info.name}] = info.set
}

// LowestInstructionSet returns the lowest set that has everything that a uses. The compiler declares that set or
// [StrictSet], so that a rule's hash does not change when a set is added, and older builds can run what they understand.
func (a *Artifact) LowestInstructionSet() int {
	lowest := 1
	for used := range a.usedFeatures() {
		lowest = max(lowest, features.firstSet[used])
	}
	return lowest
}

// checkInstructionSet verifies that a declares a set that this build runs, and uses nothing outside that set.
func (a *Artifact) checkInstructionSet() error {
	if a.InstructionSet < 1 || a.InstructionSet > features.newest {
		return fmt.Errorf("there is no instruction set %d", a.InstructionSet)
	}
	for used := range a.usedFeatures() {
		first, known := features.firstSet[used]
		if !known || first > a.InstructionSet {
			return fmt.Errorf("it declares instruction set %d, which has no %s %.40q", a.InstructionSet, used.kind, used.name)
		}
	}
	return nil
}

// usedFeatures yields the header members, permissions and ops that a uses.
func (a *Artifact) usedFeatures() iter.Seq[feature] {
	return func(yield func(feature) bool) {
		// Reflection finds every member, so that a new one cannot be used until a set lists it.
		for field, member := range reflect.ValueOf(a.Header).Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !member.IsZero() && !yield(feature{headerFeature, name}) {
				return
			}
		}
		for _, p := range a.Header.Permissions {
			if !yield(feature{permissionFeature, string(p.Kind)}) {
				return
			}
		}
		for _, name := range a.optionalMembers() {
			if !yield(feature{memberFeature, name}) {
				return
			}
		}
		var seen [NumOps]bool
		for _, in := range a.Code {
			if !seen[in.Op] && !yield(feature{opFeature, in.Op.String()}) {
				return
			}
			seen[in.Op] = true
		}
	}
}

// optionalMembers returns the stored names of the members that a has and that not every instruction set does.
func (a *Artifact) optionalMembers() (names []string) {
	note := func(name string, used bool) {
		if used {
			names = append(names, name)
		}
	}
	note("type", slices.ContainsFunc(a.Variables, func(v Variable) bool { return v.Type != nil }))
	note("local", slices.ContainsFunc(a.Variables, func(v Variable) bool { return v.Local }))
	note("tables", a.Tables != nil)
	note("zones", a.Zones != nil)
	note("data", a.Data != nil)
	note("written", a.Written != nil)
	note("changing", slices.ContainsFunc(a.Header.Permissions, func(p Permission) bool { return p.Changing }))
	return names
}
