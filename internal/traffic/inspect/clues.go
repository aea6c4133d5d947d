package inspect

import (
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// A clue is the hash of a value that a request and a call are unlikely to share by chance: a credential's label, a
// long value with a digit in it, an email address, or a number with the kind of thing that it identifies.
type clue uint32

const (
	maxRequestClues = 24
	maxCallClues    = 4
	maxClueBody     = 64 << 10 // a larger body is not searched
)

// A clueStore keeps the clues of all operations in one slice.
type clueStore struct{ all []clue }

// A clueRange is where one operation's clues are in the store.
type clueRange struct{ first, end uint32 }

func (s *clueStore) of(r clueRange) []clue { return s.all[r.first:r.end] }

// add stores the first few clues in an operation's request.
func (s *clueStore) add(op *recording.Operation, limit int) clueRange {
	first := len(s.all)
	note := func(text string) {
		if found := clue(hashOf(text)); len(s.all)-first < limit && !slices.Contains(s.all[first:], found) {
			s.all = append(s.all, found)
		}
	}
	if exchange, ok := op.Exchange.(proto.Replayable); ok && exchange.HasRequest() {
		exchange.WalkRequest(proto.Visitor{
			Limits: recording.Limits{MaxBody: maxClueBody},
			Visit: func(at proto.Site, text string) string {
				if !at.Key && len(s.all)-first < limit {
					findClues(at, text, note)
				}
				return text
			},
		})
	}
	return clueRange{uint32(first), uint32(len(s.all))}
}

func hashOf(text string) uint32 { return crc32.ChecksumIEEE(value.AsBytes(text)) }

func findClues(at proto.Site, text string, note func(string)) {
	if redact.HasPlaceholder(text) {
		for {
			_, end, label, ok := redact.FindPlaceholder(text)
			if !ok {
				return
			}
			note(label)
			text = text[end:]
		}
	}
	// A key of Redis is usually words and ids joined by colons, as in cart:17:items.
	kind := kindAt(at)
	for part := range strings.SplitSeq(text, ":") {
		switch {
		case isDistinctive(part):
			note(part)
		case kind != "" && isNumber(part):
			note(stem(kind) + ":" + part)
		}
		kind = ""
		if !isNumber(part) {
			kind = part
		}
	}
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func isDistinctive(text string) bool {
	const shortest, longest = 6, 200
	return len(text) >= shortest && len(text) <= longest &&
		strings.ContainsAny(text, "123456789@") && !strings.Contains(text, " ")
}

// kindAt returns the name of what a number at a site identifies, or "" if it is not an id.
func kindAt(at proto.Site) string {
	if at.Segment {
		return at.Subject
	}
	if len(at.Path) == 0 {
		return ""
	}
	name := at.Path[len(at.Path)-1].Key
	if strings.EqualFold(name, "id") {
		return at.Subject
	}
	for _, suffix := range []string{"_id", "Id", "ID"} {
		if kind, ok := strings.CutSuffix(name, suffix); ok {
			return kind
		}
	}
	return ""
}

// stem makes one word of "orders", "shop_order" and "Order".
func stem(name string) string {
	separates := func(r rune) bool { return r < unicode.MaxASCII && !unicode.IsLetter(r) }
	last := name[strings.LastIndexFunc(name, separates)+1:]
	return strings.TrimSuffix(strings.ToLower(last), "s")
}

// shapeOf returns a hash that is the same for calls which differ only in their values.
func shapeOf(op *recording.Operation) uint32 {
	exchange, ok := op.Exchange.(proto.Replayable)
	if !ok || !exchange.HasRequest() {
		return hashOf(op.Destination)
	}
	return hashOf(op.Destination + " " + exchange.Target().Method + " " + exchange.Route())
}
