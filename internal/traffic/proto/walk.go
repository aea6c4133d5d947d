package proto

import (
	"net/http"
	"path"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A Visitor is shown the values of a message, and may replace them. A value is a whole string, number or boolean, the
// name of a member, a segment of the request's own path, or a body that has no parts.
type Visitor struct {
	// Visit returns the text to put in the value's place, which is text itself to leave it alone.
	Visit func(at Site, text string) string
	// Document, if set, may replace a whole decoded body, whose values are then not visited.
	Document func(body []byte) (_ []byte, replaced bool)
	// Cell, if set, is shown each value of a statement's request as it was sent, before the parts of it are visited.
	Cell func(at value.Path, raw string)
	// Limits bound what a walk decodes.
	Limits recording.Limits
}

// RawValues returns a function that gives the values of a statement's request as they were sent, by their paths. The
// first call of it walks the request. It is not safe for concurrent use.
func RawValues(statement Replayable) func(at value.Path) (raw string, ok bool) {
	var byPath map[string]string
	return func(at value.Path) (string, bool) {
		if byPath == nil {
			byPath = map[string]string{}
			statement.WalkRequest(Visitor{
				Visit: func(_ Site, text string) string { return text },
				Cell:  func(at value.Path, raw string) { byPath[at.String()] = raw },
			})
		}
		raw, ok := byPath[at.String()]
		return raw, ok
	}
}

// A Site is the place of a value in a message.
type Site struct {
	// Path names the value, or the text of which it is a part. It is valid only during the visit.
	Path value.Path
	// Subject is the kind of thing that the request is about, such as "orders". For a segment of a URL it is the
	// segment before.
	Subject string
	// Word is set for a part of a text, to the word before it: "order" in "order-7", and "id" in "?id=7".
	Word    string
	Section Section
	// AboutOne is true if the request is about one thing, such as /orders/7, and not a list, such as GET /orders.
	// A member "items" then holds things of another kind (the order's lines), and not the orders themselves.
	AboutOne bool

	Part        bool // only a part of the text at Path
	Segment     bool // a segment of a URL's path
	LastSegment bool // and no segment follows it
	Key         bool // the name of a member of the record at Path
	Literal     bool // a JSON number or boolean
	Markup      bool // HTML or XML as it was sent, in which a new value must be escaped
}

// A Section says what a part of a message is for.
type Section uint8

// The sections.
const (
	Content  Section = iota // what the message says, such as a body or a query
	Metadata                // facts about the message, such as a header
	Location                // metadata that gives the URL of what a request created
	Cookie                  // metadata that the client is to keep and present
)

// SiteOf returns what all the sites in a request, and in its response, have in common.
func SiteOf(to route.Target) Site {
	return Site{
		Subject:  route.Subject(to.Path),
		AboutOne: to.Method != http.MethodGet || route.LooksLikeID(path.Base(to.Path)),
	}
}
