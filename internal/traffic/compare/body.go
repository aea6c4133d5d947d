package compare

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// compareUnkept does what it can when a body is known only by its size, and perhaps its hash.
func (r *responses) compareUnkept() {
	want, got := r.want.Body, r.got.Body
	// Under a coding, the same content can have another size and hash.
	exact := !r.want.Header.Has("Content-Encoding") && !r.got.Header.Has("Content-Encoding") && !r.rules.loosens(bodyPath)
	switch {
	case want.Omitted == httpmsg.Withheld || r.rules.names(Ignore, bodyPath):
		r.adjusted = true
	case want.SHA256 != "" && want.SHA256 == hashOf(got):
	case want.Omitted == "" && got.Omitted == httpmsg.Undecodable:
		r.found.note(bodyPath, "is not what its headers declare")
	case want.Omitted != httpmsg.Missing && want.Len() >= 0 && exact && want.Len() != got.Len():
		r.found.note(bodyPath, sizeChange(want.Len(), got.Len()))
	case want.SHA256 != "" && hashOf(got) != "" && exact:
		r.found.note(bodyPath, "differs")
	case want.Omitted == "":
		r.verdict.Doubt = "the live body is larger than the limit, so it could not be compared"
	default:
		r.verdict.Doubt = fmt.Sprintf("the recording does not hold the response's body (%s)", want.Omitted)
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

func (r *responses) compareBodies() {
	var texts [2][]byte
	for i, m := range []*httpmsg.Message{&r.want.Message, &r.got.Message} {
		plain, err := m.Decoded(r.limits)
		if err != nil {
			plain = m.Body.Data // the redactor has let it pass, so the other side is the same
		}
		texts[i] = r.origins.level(plain)
		if len(m.Redacted) > 0 {
			texts[i] = []byte(redact.Unlabel(string(texts[i])))
		}
		r.adjusted = r.adjusted || !bytes.Equal(texts[i], plain)
	}
	same := bytes.Equal(texts[0], texts[1])
	if same && !r.rules.loosens(bodyPath) {
		return
	}
	root, memory := append(make(value.Path, 0, 16), bodyPath...), scratches.Get().(*scratch)
	defer scratches.Put(memory)
	memory.arena.Reset()
	got, gotType := r.bodyValue(texts[1], &r.got.Message, memory)
	got, loosened := r.rules.apply(got, root)
	r.adjusted = r.adjusted || loosened
	if same {
		return
	}
	want, wantType := r.bodyValue(texts[0], &r.want.Message, memory)
	want, _ = r.rules.apply(want, root)
	before := len(r.found.list)
	if wantType != gotType || wantType == httpmsg.TypeBytes {
		if wantType != gotType || !value.Equal(want, got) && !fitsRedacted(want, got) {
			change := "differs"
			if len(texts[0]) != len(texts[1]) {
				change = sizeChange(int64(len(texts[0])), int64(len(texts[1])))
			}
			r.found.show(r.found.note(bodyPath, change), value.Difference{A: want, B: got, InA: true, InB: true})
		}
		return
	}
	for _, diff := range memory.differ.Diff(want, got) {
		if fitsRedacted(diff.A, diff.B) {
			loosened = true
		} else {
			r.found.add(bodyPath, diff)
		}
	}
	switch {
	case len(r.found.list) > before:
		r.propose(bodyPath, want, got)
	case !loosened:
		r.found.note(bodyPath, "has the same value in other bytes: spacing, key order or the spelling of a number")
		if r.opts.Learn && want.Kind() == value.KindRecord {
			r.verdict.Proposals = append(r.verdict.Proposals, Proposal{Unordered, "body"})
		}
	}
}

const (
	eventStream = "text/event-stream"
	eventData   = "data:"
)

// A scratch is the memory in which two bodies are parsed and compared.
type scratch struct {
	decoder value.Decoder
	arena   value.Arena
	differ  value.Differ
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// maxScratch is the size of the largest body whose memory is kept for the next.
const maxScratch = 256 << 10

// bodyValue is httpmsg's view of a body, except that JSON which comes a value a line is a list of its
// lines, so that a path can name a part of a stream.
func (r *responses) bodyValue(plain []byte, m *httpmsg.Message, memory *scratch) (value.Value, string) {
	if len(plain) <= maxScratch && httpmsg.PlainJSON(plain) {
		if v, err := memory.decoder.Decode(plain, &memory.arena); err == nil {
			return v, httpmsg.TypeJSON
		}
	}
	decoded := httpmsg.Message{Header: httpmsg.Header{{Name: "Content-Type", Value: m.Header.Get("Content-Type")}}, Body: httpmsg.Body{Data: plain}}
	v, bodyType := decoded.BodyView(r.limits)
	media := m.MediaType()
	if v.Kind() != value.KindText || bodyType != httpmsg.TypeBytes || media != eventStream && !strings.Contains(media, "json") {
		return v, bodyType
	}
	if !strings.Contains(strings.TrimSpace(v.Text()), "\n") && media != eventStream {
		return v, bodyType
	}
	var lines []value.Value
	for line := range strings.Lines(v.Text()) {
		data, marked := strings.CutPrefix(line, eventData)
		item, err := value.Parse([]byte(data))
		if err != nil || marked != (media == eventStream) {
			item = value.Text(line)
		}
		lines = append(lines, item)
	}
	return value.List(lines), "lines"
}

const placeholder = "__redacted__"

// fitsRedacted reports whether got could be want, a text in which the recording has hidden a secret
// that the live redactor does not know.
func fitsRedacted(want, got value.Value) bool {
	if !strings.Contains(want.Text(), placeholder) || got.Text() == "" {
		return false
	}
	parts := strings.Split(want.Text(), placeholder)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	pattern, err := regexp.Compile(`\A` + strings.Join(parts, `[^\s"'<>]+`) + `\z`)
	return err == nil && pattern.MatchString(got.Text())
}
