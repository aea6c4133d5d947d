package compare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// The order of a content security policy's directives means nothing, and a service that keeps them in a map writes
// another order in each response.

// holdsPolicy reports whether the member of a record that is being compared is a content security policy.
func (m *Matcher) holdsPolicy(record value.Value, key string) bool {
	const name = "content-security-policy"
	if key == "@content" && m.inMarkup() {
		equivalent := record.Field("@http-equiv")
		return equivalent.Kind() == value.KindText && strings.EqualFold(equivalent.Text(), name)
	}
	return (key == name || key == name+"-report-only") && isHeader(m.site.Path)
}

// inRecordedOrder returns a live policy with its directives in the recorded order. It returns the policy as it is if
// the two do not have the same directives.
func (m *Matcher) inRecordedOrder(recorded, live value.Value) value.Value {
	if recorded.Kind() != value.KindText || live.Kind() != value.KindText {
		return live
	}
	was := strings.Split(recorded.Text(), ";")
	now := strings.Split(live.Text(), ";")
	// A comma begins another policy.
	const mostDirectives = 64
	if len(was) != len(now) || len(was) > mostDirectives || strings.Contains(recorded.Text()+live.Text(), ",") {
		return live
	}
	for i, directive := range was {
		// Of two with one name the first counts, so they keep their order.
		j := slices.IndexFunc(now, func(d string) bool { return directiveName(d) == directiveName(directive) })
		if j < 0 {
			return live
		}
		indent := strings.TrimSuffix(directive, strings.TrimLeft(directive, " "))
		was[i] = indent + strings.TrimLeft(now[j], " ")
		now = slices.Delete(now, j, j+1)
	}
	ordered := strings.Join(was, ";")
	if ordered != live.Text() {
		m.loosened++
	}
	return value.Text(ordered)
}

func directiveName(directive string) string {
	for name := range strings.FieldsSeq(directive) {
		return strings.ToLower(name)
	}
	return ""
}
