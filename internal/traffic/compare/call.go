package compare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A call is compared as a record that has its method, its origin and the members of its proto.Identity.

// typeSuffix ends the name of a member that says how another member was encoded, as body_type does for body.
const typeSuffix = "_type"

// Call compares a live call with a recorded one.
func (m *Matcher) Call(msg Message, recorded, live value.Value) {
	msg.Call = true
	for _, name := range slices.Concat(recorded.Field(headerRoot).Keys(), live.Field(headerRoot).Keys()) {
		msg.Scope.Matches(MatchHeader, value.Path{{Key: headerRoot}, {Key: name}}) // only to note the hit
	}
	m.Run(msg, func() {
		for i, name := range recorded.Keys() {
			if !strings.HasSuffix(name, typeSuffix) {
				m.callMember(name, recorded.At(i), live.Field(name), recorded, live)
			}
		}
		for j, name := range live.Keys() {
			if !strings.HasSuffix(name, typeSuffix) && recorded.Shape().Index(name) < 0 {
				m.callMember(name, value.Value{}, live.At(j), recorded, live)
			}
		}
	})
}

func (m *Matcher) callMember(name string, was, now, recorded, live value.Value) {
	root := value.Path{{Key: name}}
	wasType, nowType := recorded.Field(name+typeSuffix), live.Field(name+typeSuffix)
	before := len(m.differences)
	switch name {
	case "method", "origin":
		if !value.Equal(was, now) {
			m.NoteValues(root, changeDiffers, was, now)
		}
	case pathRoot:
		m.segments(was.Items(), now.Items())
	case headerRoot:
		m.Compare(root, proto.Metadata, "", was, now)
	default:
		m.Compare(root, proto.Content, wasType.Text(), was, now)
	}
	if len(m.differences) == before && !m.hidDocument && !value.Equal(wasType, nowType) {
		m.NoteValues(value.Path{{Key: name + typeSuffix}}, changeDiffers, wasType, nowType)
	}
}

// segments compares the path of a call. Each segment has its own meaning, and the one before says what it identifies.
func (m *Matcher) segments(recorded, live []value.Value) {
	root := value.Path{{Key: pathRoot}}
	// A secret may have had slashes in it.
	if whole := joinSegments(recorded); len(recorded) < len(live) && redact.HasPlaceholder(whole.Text()) {
		m.Compare(root, proto.Content, "", whole, joinSegments(live))
		return
	}
	if len(recorded) != len(live) || m.msg.Scope.Matches(Ignore, root) {
		m.Compare(root, proto.Content, "", value.List(recorded), value.List(live))
		return
	}
	m.Compare(root, proto.Content, "", value.Value{}, value.Value{})
	m.site.Segment = true
	m.site.Subject = ""
	for i := range recorded {
		m.site.LastSegment = i == len(recorded)-1
		m.item(recorded, i, live[i], len(m.msg.Scope) > 0)
		m.site.Subject = recorded[i].Text()
	}
}

func joinSegments(segments []value.Value) value.Value {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + segment.Text())
	}
	return value.Text(path.String())
}

// distanceWeights make a call to another server or path count as further away than any call with other values.
var distanceWeights = map[string]int{"origin": 100_000, "method": 1000, pathRoot: 1000}

// Distance measures how much the last two calls that were compared differ. It is 0 if they match.
func (m *Matcher) Distance() int {
	distance := 0
	for _, d := range m.differences[:min(len(m.differences), maxNoted)] {
		distance += max(1, distanceWeights[d.path[0].Key])
	}
	return distance
}

// Learned returns how many changes the last comparison took for findings.
func (m *Matcher) Learned() int { return len(m.excuses) + len(m.firsts) }
