package proto

import (
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/value"
)

// A Visitor is shown the values of a message, and may replace them. A value is a whole string or number, the name of
// a member, or a segment or a parameter of a URL inside a string.
type Visitor struct {
	// Visit returns the text to put in the value's place, which is text itself to leave it alone.
	Visit func(at Site, text string) string
	// Only, if set, allows a walk to save time by skipping the names of members, and each value that neither is
	// under a name which Only accepts nor could hold a URL.
	Only func(name string) bool
	// Limits bound what a walk decodes.
	Limits recording.Limits
}

// A Site is the place of a value in a message.
type Site struct {
	// Path names the value, or the string that holds its URL. It is valid only during the visit.
	Path value.Path
	// Subject is the kind of thing that the request is about, such as "orders". For a segment of a URL it is the
	// segment before.
	Subject string
	// Parameter is set for a query parameter of a URL, to its name.
	Parameter string
	Section   Section
	// AboutOne is true if the request is about one thing, such as /orders/7, and not a list, such as GET /orders.
	// A member "items" then holds things of another kind (the order's lines), and not the orders themselves.
	AboutOne bool

	Segment     bool // a segment of a URL's path
	LastSegment bool // and no segment follows it
	Key         bool // the name of a member of the record at Path
	Number      bool
}

// InURL reports whether the value is only a part of the string at s.Path.
func (s *Site) InURL() bool { return s.Segment || s.Parameter != "" }

// A Section says what a part of a message is for.
type Section uint8

// The sections.
const (
	Content  Section = iota // what the message says, such as a body or a query
	Metadata                // facts about the message, such as a header
	Location                // metadata that gives the URL of what a request created
)
