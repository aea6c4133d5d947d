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
	// Each member is followed by a comma. The last of them becomes the closing brace.
	dst = append(dst, '{')
	key := func(name string) {
		for ; len(extra) > 0 && extra[0].key < name; extra = extra[1:] {
			dst = append(extra[0].appendTo(dst), ',')
		}
		dst = append(append(append(dst, '"'), name...), '"', ':')
	}
	key("ability")
	dst = append(value.AppendString(dst, e.Ability), ',')
	key("args")
	dst = append(append(dst, e.Args.String()...), ',')
	if len(e.Attachments) > 0 {
		key("attachments")
		dst = append(value.AppendJSON(dst, attachmentsValue(e.Attachments)), ',')
	}
	if e.Err != nil {
		key("error")
		dst = append(value.AppendJSON(dst, stored.Of(e.Err).Value()), ',')
	}
	key("op")
	dst = append(value.AppendString(dst, e.Op), ',')
	if e.Err == nil {
		key("result")
		dst = append(append(dst, e.Result.String()...), ',')
	}
	key("seq")
	dst = append(strconv.AppendInt(dst, int64(e.Seq), 10), ',')
	if e.Within != 0 {
		key("within")
		dst = append(strconv.AppendInt(dst, int64(e.Within), 10), ',')
	}
	for _, m := range extra {
		dst = append(m.appendTo(dst), ',')
	}
	dst[len(dst)-1] = '}'
	return dst, nil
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

// parse sets the zero entry e from line, to which it will refer.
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
			e.Args, hasArgs = fromCanonical(m.text), true
		case "result":
			e.Result, hasResult = fromCanonical(m.text), true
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
