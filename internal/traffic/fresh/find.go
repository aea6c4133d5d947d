package fresh

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// An occurrence is a value in a message, with the facts about its site that are needed after the walk.
type occurrence struct {
	text, kind string
	path       value.Path
	number     bool
	carried    bool // a carry setting names it
}

// occurrences holds values by place. A place is a string that is the same for the same position in another message.
type occurrences map[string]occurrence

// collect returns a function that adds to found each possible id that keep accepts.
func (found occurrences) collect(scope compare.Scope, keep func(*proto.Site, string, bool) bool) visitFunc {
	urlParts := map[string]int{} // how many have been visited in the string at each path
	var at proto.Site            // declared here so that it is not allocated for each value
	return func(site proto.Site, text string) string {
		if site.Key {
			return text
		}
		at = site
		var place string
		if at.InURL() {
			path := at.Path.String()
			urlParts[path]++
			place = path + "#" + strconv.Itoa(urlParts[path])
		}
		carried := scope.Matches(compare.Carry, at.Path)
		if keep(&at, text, carried) && strengthOf(text) != notID {
			found[cmp.Or(place, at.Path.String())] = occurrence{
				text:    text,
				kind:    kindAt(&at),
				path:    slices.Clone(at.Path),
				number:  at.Number,
				carried: carried,
			}
		}
		return text
	}
}

// announced returns the ids that the response to a write gives.
func (t *Table) announced(x proto.Replayable, scope compare.Scope) occurrences {
	found := occurrences{}
	v := t.visitor(found.collect(scope, announcesID))
	if !scope.Has(compare.Carry) {
		v.Only = idLike
	}
	x.WalkResponse(v)
	return found
}

// Announced returns the ids that the response to a write gives.
func (t *Table) Announced(x proto.Replayable, scope compare.Scope) map[string]bool {
	ids := map[string]bool{}
	for _, o := range t.announced(x, scope) {
		ids[o.text] = true
	}
	return ids
}

// DistinctiveValues returns the values of a response that are too long to equal an id by chance.
func (t *Table) DistinctiveValues(x proto.Replayable) map[string]bool {
	values := map[string]bool{}
	x.WalkResponse(t.visitor(func(at proto.Site, text string) string {
		if !at.Key && strengthOf(text) > weak {
			values[text] = true
		}
		return text
	}))
	return values
}

// RequestValues calls found with each value of a request.
func (t *Table) RequestValues(x proto.Replayable, found func(text string)) {
	x.WalkRequest(t.visitor(func(_ proto.Site, text string) string {
		found(text)
		return text
	}))
}

// Mask returns x with the same text in place of each of the given ids in its request, and whether it has any.
func (t *Table) Mask(x proto.Replayable, ids map[string]bool) (_ proto.Replayable, found bool) {
	masked := x.WalkRequest(t.visitor(func(at proto.Site, text string) string {
		if ids[text] && (holdsID(&at) || strengthOf(text) == strong) {
			found = true
			return "0"
		}
		return text
	}))
	return masked, found
}
