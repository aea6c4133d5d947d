package recording

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// The forms of an attachment, as a tape names them.
const (
	formText   = "text"
	formBase64 = "base64"
)

// entryStart is how every operation's line starts, since canonical JSON sorts its members.
const entryStart = `{"ability":`

// An Encoder writes the lines of operations. It is not safe for concurrent use.
type Encoder struct {
	// AttachFrom is the size in bytes from which a [Part] is stored as an attachment.
	AttachFrom int
	// Attach must store data durably under its hash before it returns. See [AttachmentPath].
	Attach func(sum Digest, data []byte) error

	parts []Part // reused
}

// Append appends op as a tape entry in canonical JSON, with no line end. After an error it returns dst as it was.
func (e *Encoder) Append(dst []byte, op *Operation) ([]byte, error) {
	if err := op.check(); err != nil {
		return dst, err
	}
	e.parts = op.Exchange.AppendParts(e.parts[:0])
	defer clear(e.parts) // so that they do not keep op alive
	large := slices.DeleteFunc(e.parts, func(p Part) bool { return len(*p.Data) < e.AttachFrom })
	if len(large) == 0 {
		return appendEntry(dst, op), nil
	}
	return e.appendWithAttachments(dst, op, large)
}

// appendEntry is written by hand because the recorder calls it for every operation, and it allocates nothing.
// bench/record measures that path.
func appendEntry(dst []byte, op *Operation) []byte {
	text := func(key, s string) {
		dst = append(dst, key...)
		dst = value.AppendString(dst, strings.ToValidUTF8(s, "\ufffd"))
	}
	number := func(key string, n int64) {
		dst = append(dst, key...)
		dst = strconv.AppendInt(dst, n, 10)
	}
	ability, opName := op.Exchange.Kind()
	answered := op.Exchange.HasResponse()

	text(entryStart, ability)
	dst = op.Exchange.AppendArgs(append(dst, `,"args":`...))
	number(`,"connection":`, op.Connection)
	text(`,"destination":`, op.Destination)
	text(`,"direction":`, string(op.Direction))
	number(`,"duration_us":`, max(0, op.Duration.Microseconds()))
	if !answered {
		text(`,"error":{"message":`, op.Reason)
		dst = append(dst, '}')
	}
	text(`,"op":`, opName)
	if answered {
		if op.Reason != "" {
			text(`,"reason":`, op.Reason)
		}
		dst = op.Exchange.AppendResult(append(dst, `,"result":`...))
	}
	dst = appendSecrets(dst, op.Secrets)
	number(`,"seq":`, int64(op.Seq))
	number(`,"start_us":`, op.Start.UnixMicro())
	text(`,"state":`, string(op.State))
	return append(dst, '}')
}

// appendWithAttachments appends the same line that [tape.Entry.Spill] would produce, without first making several
// copies of each large part as JSON.
func (e *Encoder) appendWithAttachments(dst []byte, op *Operation, large []Part) ([]byte, error) {
	var attachments []tape.Attachment
	for _, part := range large {
		data := *part.Data
		a := tape.Attachment{Path: part.Path, Form: formBase64, SHA256: sha256.Sum256(data), Size: int64(len(data))}
		if utf8.Valid(data) {
			a.Form = formText
		}
		if err := e.Attach(a.SHA256, data); err != nil {
			return dst, err
		}
		attachments = append(attachments, a)
		// The part is cut to one byte while the line is encoded. An empty one would lose the members that
		// describe it, such as its chunk sizes.
		*part.Data = data[:1]
		defer func() { *part.Data = data }()
	}
	line, err := value.Parse(appendEntry(nil, op))
	if err != nil {
		return dst, err
	}
	for _, a := range attachments {
		message, member, _ := strings.Cut(a.Path, ".")
		line = line.With(message, line.Field(message).With(member, value.Value{}))
	}
	entry, err := tape.ParseEntry(value.AppendJSON(nil, line))
	if err != nil {
		return dst, err
	}
	entry.Attachments = attachments
	return entry.AppendJSON(dst)
}
