// Package pgvalue converts PostgreSQL's values between their binary form and the text that the server prints for them
// under its default settings. Start with [AppendText] and [AppendBinary].
//
// The common types are converted here and not by pgtype, whose text is valid input but is not what the server prints,
// and which goes through a Go value and several allocations for each cell.
package pgvalue

import (
	"bytes"
	"encoding/hex"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/value"
)

// An OID identifies a type. Zero means that the type is not known.
type OID = uint32

// FirstUserOID is the lowest OID that a type of the user's or of an extension can have.
const FirstUserOID = 16384

// A codec converts one type. Each function reports whether its input was valid.
type codec struct {
	text   func(dst, src []byte, zone *time.Location) ([]byte, bool)
	binary func(dst []byte, text string) ([]byte, bool)
	// exact is true if every valid binary value converts back to itself, so that nobody need check.
	exact bool
}

// codecs is filled in by init, since the codecs of arrays and ranges refer to it.
var codecs map[OID]*codec

func init() {
	plain := &codec{text: plainText, binary: plainBinary, exact: true}
	unsigned := &codec{text: uint32Text, binary: uint32Binary, exact: true}
	codecs = map[OID]*codec{
		pgtype.BoolOID:        {text: boolText, binary: boolBinary},
		pgtype.ByteaOID:       {text: byteaText, binary: AppendBytea, exact: true},
		pgtype.Int2OID:        intCodec(2),
		pgtype.Int4OID:        intCodec(4),
		pgtype.Int8OID:        intCodec(8),
		pgtype.OIDOID:         unsigned,
		pgtype.XIDOID:         unsigned,
		pgtype.CIDOID:         unsigned,
		pgtype.Float4OID:      floatCodec(32),
		pgtype.Float8OID:      floatCodec(64),
		pgtype.NumericOID:     {text: numericText, binary: numericBinary},
		pgtype.TextOID:        plain,
		pgtype.VarcharOID:     plain,
		pgtype.BPCharOID:      plain,
		pgtype.NameOID:        plain,
		pgtype.UnknownOID:     plain,
		pgtype.JSONOID:        plain,
		pgtype.XMLOID:         plain,
		refcursorOID:          plain,
		voidOID:               plain,
		pgtype.QCharOID:       {text: charText, binary: charBinary},
		pgtype.JSONBOID:       {text: versionedText, binary: versionedBinary, exact: true},
		pgtype.JSONPathOID:    {text: versionedText, binary: versionedBinary, exact: true},
		pgtype.UUIDOID:        {text: uuidText, binary: uuidBinary, exact: true},
		pgtype.DateOID:        {text: dateText, binary: dateBinary},
		pgtype.TimeOID:        {text: timeText, binary: timeBinary},
		pgtype.TimetzOID:      {text: timetzText, binary: timetzBinary},
		pgtype.TimestampOID:   timestampCodec(false),
		pgtype.TimestamptzOID: timestampCodec(true),
		pgtype.IntervalOID:    {text: intervalText, binary: intervalBinary},
		pgtype.InetOID:        addressCodec(false),
		pgtype.CIDROID:        addressCodec(true),
		pgtype.Int4rangeOID:   rangeCodec(pgtype.Int4OID),
		pgtype.Int8rangeOID:   rangeCodec(pgtype.Int8OID),
		pgtype.NumrangeOID:    rangeCodec(pgtype.NumericOID),
		pgtype.DaterangeOID:   rangeCodec(pgtype.DateOID),
		pgtype.TsrangeOID:     rangeCodec(pgtype.TimestampOID),
		pgtype.TstzrangeOID:   rangeCodec(pgtype.TimestamptzOID),
	}
	for _, oid := range []OID{
		pgtype.PointOID, pgtype.BoxOID, pgtype.LsegOID, pgtype.LineOID, pgtype.CircleOID,
		pgtype.BitOID, pgtype.VarbitOID, pgtype.MacaddrOID, pgtype.Macaddr8OID, pgtype.TIDOID,
	} {
		codecs[oid] = libraryCodec(oid)
	}
	for array, element := range arrayTypes {
		codecs[array] = arrayCodec(element)
	}
}

// The types for which pgtype has no constant.
const (
	refcursorOID = 1790
	voidOID      = 2278
)

// AppendText appends the text of a binary value. A timestamptz is given in zone. ok is false if the type is not known
// or src is not valid for it.
func AppendText(dst []byte, oid OID, src []byte, zone *time.Location) (_ []byte, ok bool) {
	c := codecs[oid]
	if c == nil {
		return dst, false
	}
	out, ok := c.text(dst, src, zone)
	if !ok {
		return dst, false
	}
	return out, true
}

// AppendExactText is [AppendText], but also fails unless [AppendBinary] would give src back.
func AppendExactText(dst []byte, oid OID, src []byte, zone *time.Location) (_ []byte, ok bool) {
	out, ok := AppendText(dst, oid, src, zone)
	if !ok || codecs[oid].exact {
		return out, ok
	}
	both, ok := codecs[oid].binary(out, value.AsString(out[len(dst):]))
	if !ok || !bytes.Equal(both[len(out):], src) {
		return dst, false
	}
	return both[:len(out)], true
}

