package tape

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/value"
)

// SpillSize is the size from which a part of an entry is stored as an attachment.
const SpillSize = 64 << 10

// An Attachment is a part of an entry that is stored separately, under its SHA-256.
type Attachment struct {
	// Path names the part, such as "result.body". The entry has null there.
	Path string

	// Form says what the bytes stand for: "text" for a string, "base64" for the
	// object {"base64":...} that encodes them, and "json" for the value that they encode.
	Form string

	SHA256 [sha256.Size]byte
	Size   int64
}

const (
	formText   = "text"
	formBase64 = "base64"
	formJSON   = "json"
)

// Spill moves the large parts of e's arguments and result to attachments: strings,
// {"base64":...} objects and arrays, from [SpillSize] bytes. It calls put with the bytes
// of each, which put may keep. A small entry costs nothing. On an error e is unchanged.
//
// Make the attachments durable before the entry that names them.
func (e *Entry) Spill(put func(sum [sha256.Size]byte, data []byte) error) error {
	if len(e.Args.text) < SpillSize && len(e.Result.text) < SpillSize {
		return nil
	}
	if err := e.storable(); err != nil {
		return e.wrap(err)
	}
	if len(e.Attachments) > 0 {
		return nil
	}
	s := spiller{put: put}
	args := s.value("args", e.Args)
	result := e.Result
	if e.Err == nil {
		result = s.value("result", e.Result)
	}
	if s.err != nil {
		return e.wrap(s.err)
	}
	e.Args = args
	e.Result = result
	e.Attachments = s.spilled
	return nil
}

// A spiller walks canonical text once, and decodes only the parts that it moves. The walk is written by hand because
// decoding all of the text can take twelve times its size, which would break a run's memory limit.
type spiller struct {
	put     func([sha256.Size]byte, []byte) error
	path    value.Path
	spilled []Attachment
	err     error

	text   string
	rest   []byte // text[:copied], with null for each part that was moved
	copied int
}

func (s *spiller) value(root string, v Value) Value {
	if len(v.text) < SpillSize {
		return v
	}
	s.path = value.Path{}.Key(root)
	s.text = v.text
	s.rest = nil
	s.copied = 0
	s.part(0)
	if s.copied == 0 {
		return v
	}
	return fromCanonical(string(s.rest) + s.text[s.copied:])
}

// part spills what is large in the value that starts at an offset, and returns the offset after it.
func (s *spiller) part(start int) (end int) {
	switch s.text[start] {
	case '"':
		end = value.StringEnd(s.text, start)
		if text, large := largeText(s.text[start:end]); large {
			s.attach(formText, text, start, end)
		}
		return end
	case '{':
		if raw, length := largeBase64(s.text[start:]); length > 0 {
			s.attach(formBase64, raw, start, start+length)
			return start + length
		}
		return s.members(start, '}')
	case '[':
		before := len(s.spilled)
		end = s.members(start, ']')
		if end-start >= SpillSize && len(s.spilled) == before {
			s.attach(formJSON, copyOf(s.text[start:end]), start, end)
		}
		return end
	}
	if length := strings.IndexAny(s.text[start:], ",]}"); length >= 0 {
		return start + length
	}
	return len(s.text)
}

// members calls part for each member of a list or an object, and returns the offset after the closing bracket.
func (s *spiller) members(open int, closer byte) (end int) {
	if s.text[open+1] == closer {
		return open + 2
	}
	i := open // at the bracket or the comma before a member
	for index := 0; s.text[i] != closer; index++ {
		step := value.Step{Kind: value.StepIndex, Index: index}
		if closer == '}' {
			colon := value.StringEnd(s.text, i+1)
			step = value.Step{Kind: value.StepKey, Key: unquote(s.text[i+1 : colon])}
			i = colon
		}
		s.path = append(s.path, step)
		i = s.part(i + 1)
		s.path = s.path[:len(s.path)-1]
	}
	return i + 1
}

// attach puts null in place of the text from start to end, which data stands for.
func (s *spiller) attach(form string, data []byte, start, end int) {
	a := Attachment{Path: s.path.String(), Form: form, SHA256: sha256.Sum256(data), Size: int64(len(data))}
	s.spilled = append(s.spilled, a)
	s.rest = append(s.rest, s.text[s.copied:start]...)
	s.rest = append(s.rest, "null"...)
	s.copied = end
	if s.err == nil {
		s.err = s.put(a.SHA256, data)
	}
}

