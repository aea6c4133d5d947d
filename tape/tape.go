package tape

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// An Entry is one effect.
type Entry struct {
	Seq     int // the call's place among the calls made, from 1
	Ability string
	Op      string
	Args    Value
	Result  Value // null if Err is set
	Err     error

	// Within is the Seq of the call whose handler made this one, or 0. A playback
	// skips such an entry, since that handler does not run.
	Within int

	// Extra is a JSON object with the stored entry's other members, such as the
	// direction of an operation in a recording, or null. It is never compared.
	Extra Value

	// Attachments lists the parts of Args and Result that are stored separately and are
	// null there; see [Entry.Spill]. The entries of a [Tape] have none.
	Attachments []Attachment
}

// String returns the entry on one line, shortened and safe to print.
func (e Entry) String() string {
	return fmt.Sprintf("%d %s -> %s", e.Seq, e.Request(), excerpt(e.answer()))
}

func (e *Entry) name() string { return excerpt(e.Ability + "." + e.Op) }

// Request returns the call without its result, on one line, shortened and safe to print.
func (e *Entry) Request() string {
	// Canonical JSON sorts a URL or a query after the bulk of the arguments, where an excerpt would cut it off.
	text := e.Args.String()
	args, _ := e.Args.tree()
	switch {
	case e.Ability == "http" && args.Field("method").Text() != "" && args.Field("url").Text() != "":
		text = args.Field("method").Text() + " " + args.Field("url").Text()
		if body, ok := args.Get("body"); ok {
			text += " " + cmp.Or(strings.TrimSpace(body.Text()), body.String())
		}
	case e.Ability == "sql" && args.Field("query").Text() != "":
		text = strings.Join(strings.Fields(args.Field("query").Text()), " ")
		if values, ok := args.Get("args"); ok {
			text += " " + values.String()
		}
	}
	return e.name() + " " + excerpt(text)
}

// errorPrefix starts the rendering of an error. No JSON or opaque value starts with it.
const errorPrefix = "error: "

// answer renders the result or the error.
func (e *Entry) answer() string {
	if e.Err != nil {
		return errorPrefix + e.Err.Error()
	}
	return e.Result.String()
}

// wrap says which entry err is about.
func (e *Entry) wrap(err error) error {
	return fmt.Errorf("tape: entry %d (%s): %w", e.Seq, e.name(), err)
}

func (e *Entry) check() error {
	switch {
	case !validName(e.Ability) || !validName(e.Op):
		return errors.New("the ability and the op must be UTF-8 and not empty")
	case e.Seq < 1:
		return errors.New("the sequence number must be 1 or more")
	case e.Within < 0 || e.Within >= e.Seq:
		return errors.New("it can only be within an earlier entry")
	}
	return nil
}

func validName(name string) bool { return name != "" && utf8.ValidString(name) }

// A Tape is the effects of one execution, in order. It never changes, and may be
// played any number of times, even concurrently. The zero Tape is empty.
type Tape struct {
	entries   []Entry
	auditOnly bool
}

// New returns a tape of the given entries, ordered by Seq. The numbers may have gaps
// but not repeats. An entry whose attachments have not been fetched is an error.
// New does not retain the slice.
//
// The tape can be played, unless the entries came from a tape in audit form.
func New(entries []Entry) (*Tape, error) { return newTape(slices.Clone(entries)) }

// newTape is New for a slice that the tape may keep and reorder.
func newTape(entries []Entry) (*Tape, error) {
	t := &Tape{entries: entries}
	for i := range entries {
		e := &entries[i]
		if err := e.check(); err != nil {
			return nil, e.wrap(err)
		}
		if len(e.Attachments) > 0 {
			return nil, e.wrap(errors.New("its attachments have not been fetched"))
		}
		t.auditOnly = t.auditOnly || e.Args.isRendering() || e.Result.isRendering()
	}
	if err := sortBySeq(entries); err != nil {
		return nil, err
	}
	return t, nil
}

// sortBySeq sorts entries by Seq and refuses a number that is used twice.
func sortBySeq(entries []Entry) error {
	if firstOutOfOrder(entries) < 0 {
		return nil
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	if i := firstOutOfOrder(entries); i >= 0 {
		return entries[i].wrap(errors.New("another entry has the same sequence number"))
	}
	return nil
}

// firstOutOfOrder returns the index of the first entry whose Seq is not above the one before it, or -1.
func firstOutOfOrder(entries []Entry) int {
	for i := 1; i < len(entries); i++ {
		if entries[i].Seq <= entries[i-1].Seq {
			return i
		}
	}
	return -1
}

// Len returns the number of entries.
func (t *Tape) Len() int { return len(t.entries) }

// Entries returns a copy of the entries, in order.
func (t *Tape) Entries() []Entry { return slices.Clone(t.entries) }
