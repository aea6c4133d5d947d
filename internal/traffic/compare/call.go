package compare

import (
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// A call is compared as a record that has its method, its origin and the members of its proto.Identity.

// typeSuffix ends the name of a member that says how another member was encoded, as body_type does for body.
const typeSuffix = "_type"

// ApplyToCall applies the scope to each member of a call's identity, other than those that give an encoding.
func (s Scope) ApplyToCall(identity value.Value) value.Value {
	if len(s) == 0 {
		return identity
	}
	for _, name := range identity.Field(headerRoot).Keys() {
		s.Matches(MatchHeader, value.Path{{Key: headerRoot}, {Key: name}}) // only to note the hit
	}
	fields := fieldsOf(identity)
	for i, f := range fields {
		root := value.Path{{Key: f.Key}}
		if !strings.HasSuffix(f.Key, typeSuffix) && s.Loosens(root) {
			fields[i].Value, _ = s.Apply(f.Value, root)
		}
	}
	return value.Record(fields...)
}

// distanceWeights make a call to another server or path count as further away than any call with other values.
var distanceWeights = map[string]int{"origin": 100_000, "method": 1000, pathRoot: 1000}

// Distance measures how much two calls differ. It is 0 if they are equal.
func Distance(recorded, live value.Value) int {
	distance := 0
	for _, d := range value.Diff(recorded, live) {
		distance += max(1, distanceWeights[d.Path[0].Key])
	}
	return distance
}

// Calls lists the differences between a recorded call and a live one. It proposes no setting for a method, an origin
// or a path, since a call in which those differ is another call.
func Calls(recorded, live value.Value, opts Options) Result {
	c := Comparison{Options: opts}
	for _, diff := range value.Diff(recorded, live) {
		content, isType := strings.CutSuffix(diff.Path[0].Key, typeSuffix)
		if !isType || value.Equal(recorded.Field(content), live.Field(content)) {
			c.add(nil, diff)
		}
	}
	for _, name := range recorded.Keys() {
		if name != pathRoot {
			c.ProposeFor(value.Path{{Key: name}}, recorded.Field(name), live.Field(name))
		}
	}
	return c.Result
}
