package tape

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape/internal/stored"
)

// ownMembers are the members of a stored entry that Extra may not have.
var ownMembers = []string{"ability", "args", "attachments", "error", "op", "result", "seq", "within"}

// AppendJSON appends the entry as a tape file holds it: one line of canonical JSON,
// without a line end. It is for programs that keep entries in files of their own.
//
// An opaque value is an error that names the entry, and dst is then returned as it was.
func (e *Entry) AppendJSON(dst []byte) ([]byte, error) {
	if err := e.storable(); err != nil {
		return dst, e.wrap(err)
	}
	var extra []member
	if !e.Extra.isNull() {
		var err error
		if extra, err = e.extraMembers(); err != nil {
			return dst, e.wrap(err)
		}
	}
	w := lineWriter{out: append(dst, '{'), extra: extra}
	w.text("ability", e.Ability)
	w.raw("args", e.Args.String())
	if len(e.Attachments) > 0 {
		w.raw("attachments", attachmentsValue(e.Attachments).String())
	}
	if e.Err != nil {
		w.raw("error", stored.Of(e.Err).Value().String())
	}
	w.text("op", e.Op)
	if e.Err == nil {
		w.raw("result", e.Result.String())
	}
	w.int("seq", e.Seq)
	if e.Within != 0 {
		w.int("within", e.Within)
	}
	return w.close(), nil
}

// A lineWriter writes an entry's own members, which must come in key order, and merges its extra members in among
// them. It is written by hand because the values are canonical text already and need only be copied. Every effect of a
// journalled run passes through it; bench/audit and bench/tape measure that.
//
// Each member is followed by a comma, and close turns the last comma into the closing brace.
type lineWriter struct {
	out   []byte
	extra []member // those not yet written
}

func (w *lineWriter) key(name string) {
	for len(w.extra) > 0 && w.extra[0].key < name {
		w.nextExtra()
	}
	w.out = append(w.out, '"')
	w.out = append(w.out, name...)
	w.out = append(w.out, '"', ':')
}

func (w *lineWriter) nextExtra() {
	w.out = append(w.extra[0].appendTo(w.out), ',')
	w.extra = w.extra[1:]
}

func (w *lineWriter) raw(name, canonical string) {
	w.key(name)
	w.out = append(w.out, canonical...)
	w.out = append(w.out, ',')
}

func (w *lineWriter) text(name, s string) {
	w.key(name)
	w.out = append(value.AppendString(w.out, s), ',')
}

func (w *lineWriter) int(name string, n int) {
	w.key(name)
	w.out = append(strconv.AppendInt(w.out, int64(n), 10), ',')
}

func (w *lineWriter) close() []byte {
	for len(w.extra) > 0 {
		w.nextExtra()
	}
	w.out[len(w.out)-1] = '}'
	return w.out
}

func (e *Entry) storable() error {
	switch {
	case e.Args.isRendering() || e.Result.isRendering():
		return ErrAuditOnly
	case !e.Args.IsJSON():
		return fmt.Errorf("its arguments are opaque and cannot be saved: %s", excerpt(e.Args.String()))
	case !e.Result.IsJSON():
		return fmt.Errorf("its result is opaque and cannot be saved: %s", excerpt(e.Result.String()))
	}
	return e.check()
}

func (e *Entry) extraMembers() ([]member, error) {
	extra, err := appendMembers(nil, e.Extra.String())
	if err != nil {
		return nil, fmt.Errorf("its Extra: %w", err)
	}
	for _, m := range extra {
		if slices.Contains(ownMembers, m.key) {
			return nil, fmt.Errorf("its Extra has the reserved member %q", m.key)
		}
	}
	return extra, nil
}

// ParseEntry reads what [Entry.AppendJSON] wrote, in any spelling that JSON allows.
// Members that it does not know go to [Entry.Extra]. It does not retain line.
//
// If the entry has attachments, call [Entry.Fetch] before using its values.
func ParseEntry(line []byte) (Entry, error) {
	var e Entry
	if err := e.parse(string(line)); err != nil {
		return Entry{}, fmt.Errorf("tape: %w", err)
	}
	return e, nil
}

// parse sets the zero entry e from line. e then shares line's memory.
func (e *Entry) parse(line string) error {
	members, err := appendMembers(make([]member, 0, 16), line)
	if err != nil {
		return err
	}
	var hasArgs, hasResult bool
	var extra []byte
	for _, m := range members {
		switch m.key {
		case "ability":
			e.Ability = unquote(m.text)
		case "op":
			e.Op = unquote(m.text)
		case "args":
			e.Args = fromCanonical(m.text)
			hasArgs = true
		case "result":
			e.Result = fromCanonical(m.text)
			hasResult = true
		case "seq":
			e.Seq, err = m.int()
		case "within":
			e.Within, err = m.int()
		case "error":
			e.Err, err = parseError(m.text)
		case "attachments":
			e.Attachments, err = parseAttachments(m.text)
		default:
			extra = m.appendTo(append(extra, ','))
		}
		if err != nil {
			return err
		}
	}
	if extra != nil {
		extra[0] = '{'
		e.Extra = fromCanonical(string(append(extra, '}')))
	}
	if e.Ability == "" || e.Op == "" || !hasArgs || hasResult == (e.Err != nil) {
		return errors.New(`an entry needs the names "ability" and "op", "args", "seq", and either "result" or "error"`)
	}
	return e.check()
}

func parseError(text string) (recorded, err error) {
	tree, err := value.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	return stored.ParseError(tree)
}
