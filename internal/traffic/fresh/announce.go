package fresh

import (
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Announced returns the ids that the recorded response to a write gives, each with its kind. carried reports whether a
// carry setting names a site.
func Announced(write proto.Replayable, limits recording.Limits, carried func(*proto.Site) bool) map[string]string {
	ids := map[string]string{}
	note := func(at *proto.Site, text string) {
		if strengthOf(text) != notFresh && (AnnouncesID(at, text) || !at.Key && !at.Part && carried(at)) {
			ids[text] = KindAt(at)
		}
	}
	write.WalkResponse(proto.Visitor{Limits: limits, Visit: func(at proto.Site, text string) string {
		note(&at, text)
		if at.Section != proto.Location {
			return text
		}
		for start := 0; start < len(text); {
			length := strings.IndexAny(text[start:], urlEnds+"=")
			if length < 0 {
				length = len(text) - start
			}
			note(new(Within(&at, text, start, start+length)), text[start:start+length])
			start += length + 1
		}
		return text
	}})
	return ids
}
