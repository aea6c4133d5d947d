package tape

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// SpillSize is the size from which a part of an entry is stored as an attachment.
const SpillSize = 64 << 10

// An Attachment is a part of an entry that is stored apart, under its SHA-256.
type Attachment struct {
	// Path names the part, such as "result.body". The entry has null there.
	Path string

	// Form says what the bytes stand for: "text" for a string, "base64" for the
	// object {"base64":...} that encodes them, and "json" for the value they spell.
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
	args, result := s.value("args", e.Args), e.Result
	if e.Err == nil {
		result = s.value("result", e.Result)
	}
	if s.err != nil {
		return e.wrap(s.err)
	}
	e.Args, e.Result, e.Attachments = args, result, s.spilled
	return nil
}

type spiller struct {
	put     func([sha256.Size]byte, []byte) error
	path    value.Path
	spilled []Attachment
	err     error
}

func (s *spiller) value(root string, v Value) Value {
	if len(v.text) < SpillSize {
		return v
	}
	tree, _ := v.tree()
	s.path = value.Path{}.Key(root)
	rest, _ := s.part(tree)
	return fromCanonical(rest.String())
}

// part returns what stays of v, and about how many bytes that is.
func (s *spiller) part(v value.Value) (rest value.Value, size int) {
	before := len(s.spilled)
	switch v.Kind() {
	case value.KindText:
		if v.Len() >= SpillSize {
			return s.attach(formText, []byte(v.Text()))
		}
		return v, v.Len() + len(`""`)
	case value.KindRecord:
		if raw, ok := largeBase64(v); ok {
			return s.attach(formBase64, raw)
		}
		fields := make([]value.Field, v.Len())
		for i, key := range v.Keys() {
			part, n := s.below(value.Step{Kind: value.StepKey, Key: key}, v.At(i))
			fields[i], size = value.Field{Key: key, Value: part}, size+len(key)+len(`"":,`)+n
		}
		if len(s.spilled) > before {
			v = value.Record(fields...)
		}
		return v, size + 1
	case value.KindList:
		items := make([]value.Value, v.Len())
		for i, item := range v.Items() {
			part, n := s.below(value.Step{Kind: value.StepIndex, Index: i}, item)
			items[i], size = part, size+n+1
		}
		if size >= SpillSize && len(s.spilled) == before {
			return s.attach(formJSON, value.AppendJSON(nil, v))
		}
		return value.List(items), size + 1
	}
	var scratch [24]byte
	return v, len(value.AppendJSON(scratch[:0], v))
}

func (s *spiller) below(step value.Step, v value.Value) (value.Value, int) {
	s.path = append(s.path, step)
	defer func() { s.path = s.path[:len(s.path)-1] }()
	return s.part(v)
}

func (s *spiller) attach(form string, data []byte) (value.Value, int) {
	a := Attachment{Path: s.path.String(), Form: form, SHA256: sha256.Sum256(data), Size: int64(len(data))}
	s.spilled = append(s.spilled, a)
	if s.err == nil {
		s.err = s.put(a.SHA256, data)
	}
	return value.Value{}, len("null")
}

// largeBase64 decodes {"base64":...} if it is large and would be encoded back the same.
func largeBase64(v value.Value) ([]byte, bool) {
	text := v.Field("base64").Text()
	if v.Len() != 1 || len(text) < SpillSize {
		return nil, false
	}
	raw, err := base64.StdEncoding.Strict().DecodeString(text)
	return raw, err == nil && base64.StdEncoding.EncodedLen(len(raw)) == len(text)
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
	e.Args, e.Result = fromCanonical(whole.Field("args").String()), fromCanonical(whole.Field("result").String())
	e.Attachments = nil
	return nil
}

func (a *Attachment) restore(whole value.Value, get func([sha256.Size]byte) ([]byte, error)) (value.Value, error) {
	path, err := value.ParsePath(a.Path)
	if err != nil {
		return whole, err
	}
	if held := path.Select(whole); len(held) != 1 || !held[0].IsNil() {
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
