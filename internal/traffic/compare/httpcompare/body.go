package httpcompare

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/value"
)

// compareOmittedBodies does what it can when only the size of a body is known, and perhaps its hash.
func (c *comparison) compareOmittedBodies() {
	want, got := c.want.Body, c.got.Body
	// With a content coding or a setting, equal content can have another size and hash.
	coded := c.want.Header.Has("Content-Encoding") || c.got.Header.Has("Content-Encoding")
	exact := !coded && !c.opts.Scope.Loosens(bodyPath)
	switch {
	case want.Omitted == httpmsg.Withheld || c.opts.Scope.Matches(compare.Ignore, bodyPath):
		c.skipDigests = true
	case want.SHA256 != "" && want.SHA256 == hashOf(got):
	case want.Omitted == "" && got.Omitted == httpmsg.Undecodable:
		c.Note(bodyPath, "is not what its headers declare")
	case want.Omitted != httpmsg.Missing && want.Len() >= 0 && exact && want.Len() != got.Len():
		c.Note(bodyPath, sizeChange(want.Len(), got.Len()))
	case want.SHA256 != "" && hashOf(got) != "" && exact:
		c.Note(bodyPath, "differs")
	case want.Omitted == "":
		c.Unchecked = "the live body is larger than the limit, so it could not be compared"
	default:
		c.Unchecked = fmt.Sprintf("the recording does not hold the response's body (%s)", want.Omitted)
	}
}

func sizeChange(was, now int64) string {
	return fmt.Sprintf("changed in size from %d to %d bytes", was, now)
}

func hashOf(b httpmsg.Body) string {
	if b.Omitted != "" {
		return b.SHA256
	}
	sum := sha256.Sum256(b.Data)
	return hex.EncodeToString(sum[:])
}

// compareBodies compares the bytes, and parses the bodies only to apply settings or to say where they differ.
func (c *comparison) compareBodies() {
	scope := c.opts.Scope
	wantText := c.normalizedBody(&c.want.Message)
	gotText := c.normalizedBody(&c.got.Message)
	sameBytes := bytes.Equal(wantText, gotText)
	if sameBytes && !scope.Loosens(bodyPath) {
		return
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.arena.Reset()
	root := append(p.path[:0], bodyPath...)

	// The settings are applied to equal bodies too, so that their hits are counted.
	got, gotType := p.parse(gotText, &c.got.Message, c.opts.Limits)
	got, loosened := scope.Apply(got, root)
	c.skipDigests = c.skipDigests || loosened
	if sameBytes {
		return
	}
	want, wantType := p.parse(wantText, &c.want.Message, c.opts.Limits)
	want, _ = scope.Apply(want, root)

	switch {
	case wantType == gotType && wantType != httpmsg.TypeBytes:
		c.compareDocuments(want, got, loosened)
	case wantType == gotType && (value.Equal(want, got) || compare.MatchesRedacted(want, got)):
	case len(wantText) == len(gotText):
		c.NoteValues(bodyPath, "differs", want, got)
	default:
		c.NoteValues(bodyPath, sizeChange(int64(len(wantText)), int64(len(gotText))), want, got)
	}
}

// compareDocuments compares two parsed bodies whose bytes differ. loosened is true if a setting matched in them.
func (c *comparison) compareDocuments(want, got value.Value, loosened bool) {
	found, excused := c.Diff(bodyPath, want, got)
	switch {
	case found:
		c.propose(bodyPath, want, got)
	case !loosened && !excused:
		c.Note(bodyPath, "has the same value in other bytes: spacing, key order or the spelling of a number")
		if want.Kind() == value.KindRecord {
			c.proposeUnordered(bodyPath)
		}
	}
}

// normalizedBody returns m's decoded body with its origins normalized, and without the labels of its placeholders.
func (c *comparison) normalizedBody(m *httpmsg.Message) []byte {
	plain, err := m.Decoded(c.opts.Limits)
	if err != nil {
		plain = m.Body.Data // redaction omits such a body, unless it is identical to the recorded one
	}
	text := c.opts.Origins.Normalize(plain)
	if len(m.Redacted) > 0 {
		text = []byte(redact.Unlabel(string(text)))
	}
	c.skipDigests = c.skipDigests || !bytes.Equal(text, plain)
	return text
}

// A parser holds the memory in which two bodies are parsed, for reuse by the next comparison.
type parser struct {
	decoder value.Decoder
	arena   value.Arena
	path    [16]value.Step
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// maxPooledBody is the size of the largest body that is parsed in a parser's own memory.
const maxPooledBody = 256 << 10

// parse returns httpmsg's view of a decoded body, with one addition. A stream of JSON values, one on each line, becomes
// a list of its lines, so that a path can name a part of it.
func (p *parser) parse(plain []byte, m *httpmsg.Message, limits httpmsg.Limits) (_ value.Value, bodyType string) {
	if len(plain) <= maxPooledBody && httpmsg.PlainJSON(plain) {
		if v, err := p.decoder.Decode(plain, &p.arena); err == nil {
			return v, httpmsg.TypeJSON
		}
	}
	decoded := httpmsg.Message{
		Header: httpmsg.Header{{Name: "Content-Type", Value: m.Header.Get("Content-Type")}},
		Body:   httpmsg.Body{Data: plain},
	}
	v, bodyType := decoded.BodyView(limits)
	if v.Kind() != value.KindText || bodyType != httpmsg.TypeBytes {
		return v, bodyType
	}
	mediaType := m.MediaType()
	isEventStream := mediaType == "text/event-stream"
	isJSONLines := strings.Contains(mediaType, "json") && strings.Contains(strings.TrimSpace(v.Text()), "\n")
	if isEventStream || isJSONLines {
		return parseLines(v.Text(), isEventStream), "lines"
	}
	return v, bodyType
}

// parseLines returns a list with the JSON value on each line, or else the line's text.
func parseLines(text string, isEventStream bool) value.Value {
	var lines []value.Value
	for line := range strings.Lines(text) {
		data, isData := strings.CutPrefix(line, "data:")
		item, err := value.Parse([]byte(data))
		if err != nil || isData != isEventStream {
			item = value.Text(line)
		}
		lines = append(lines, item)
	}
	return value.List(lines)
}
