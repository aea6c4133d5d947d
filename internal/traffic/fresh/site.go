package fresh

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file says what a value's place shows.

// urlEnds are the characters that end a path segment in running text.
const urlEnds = "/?#&;,\"'<>() \t\r\n\\"

// Within returns the site of text[start:end], given the site of all of text.
func Within(whole *proto.Site, text string, start, end int) proto.Site {
	s := *whole
	if start == 0 && end == len(text) {
		return s
	}
	s.Part = true
	s.Key = false
	s.Segment = false
	before, afterSlash := strings.CutSuffix(text[:start], "/")
	if !afterSlash {
		before, afterSlash = strings.CutSuffix(before, "%2F")
	}
	if afterSlash && (end == len(text) || strings.IndexByte(urlEnds+"%.", text[end]) >= 0) {
		s.Segment = true
		s.LastSegment = end+1 >= len(text) || text[end] != '/'
		s.Subject = lastWord(before)
		return s
	}
	const maxGap = 4 // as in `": "`
	for gap := 0; gap < maxGap && before != "" && !IsAlphanumeric(before[len(before)-1]); gap++ {
		before = before[:len(before)-1]
	}
	s.Word = lastWord(before)
	return s
}

// lastWord returns the name, such as order_id, with which text ends.
func lastWord(text string) string {
	const longest = 100
	start := len(text)
	for start > max(0, len(text)-longest) && InWord(text[start-1]) && !AfterEscape(text, start) {
		start--
	}
	return text[start:]
}

// NameAt returns the name under which a value appears.
func NameAt(s *proto.Site) string {
	if s.Part {
		return s.Word
	}
	return lastKey(s.Path)
}

// HoldsID reports whether an id belongs at a site.
func HoldsID(s *proto.Site) bool { return s.Segment || !s.Key && idLike(NameAt(s)) }

// HoldsAmount reports whether a site is named like an amount, or is in a text that is.
func HoldsAmount(s *proto.Site) bool {
	return !s.Segment && !s.Key && !HoldsID(s) && (amountLike(s.Word) || amountLike(quantityKey(s.Path)))
}

// HoldsTime reports whether a site is named like a time, as created_at and created_unix are.
func HoldsTime(s *proto.Site) bool {
	_, word := cutLastWord(NameAt(s))
	return oneOf(momentWords, word)
}

// HoldsFlag reports whether a site is named like a boolean, as is_admin is.
func HoldsFlag(s *proto.Site) bool { return flagLike(NameAt(s)) }

// HoldsOthersID reports whether a site has the id of another kind of thing than the request is about, as user_id does
// in an order.
func HoldsOthersID(s *proto.Site) bool {
	before, _ := cutLastWord(NameAt(s))
	return !s.Segment && HoldsID(s) && stem(before) != "" && stem(before) != stem(s.Subject)
}

// KindAt returns the stem of the kind of thing that an id at a site identifies. That is "order" for order_id, for
// orders[0].id, for /orders/7, for "order 7", and for a plain id in a message about orders.
func KindAt(s *proto.Site) string {
	if s.Segment {
		return stem(s.Subject)
	}
	name := NameAt(s)
	if !idLike(name) {
		return stem(name)
	}
	if before, _ := cutLastWord(name); stem(before) != "" {
		return stem(before)
	}
	return ownerKind(s)
}

// SubjectKind returns the kind of thing that the request is about.
func SubjectKind(s *proto.Site) string { return stem(s.Subject) }

// ownerKind returns the kind of the record that holds a site: the nearest key above the site's own that names a kind
// of thing, or else the request's subject.
func ownerKind(s *proto.Site) string {
	if s.Part {
		return stem(s.Subject)
	}
	aboveOwn := false
	for _, step := range slices.Backward(s.Path) {
		if !isName(step) {
			continue
		}
		if aboveOwn && (!oneOf(wrappers, step.Key) || s.AboutOne && stem(step.Key) == "item") {
			return stem(step.Key)
		}
		aboveOwn = true
	}
	return stem(s.Subject)
}

// AnnouncesID reports whether the response to a write gives a new id with the value text at a site.
func AnnouncesID(s *proto.Site, text string) bool {
	switch {
	case s.Section == proto.Content:
		return !s.Part && HoldsID(s)
	case s.Section != proto.Location || !s.Part:
		return false
	case !s.Segment:
		return HoldsID(s)
	}
	isHost := s.Subject == "" // it follows the empty segment between two slashes
	isVersion := strings.EqualFold(strings.TrimRight(text, "0123456789."), "v")
	return !isHost && !isVersion && (s.LastSegment || strings.ContainsAny(text, "0123456789"))
}

// IsURL reports whether text is a URL or a path. That is never one fresh value, though a segment of it may be.
func IsURL(text string) bool {
	return strings.HasPrefix(text, "http") || strings.HasPrefix(text, "/") && !strings.ContainsAny(text, "+=")
}
