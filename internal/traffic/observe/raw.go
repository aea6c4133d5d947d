package observe

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// rawValues has the values of a live write as they were sent. A secret that is binary or JSON is known by those bytes,
// and not by what they decode to.
type rawValues struct {
	byPath   map[string]string
	byColumn map[string][]string
}

func rawValuesOf(s proto.Statement) rawValues {
	raw := rawValues{map[string]string{}, map[string][]string{}}
	s.WalkRequest(proto.Visitor{
		Visit: func(_ proto.Site, text string) string { return text },
		Cell: func(at value.Path, sent string) {
			raw.byPath[at.String()] = sent
			column := at[len(at)-1].Key
			raw.byColumn[column] = append(raw.byColumn[column], sent)
		},
	})
	return raw
}

// rawAt implements the Raw of a compare.Message. A column's value is found only if it is certain which one it is.
func (c *change) rawAt(at value.Path) (raw string, ok bool) {
	const columnDepth = 2 // in values.token
	if len(at) != columnDepth || at[0].Key != "values" && at[0].Key != "where" {
		raw, ok = c.raw.byPath[at.String()]
		return raw, ok && len(c.changes) == 1 && at[0].Key != "params"
	}
	sent := c.raw.byColumn[at[1].Key]
	switch {
	case len(sent) == len(c.changes) && c.verb == "INSERT":
		return sent[c.index], true
	case len(sent) > 0 && !slices.ContainsFunc(sent, func(other string) bool { return other != sent[0] }):
		return sent[0], true
	}
	return "", false
}