// AppendBinary appends the binary form of a value's text. ok is false if the type is not known, or if the text is not
// in one of the spellings that the server and drivers produce.
func AppendBinary(dst []byte, oid OID, text string) (_ []byte, ok bool) {
	c := codecs[oid]
	if c == nil {
		return dst, false
	}
	out, ok := c.binary(dst, text)
	if !ok {
		return dst, false
	}
	return out, true
}

// Canonical returns the text that the server would print, in UTC, for what a client spelled as text. It returns text
// itself if it cannot tell.
func Canonical(oid OID, text string) string {
	if IsText(oid) {
		return text
	}
	var scratch [96]byte
	binary, ok := AppendBinary(scratch[:0], oid, text)
	if !ok {
		return text
	}
	both, ok := AppendText(binary, oid, binary, time.UTC)
	if !ok || string(both[len(binary):]) == text {
		return text
	}
	return string(both[len(binary):])
}

// IsText reports whether a type's values are characters, in the client's encoding also when they are sent in binary.
func IsText(oid OID) bool {
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.NameOID, pgtype.UnknownOID,
		pgtype.JSONOID, pgtype.JSONBOID, pgtype.JSONPathOID, pgtype.XMLOID:
		return true
	}
	return false
}

func plainText(dst, src []byte, _ *time.Location) ([]byte, bool) { return append(dst, src...), true }

func plainBinary(dst []byte, text string) ([]byte, bool) { return append(dst, text...), true }

// versionedText is for a type whose binary form is the byte 1 and then its text.
func versionedText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	text, ok := bytes.CutPrefix(src, []byte{1})
	return append(dst, text...), ok
}

func versionedBinary(dst []byte, text string) ([]byte, bool) {
	return append(append(dst, 1), text...), true
}

func charText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	return append(dst, bytes.TrimSuffix(src, []byte{0})...), len(src) == 1 && src[0] < 0x80
}

func charBinary(dst []byte, text string) ([]byte, bool) {
	if text == "" {
		return append(dst, 0), true
	}
	return append(dst, text...), len(text) == 1
}

func boolText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) == 1 && src[0] == 0 {
		return append(dst, 'f'), true
	}
	return append(dst, 't'), len(src) == 1
}

func boolBinary(dst []byte, text string) ([]byte, bool) {
	switch strings.ToLower(text) {
	case "t", "true", "y", "yes", "on", "1":
		return append(dst, 1), true
	case "f", "false", "n", "no", "off", "0":
		return append(dst, 0), true
	}
	return dst, false
}

func byteaText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	return hex.AppendEncode(append(dst, `\x`...), src), true
}

// AppendBytea appends the bytes that a bytea's text stands for, in the hex format or the escape format.
func AppendBytea(dst []byte, text string) (_ []byte, ok bool) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		out, err := hex.AppendDecode(dst, value.AsBytes(digits))
		return out, err == nil
	}
	for {
		before, rest, found := strings.Cut(text, `\`)
		dst = append(dst, before...)
		switch {
		case !found:
			return dst, true
		case strings.HasPrefix(rest, `\`):
			dst = append(dst, '\\')
			text = rest[1:]
		case len(rest) >= 3 && rest[0] <= '3' && strings.Trim(rest[:3], "01234567") == "":
			dst = append(dst, (rest[0]-'0')<<6|(rest[1]-'0')<<3|(rest[2]-'0'))
			text = rest[3:]
		default:
			return dst, false
		}
	}
}

func uuidText(dst, src []byte, _ *time.Location) ([]byte, bool) {
	if len(src) != 16 {
		return dst, false
	}
	for _, group := range [...][]byte{src[:4], src[4:6], src[6:8], src[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, src[10:]), true
}

func uuidBinary(dst []byte, text string) ([]byte, bool) {
	digits := strings.ReplaceAll(text, "-", "")
	out, err := hex.AppendDecode(dst, value.AsBytes(digits))
	return out, err == nil && len(digits) == 32
}

// typeMaps holds pgtype's registries, which are not safe for concurrent use.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// libraryCodec leaves a rare type to pgtype.
func libraryCodec(oid OID) *codec {
	convert := func(dst, src []byte, from, to int16) (_ []byte, ok bool) {
		m := typeMaps.Get().(*pgtype.Map)
		defer typeMaps.Put(m)
		// pgtype trusts the server, and indexes past the end of some malformed values. These bytes come from anywhere.
		defer func() { ok = recover() == nil && ok }()
		t, ok := m.TypeForOID(oid)
		if !ok {
			return dst, false
		}
		v, err := t.Codec.DecodeValue(m, oid, from, src)
		if err != nil || v == nil {
			return dst, false
		}
		if bits, ok := v.(pgtype.Bits); ok && int(bits.Len) > 8*len(bits.Bytes) {
			return dst, false
		}
		out, err := m.Encode(oid, to, v, []byte{})
		return append(dst, out...), err == nil && out != nil
	}
	return &codec{
		text: func(dst, src []byte, _ *time.Location) ([]byte, bool) {
			return convert(dst, src, pgtype.BinaryFormatCode, pgtype.TextFormatCode)
		},
		binary: func(dst []byte, text string) ([]byte, bool) {
			return convert(dst, []byte(text), pgtype.TextFormatCode, pgtype.BinaryFormatCode)
		},
	}
}
