package tape

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
)

// AuditJSON returns the tape in audit form: a JSON array with one object for each
// entry, in order, whose members are "ability", "args", "op", "result" and "seq".
// "args" and "result" are strings, the renderings that [Value.String] gives; the
// result of a failed call is "error: " and its message.
//
// Any tape has an audit form, even one with opaque values. It is for reading and
// for [Diff]. To replay a tape elsewhere, use [Tape.Save].
func (t *Tape) AuditJSON() []byte {
	field := func(key, s string) value.Field {
		return value.Field{Key: key, Value: value.Text(strings.ToValidUTF8(s, "\uFFFD"))}
	}
	out := []byte{'['}
	for i, e := range t.entries {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, '\n')
		out = value.AppendJSON(out, value.Record(
			field("ability", e.Ability),
			field("args", e.Args.String()),
			field("op", e.Op),
			field("result", e.answer()),
			value.Field{Key: "seq", Value: value.Int(int64(e.Seq))},
		))
	}
	return append(out, "\n]\n"...)
}

// ParseAudit reads what [Tape.AuditJSON] wrote. If any part is malformed it returns
// an error and no tape. The tape is in audit form, as [NewAudit] describes.
//
// An "op" may be an index, from 0, in place of a name. If one of frames has the
// entry's ability, the index picks its op; otherwise the op is named "#" and the index.
func ParseAudit(data []byte, frames ...*Frame) (*Tape, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("tape: audit form: %w", err)
	}
	list, err := value.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("tape: audit form: %w", err)
	}
	if list.Kind() != value.KindList {
		return nil, errors.New("tape: audit form: want a JSON array of entries")
	}
	entries := make([]Entry, list.Len())
	for i, item := range list.Items() {
		if entries[i], err = parseAuditEntry(item, frames); err != nil {
			return nil, fmt.Errorf("tape: audit form: item %d: %w", i+1, err)
		}
	}
	return NewAudit(entries)
}

func parseAuditEntry(item value.Value, frames []*Frame) (Entry, error) {
	for _, key := range []string{"ability", "args", "result"} {
		if item.Field(key).Kind() != value.KindText {
			return Entry{}, fmt.Errorf("want an object with a string %q", key)
		}
	}
	e := Entry{Ability: item.Field("ability").Text(), Args: Value{item.Field("args").Text(), rendering{}}}
	result := item.Field("result").Text()
	if message, failed := strings.CutPrefix(result, errorPrefix); failed {
		e.Err = errors.New(message)
	} else {
		e.Result = Value{result, rendering{}}
	}
	var ok bool
	if e.Seq, ok = wholeNumber(item.Field("seq")); !ok {
		return Entry{}, errors.New(`"seq" must be a whole number`)
	}
	var err error
	e.Op, err = auditOp(item.Field("op"), e.Ability, frames)
	return e, err
}

func auditOp(op value.Value, ability string, frames []*Frame) (string, error) {
	if op.Kind() == value.KindText {
		return op.Text(), nil
	}
	index, ok := wholeNumber(op)
	if !ok {
		return "", errors.New(`"op" must be a name or an index`)
	}
	for _, f := range frames {
		if f.ability != ability {
			continue
		}
		if index >= len(f.ops) {
			return "", fmt.Errorf(`"op" is index %d, but ability %q has %d ops`, index, ability, len(f.ops))
		}
		return f.ops[index].Name, nil
	}
	return "#" + strconv.Itoa(index), nil
}

// wholeNumber returns v if it is an int that is not negative.
func wholeNumber(v value.Value) (int, bool) {
	if v.Kind() != value.KindNumber {
		return 0, false
	}
	n, ok := v.Int64()
	return int(n), ok && n >= 0 && int64(int(n)) == n
}

// NewAudit returns a tape in audit form from entries, ordered by Seq, which may
// start from 0. The tape keeps their renderings and none of their values. It is for
// [Diff] and [Tape.AuditJSON]. If it is played, every call fails with an error that
// matches [ErrAuditOnly].
func NewAudit(entries []Entry) (*Tape, error) {
	rendered := make([]Entry, len(entries))
	for i, e := range entries {
		if !validName(e.Ability) || !validName(e.Op) || e.Seq < 0 || len(e.Attachments) > 0 {
			return nil, e.wrap(errors.New("it needs an ability, an op, a sequence number that is not negative, " +
				"and its attachments fetched"))
		}
		rendered[i] = Entry{Seq: e.Seq, Ability: e.Ability, Op: e.Op, Args: Value{e.Args.String(), rendering{}}}
		if e.Err != nil {
			rendered[i].Err = errors.New(e.Err.Error())
		} else {
			rendered[i].Result = Value{e.Result.String(), rendering{}}
		}
	}
	if err := sortBySeq(rendered); err != nil {
		return nil, err
	}
	return &Tape{entries: rendered, auditOnly: true}, nil
}
