package httpcompare

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
)

// compareOmittedBodies does what it can when only the size of a body is known, and perhaps its hash.
func (c *Comparer) compareOmittedBodies() {
	want, got := c.want.Body, c.got.Body
	// With a content coding or a setting, equal content can have another size and hash.
	coded := c.want.Header.Has("Content-Encoding") || c.got.Header.Has("Content-Encoding")
	exact := !coded && !c.opts.Scope.Loosens(bodyPath)
	switch {
	case want.Omitted == httpmsg.Withheld:
		c.skipDigests = true
		c.NoteWithheld(bodyPath)
	case c.opts.Scope.Matches(compare.Ignore, bodyPath):
		c.skipDigests = true
	case want.SHA256 != "" && want.SHA256 == hashOf(got):
	case want.Omitted != httpmsg.Missing && want.Len() >= 0 && exact && want.Len() != got.Len():
		c.Note(bodyPath, sizeChange(want.Len(), got.Len()))
	case want.SHA256 != "" && hashOf(got) != "" && exact:
		c.Note(bodyPath, "differs")
	case want.Omitted == "":
		c.NoteUnchecked("the live body is larger than the limit, so it could not be compared")
	default:
		c.NoteUnchecked(fmt.Sprintf("the recording does not hold the response's body (%s)", want.Omitted))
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

// bodies are those of two responses, decoded and with their origins normalized.
type bodies struct {
	wantText, gotText []byte
	want, got         value.Value
	wantType, gotType string
	undecodable       bool // the live one is not in its declared coding
}

func (c *Comparer) readBodies() {
	c.bodies = bodies{}
	c.skipDigests = false
	if c.want.Body.Omitted != "" || c.got.Body.Omitted != "" {
		return
	}
	b := &c.bodies
	wantPlain, _ := c.want.Decoded(c.opts.Limits) // redaction omits a body that it cannot decode
	gotPlain, err := c.got.Decoded(c.opts.Limits)
	b.undecodable = err != nil
	b.wantText = c.opts.Origins.Normalize(wantPlain)
	b.gotText = c.opts.Origins.Normalize(gotPlain)
	c.skipDigests = !bytes.Equal(wantPlain, gotPlain)

	c.arena.Reset()
	b.want, b.wantType = c.parse(b.wantText, &c.want.Message)
	if bytes.Equal(b.wantText, b.gotText) {
		b.got = b.want
		b.gotType = b.wantType
	} else {
		b.got, b.gotType = c.parse(b.gotText, &c.got.Message)
	}
}

// maxArenaBody is the size of the largest body that is parsed in a Comparer's own memory, which it keeps.
const maxArenaBody = 256 << 10

func (c *Comparer) parse(plain []byte, m *httpmsg.Message) (_ value.Value, bodyType string) {
	if len(plain) <= maxArenaBody && document.StartsJSON(plain) {
		if v, err := c.decoder.Decode(plain, &c.arena); err == nil {
			return v, httpmsg.TypeJSON
		}
	}
	return http1.BodyValue(plain, m.Header.Get("Content-Type"))
}

func (c *Comparer) compareBodies() {
	b := &c.bodies
	isBinary := b.wantType == httpmsg.TypeBytes && (b.want.Kind() != value.KindText || b.got.Kind() != value.KindText)
	switch {
	case b.undecodable:
		c.Note(bodyPath, "is not what its headers declare")
		return
	case b.wantType == b.gotType && !isBinary:
	case bytes.Equal(b.wantText, b.gotText), b.wantType == b.gotType && c.opts.Scope.Matches(compare.Ignore, bodyPath):
		return
	case len(b.wantText) == len(b.gotText):
		c.NoteValues(bodyPath, "differs", b.want, b.got)
		return
	default:
		c.NoteValues(bodyPath, sizeChange(int64(len(b.wantText)), int64(len(b.gotText))), b.want, b.got)
		return
	}
	before := c.Differences()
	c.Compare(bodyPath, proto.Content, b.wantType, b.want, b.got)
	accepted, exact := c.Accepted()
	if !exact {
		c.skipDigests = true
	}
	if c.Differences() == before && exact && !b.sameLayout(accepted) && !c.AllowsLayout(bodyPath, proto.Content) {
		c.Note(bodyPath, "has the same value in other bytes: spacing, key order or the spelling of a number")
	}
}