// largeText returns a copy of the contents of a JSON string, and whether they are large enough to spill.
func largeText(quoted string) ([]byte, bool) {
	if len(quoted) < SpillSize {
		return nil, false
	}
	if !strings.Contains(quoted, `\`) {
		return copyOf(unquote(quoted)), len(quoted)-len(`""`) >= SpillSize
	}
	text := unquote(quoted) // a copy already
	return value.AsBytes(text), len(text) >= SpillSize
}

func copyOf(text string) []byte { return append(heap.Grow([]byte(nil), len(text)), text...) }

// largeBase64 decodes the {"base64":...} that text starts with, if it is large and would be encoded back
// the same. It also returns the length of that object, or else 0.
func largeBase64(text string) (raw []byte, length int) {
	const key = `{"base64":`
	if !strings.HasPrefix(text, key+`"`) {
		return nil, 0
	}
	end := value.StringEnd(text, len(key))
	encoded := text[len(key)+1 : end-1]
	if len(encoded) < SpillSize || text[end] != '}' {
		return nil, 0
	}
	raw, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || base64.StdEncoding.EncodedLen(len(raw)) != len(encoded) {
		return nil, 0
	}
	return raw, end + 1
}

// Fetch reverses [Entry.Spill], calling get for each attachment and checking the bytes
// against their hash. It does not retain them. On an error e is unchanged.
func (e *Entry) Fetch(get func(sum [sha256.Size]byte) ([]byte, error)) error {
	if len(e.Attachments) == 0 {
		return nil
	}
	if err := e.storable(); err != nil {
		return e.wrap(err)
	}
	args, _ := e.Args.tree()
	whole := value.Record(value.Field{Key: "args", Value: args})
	if e.Err == nil {
		result, _ := e.Result.tree()
		whole = whole.With("result", result)
	}
	for _, a := range e.Attachments {
		var err error
		if whole, err = a.restore(whole, get); err != nil {
			return e.wrap(fmt.Errorf("attachment %x, for %s: %w", a.SHA256, excerpt(a.Path), err))
		}
	}
	e.Args = fromCanonical(whole.Field("args").String())
	e.Result = fromCanonical(whole.Field("result").String())
	e.Attachments = nil
	return nil
}

// restore returns whole, a record of args and result, with the attachment's part back in its place.
func (a *Attachment) restore(whole value.Value, get func([sha256.Size]byte) ([]byte, error)) (value.Value, error) {
	path, err := value.ParsePath(a.Path)
	if err != nil {
		return whole, err
	}
	if found := path.Select(whole); len(found) != 1 || !found[0].IsNil() {
		return whole, errors.New("the entry does not have null there")
	}
	data, err := get(a.SHA256)
	if err != nil {
		return whole, err
	}
	if int64(len(data)) != a.Size || sha256.Sum256(data) != a.SHA256 {
		return whole, errors.New("its bytes do not match its size and hash")
	}
	var part value.Value
	switch {
	case a.Form == formText && utf8.Valid(data):
		part = value.Text(string(data))
	case a.Form == formBase64:
		part = value.Record(value.Field{Key: "base64", Value: value.Text(base64.StdEncoding.EncodeToString(data))})
	case a.Form == formJSON:
		decoder := value.Decoder{MaxDepth: max(1, value.DefaultMaxDepth+1-len(path))}
		part, err = decoder.DecodeString(string(data), new(value.Arena))
	default:
		err = fmt.Errorf("its bytes do not have the form %q", excerpt(a.Form))
	}
	return path.Replace(whole, func(value.Path, value.Value) value.Value { return part }), err
}

func attachmentsValue(attachments []Attachment) value.Value {
	items := make([]value.Value, len(attachments))
	for i, a := range attachments {
		items[i] = value.Record(
			value.Field{Key: "form", Value: value.Text(a.Form)},
			value.Field{Key: "path", Value: value.Text(a.Path)},
			value.Field{Key: "sha256", Value: value.Text(hex.EncodeToString(a.SHA256[:]))},
			value.Field{Key: "size", Value: value.Int(a.Size)},
		)
	}
	return value.List(items)
}

func parseAttachments(text string) ([]Attachment, error) {
	malformed := errors.New(`"attachments" must be an array of objects with "form", "path", "sha256" and "size"`)
	list, err := value.Parse([]byte(text))
	if err != nil || list.Kind() != value.KindList {
		return nil, malformed
	}
	var attachments []Attachment
	for _, item := range list.Items() {
		a := Attachment{Path: item.Field("path").Text(), Form: item.Field("form").Text()}
		var hasSum, hasSize bool
		a.SHA256, hasSum = parseSum(item.Field("sha256").Text())
		a.Size, hasSize = item.Field("size").Int64()
		if a.Path == "" || a.Form == "" || !hasSum || !hasSize || a.Size < 0 {
			return nil, malformed
		}
		attachments = append(attachments, a)
	}
	return attachments, nil
}

// parseSum reads a hash in lowercase hex.
func parseSum(text string) (sum [sha256.Size]byte, ok bool) {
	raw, _ := hex.DecodeString(text)
	copy(sum[:], raw)
	return sum, hex.EncodeToString(sum[:]) == text
}
