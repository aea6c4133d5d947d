package fresh

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// nameAt returns the name under which a value appears.
func nameAt(s *proto.Site) string {
	if s.Parameter != "" {
		return s.Parameter
	}
	return lastKey(s.Path)
}

// holdsID reports whether an id belongs at a site.
func holdsID(s *proto.Site) bool { return s.Segment || !s.Key && idLike(nameAt(s)) }

// kindAt returns the stem of the kind of thing that an id at a site identifies. That is "order" for order_id, for
// orders[0].id, for /orders/7, and for a plain id in a message about orders.
func kindAt(s *proto.Site) string {
	if s.Segment {
		return stem(s.Subject)
	}
	name := nameAt(s)
	if !idLike(name) {
		return stem(name)
	}
	if before, _ := cutLastWord(name); stem(before) != "" {
		return stem(before)
	}
	if s.Parameter == "" {
		if owner, ok := ownerKey(s); ok {
			return stem(owner)
		}
	}
	return stem(s.Subject)
}

// ownerKey returns the nearest key above an id's own that names a kind of thing.
func ownerKey(s *proto.Site) (key string, ok bool) {
	aboveOwn := false
	for _, step := range slices.Backward(s.Path) {
		if step.Kind != value.StepKey {
			continue
		}
		if aboveOwn && (!oneOf(wrappers, step.Key) || s.AboutOne && stem(step.Key) == "item") {
			return step.Key, true
		}
		aboveOwn = true
	}
	return "", false
}

// announcesID reports whether the response to a write gives an id at a site. carried is true if a carry setting names
// the site.
func announcesID(s *proto.Site, text string, carried bool) bool {
	switch {
	case !s.InURL() && carried:
		// A URL is not an id, though a segment of it may be.
		return !amountLike(nameAt(s)) && !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "http")
	case !s.InURL():
		return s.Section == proto.Content && holdsID(s)
	case !carried && s.Section != proto.Location:
		return false
	case !s.Segment:
		return holdsID(s)
	}
	isHost := s.Subject == "" // it follows the empty segment between two slashes
	isVersion := strings.EqualFold(strings.TrimRight(text, "0123456789."), "v")
	return !isHost && !isVersion && (s.LastSegment || strings.ContainsAny(text, "0123456789"))
}
