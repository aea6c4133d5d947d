package fresh

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/timestamp"
)

// A fit says how well a binding suits a site at which its recorded value stands.
type fit uint8

const (
	noFit    fit = iota
	possible     // the value may be that thing's id, or may equal it by chance
	certain
)

func (d *Draft) fit(b *binding, at *proto.Site, carried bool) fit {
	switch {
	case b.strength == strong && len(b.recorded) >= distinctiveLength:
		return certain
	case HoldsAmount(at):
		return noFit
	case carried && !at.Part, b.strength == strong && (!at.Part || at.Segment):
		return certain
	case b.strength > weak && (HoldsID(at) || at.Key):
		return certain
	case b.strength > weak:
		return possible
	case at.Key || b.kind != KindAt(at):
		return noFit
	case !HoldsID(at), at.Segment && !b.inURL && d.isNumberToo(b):
		return possible
	}
	return certain
}

// isNumberToo reports whether a binding's recorded id is also the public number of a thing of its kind.
func (d *Draft) isNumberToo(b *binding) bool {
	fingerprint := d.table.numberFingerprint(b.kind, b.recorded)
	return slices.Contains(d.stable, fingerprint) || d.table.isStable(fingerprint)
}

// best returns the binding that suits a text at a site best. It prefers one of the site's own kind.
func (d *Draft) best(on side, at *proto.Site, text string, carried bool) (best *binding, how fit) {
	own, committed := d.lists(on, text)
	for _, b := range [...]*binding{own, committed} {
		for ; b != nil; b = b.next(on) {
			if on == liveSide && b.escaped {
				continue
			}
			f := d.fit(b, at, carried)
			if f > how || f == how && f != noFit && b.kind == KindAt(at) {
				best = b
				how = f
			}
		}
	}
	return best, how
}

// Accepts reports whether live may stand at a site for recorded, because the two are bound. With anyKind, the site
// need not be one for their kind of thing.
func (d *Draft) Accepts(at *proto.Site, recorded, live string, anyKind bool) bool {
	own, committed := d.lists(recordedSide, recorded)
	for list, b := range [...]*binding{own, committed} {
		for ; b != nil; b = b.sameRecorded {
			if b.live != live || d.fit(b, at, false) == noFit && (!anyKind || HoldsAmount(at)) {
				continue
			}
			if isOwn := list == 0; isOwn && at.Segment {
				b.inURL = true
			}
			return true
		}
	}
	return false
}

// An Occurrence is a recorded value within a text, and the live value that belongs in its place.
type Occurrence struct {
	Start, End int
	Live       string
	// Escaped is set if the live value has symbols and the recorded one has none, so that the recording does not show
	// whether the text escapes them. It is the live value as a URL spells it.
	Escaped string
}

// Next returns the first bound value in a recorded text, from an offset on, whose live value must stand in its place.
// at is the site of the whole text, and carried is true if a carry setting names it.
func (d *Draft) Next(at *proto.Site, text string, from int, carried bool) (Occurrence, bool) {
	return d.next(at, text, from, carried, false)
}

// next is Next. With joined, it also finds a short value that is joined to the name of its kind, as in order-7.
func (d *Draft) next(at *proto.Site, text string, from int, carried, joined bool) (Occurrence, bool) {
	filter := &d.table.filter
	lengths := filter.allLengths()
	if len(lengths) == 0 {
		return Occurrence{}, false
	}
	shortest := lengths[len(lengths)-1]
	for start := from; start+shortest <= len(text); start++ {
		if !startsWord(text, start) {
			continue
		}
		for _, length := range lengths {
			end := start + length
			if end > len(text) || !endsWord(text, end) || !filter.mayHave(text[start:end]) ||
				inDecimal(text, start, end) {
				continue
			}
			site := Within(at, text, start, end)
			b, how := d.best(recordedSide, &site, text[start:end], carried)
			isJoined := joined && start > 0 && (text[start-1] == '-' || text[start-1] == '_')
			if how == certain || how == possible && isJoined {
				o := Occurrence{Start: start, End: end, Live: b.live}
				if site.Part && HasSymbols(b.live) && !HasSymbols(b.recorded) {
					o.Escaped = tokenEscaper.Replace(b.live)
				}
				return o, true
			}
		}
	}
	return Occurrence{}, false
}

// Substitute returns a recorded text with live values and timestamps in place of the recorded ones.
func (d *Draft) Substitute(at *proto.Site, text string, carried bool) string {
	var out strings.Builder
	copied := 0
	for {
		o, ok := d.next(at, text, copied, carried, true)
		if !ok {
			break
		}
		out.WriteString(d.substituteTimes(text[copied:o.Start]))
		if o.Escaped != "" && inURL(text, o.Start) {
			out.WriteString(o.Escaped)
		} else {
			out.WriteString(o.Live)
		}
		copied = o.End
	}
	if copied == 0 {
		return cmp.Or(d.timeOfDay(at, text), d.substituteTimes(text))
	}
	return out.String() + d.substituteTimes(text[copied:])
}

// inURL reports whether a segment of a path, or the value of a query's parameter, starts at an offset.
func inURL(text string, start int) bool {
	before, isValue := strings.CutSuffix(text[:start], "=")
	if !isValue {
		return strings.HasSuffix(before, "/")
	}
	before = strings.TrimSuffix(before, lastWord(before))
	return strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&")
}

// timeOfDay returns the live time of day for a field's recorded one, or "".
func (d *Draft) timeOfDay(at *proto.Site, text string) string {
	if !d.table.hasTimes.Load() {
		return ""
	}
	s, ok := timestamp.At(text, 0)
	if !ok || !s.TimeOnly {
		return ""
	}
	return d.Time(timeOfDayKey(NameAt(at), text))
}

func (d *Draft) substituteTimes(text string) string {
	if !d.table.hasTimes.Load() {
		return text
	}
	var out strings.Builder
	copied := 0
	for s, ok := timestamp.Next(text, 0); ok; s, ok = timestamp.Next(text, s.End) {
		if live := d.Time(text[s.Start:s.End]); live != "" {
			out.WriteString(text[copied:s.Start])
			out.WriteString(live)
			copied = s.End
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// Recorded returns the recorded value for a whole live one, or else text.
func (d *Draft) Recorded(at *proto.Site, text string, carried bool) string {
	if b, how := d.best(liveSide, at, text, carried); how == certain {
		return b.recorded
	}
	return text
}
