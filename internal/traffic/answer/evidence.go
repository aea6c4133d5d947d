package answer

import (
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A statement's values often come from its request, and the values of its answer often go into the response. This file
// finds such traces. They only choose among statements that match exactly.

// A namedValue is a value with the name under which it stood, in lower case and without punctuation.
type namedValue struct{ name, text string }

// maxClues bounds the values that are taken from one message.
const maxClues = 4096

func namedValues(limits recording.Limits, walks ...func(proto.Visitor) proto.Replayable) map[namedValue]bool {
	values := map[namedValue]bool{}
	for _, walk := range walks {
		end := len(values) + maxClues
		walk(proto.Visitor{Limits: limits, Visit: func(at proto.Site, text string) string {
			if !at.Key && text != "" && len(values) < end {
				values[namedValue{name: plainName(&at), text: text}] = true
			}
			return text
		}})
	}
	return values
}

func plainName(at *proto.Site) string {
	if at.Segment {
		return "id"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, fresh.NameAt(at))
}

// clues are the values of an inbound request and its response.
type clues struct {
	named map[namedValue]bool
	text  string // all of them, with a NUL after each
}

func cluesOf(limits recording.Limits, request proto.Replayable) *clues {
	c := &clues{named: namedValues(limits, request.WalkRequest, request.WalkResponse)}
	var all strings.Builder
	for v := range c.named {
		all.WriteString(v.text)
		all.WriteByte(0)
	}
	c.text = all.String()
	return c
}

// shows reports whether the clues have a value in a way that is unlikely to be chance.
func (c *clues) shows(v namedValue) bool {
	const long = 8
	return c.named[v] || (len(v.text) >= long || fresh.Distinctive(v.text)) && c.hints(v)
}

// hints reports whether the clues have a value as a whole word, which for a short one may be chance.
func (c *clues) hints(v namedValue) bool {
	for rest := c.text; ; {
		i := strings.Index(rest, v.text)
		if i < 0 {
			return false
		}
		end := i + len(v.text)
		if (i == 0 || !fresh.IsAlphanumeric(rest[i-1])) && (end == len(rest) || !fresh.IsAlphanumeric(rest[end])) {
			return true
		}
		rest = rest[end:]
	}
}

// maxWeighed bounds the values of one statement that are looked for.
const maxWeighed = 128

// addEvidence adds to each candidate's score what a request shows of the values in which the candidates differ.
//
// A column counts only if the request shows some value of it. Then a candidate gains for each of its own values that is
// shown, and loses for each that is not, as the row that was added after a list was read is not.
func (b *statementBook) addEvidence(r *Request, matches []candidate, scores []int) {
	clues := r.shared.clues()
	values := make([]map[namedValue]bool, len(matches))
	holders := map[namedValue]int{}
	for i, m := range matches {
		values[i] = namedValues(b.index.limits, m.call.WalkRequest, m.call.WalkResponse)
		for v := range values[i] {
			holders[v]++
		}
	}
	shownColumns := shownColumns(clues, holders, len(matches))
	shown := make([]int, len(matches))
	hinted := make([]int, len(matches))
	followers := make([]int, len(matches))
	for i := range matches {
		for _, v := range distinguishing(values[i], holders, len(matches)) {
			switch {
			case clues.shows(v):
				shown[i]++
			case shownColumns[v.name]:
				shown[i]--
			case clues.hints(v):
				hinted[i]++
			}
		}
		followers[i] = b.followersShown(r, matches[i].at, clues)
	}
	b.creditMisses(r, matches, shown, func(v namedValue) bool { return holders[v] < len(matches) && clues.shows(v) })
	addToBest(scores, shown, weightEvidence)
	addToBest(scores, followers, weightLink)
	addToBest(scores, hinted, weightHint)
}

// distinguishing returns the first of a candidate's values that not all of the candidates have.
func distinguishing(values map[namedValue]bool, holders map[namedValue]int, candidates int) (list []namedValue) {
	for v := range values {
		if holders[v] < candidates {
			list = append(list, v)
		}
	}
	slices.SortFunc(list, compareNamed)
	return list[:min(len(list), maxWeighed)]
}

func compareNamed(a, b namedValue) int {
	if a.text != b.text {
		return strings.Compare(a.text, b.text)
	}
	return strings.Compare(a.name, b.name)
}

// shownColumns returns the names of which the clues show some value.
func shownColumns(clues *clues, holders map[namedValue]int, candidates int) map[string]bool {
	byName := map[string][]namedValue{}
	for v := range holders {
		byName[v.name] = append(byName[v.name], v)
	}
	shown := map[string]bool{}
	for name, values := range byName {
		slices.SortFunc(values, compareNamed)
		slices.SortStableFunc(values, func(a, b namedValue) int { return holders[a]/candidates - holders[b]/candidates })
		shown[name] = slices.ContainsFunc(values[:min(len(values), maxRead)], clues.shows)
	}
	return shown
}

// addToBest adds weight to the scores of the candidates that have the most points.
func addToBest(scores, points []int, weight int) {
	most := slices.Max(points)
	for i := range scores {
		if points[i] == most {
			scores[i] += weight
		}
	}
}

// followersShown counts the values that a request shows of the next few statements which certainly had the same maker as
// one: those of its transaction, or of its connection in a service that keeps one.
func (b *statementBook) followersShown(r *Request, at int, clues *clues) (shown int) {
	const followers = 3
	first := &b.index.calls[at]
	for range followers {
		at = b.index.after(at, r.calls.end)
		if at < 0 {
			break
		}
		inSameTransaction := first.transaction != 0 && b.index.calls[at].transaction == first.transaction
		if !inSameTransaction && !b.affinity.reliable() {
			break
		}
		if recorded := b.read(at); recorded != nil {
			shown += clues.count(b.index.limits, recorded)
		}
	}
	return shown
}

// count returns how many of a statement's own values the clues show.
func (c *clues) count(limits recording.Limits, recorded *storedCall) (shown int) {
	for _, v := range distinguishing(namedValues(limits, recorded.WalkRequest), nil, 1) {
		if c.shows(v) {
			shown++
		}
	}
	return shown
}

func sameLabel(a, b secret.Info) bool { return a.Label == b.Label }
