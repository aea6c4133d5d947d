package postgres

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"

	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
	"github.com/reprise/reprise/internal/value"
)

// A dialect is what a connection's parameters say about the spelling of its values. It converts between the values on
// the wire and cells, which are in UTF-8 and do not depend on the format that the client chose.
type dialect struct {
	zone    *time.Location
	charset encoding.Encoding // nil if the bytes are to be left as they are
	scratch []byte
}

// set takes note of a ParameterStatus.
func (d *dialect) set(name, setting string) {
	switch name {
	case "TimeZone":
		d.zone = pgvalue.Zone(setting)
	case "client_encoding":
		d.charset = charsets[charsetKey(setting)]
	}
}

// charsetKey returns the name of an encoding as the server compares it.
func charsetKey(name string) string {
	return strings.ToUpper(strings.NewReplacer("_", "", "-", "", "'", "").Replace(name))
}

var charsets = map[string]encoding.Encoding{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3,
	"LATIN4": charmap.ISO8859_4, "LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10,
	"LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14, "LATIN9": charmap.ISO8859_15,
	"LATIN10": charmap.ISO8859_16, "ISO88595": charmap.ISO8859_5, "ISO88596": charmap.ISO8859_6,
	"ISO88597": charmap.ISO8859_7, "ISO88598": charmap.ISO8859_8, "KOI8R": charmap.KOI8R, "KOI8U": charmap.KOI8U,
	"WIN866": charmap.CodePage866, "WIN874": charmap.Windows874, "WIN1250": charmap.Windows1250,
	"WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252, "WIN1253": charmap.Windows1253,
	"WIN1254": charmap.Windows1254, "WIN1255": charmap.Windows1255, "WIN1256": charmap.Windows1256,
	"WIN1257": charmap.Windows1257, "WIN1258": charmap.Windows1258,
	"SJIS": japanese.ShiftJIS, "EUCJP": japanese.EUCJP, "EUCKR": korean.EUCKR, "UHC": korean.EUCKR,
	"GBK": simplifiedchinese.GBK, "EUCCN": simplifiedchinese.GBK, "GB18030": simplifiedchinese.GB18030,
	"BIG5": traditionalchinese.Big5,
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// decode returns the client's text in UTF-8, or as it is if that would not convert back.
func (d *dialect) decode(text string) string {
	if d.charset == nil || isASCII(text) {
		return text
	}
	decoded, err := d.charset.NewDecoder().String(text)
	if err != nil || d.encode(decoded) != text {
		return text
	}
	return decoded
}

// encode is the inverse of decode.
func (d *dialect) encode(text string) string {
	if d.charset == nil || isASCII(text) || !utf8.ValidString(text) {
		return text
	}
	encoded, _ := encoding.ReplaceUnsupported(d.charset.NewEncoder()).String(text) // it has no other way to fail
	return encoded
}

// result converts a field of a row. The cell is valid until the next call, and no longer than data.
func (d *dialect) result(oid pgvalue.OID, binary bool, data string) cell {
	var ok bool
	switch {
	case binary && oid == pgtype.ByteaOID:
		return cell{binaryCell, data}
	case binary:
		if d.scratch, ok = pgvalue.AppendExactText(d.spare(), oid, value.AsBytes(data), d.zone); !ok {
			return cell{binaryCell, data}
		}
		data = value.AsString(d.scratch)
	case oid == pgtype.ByteaOID:
		if d.scratch, ok = pgvalue.AppendBytea(d.spare(), data); ok {
			return cell{binaryCell, value.AsString(d.scratch)}
		}
	}
	return cell{textCell, d.decode(data)}
}

func (d *dialect) spare() []byte {
	if cap(d.scratch) > spoolFrom {
		return nil
	}
	return d.scratch[:0]
}

// param converts a value that the client sent, so that it is the same in text and in binary. declared is the type that
// the client named, and inferred the one that the server has described, if any.
//
// Text is respelled only by the declared type. Whether a driver has asked for a description depends on its cache, and
// must not change a statement's identity.
func (d *dialect) param(declared, inferred pgvalue.OID, binary bool, data string) cell {
	oid := declared
	if oid == 0 {
		oid = inferred
	}
	switch {
	case oid == pgtype.ByteaOID:
		c := d.result(oid, binary, data)
		if !binary {
			c.data = strings.Clone(c.data)
		}
		return c
	case binary:
		var ok bool
		if d.scratch, ok = pgvalue.AppendText(d.spare(), oid, value.AsBytes(data), time.UTC); !ok {
			return cell{binaryCell, data}
		}
		return cell{textCell, d.decode(string(d.scratch))}
	case declared != 0:
		return cell{textCell, pgvalue.Canonical(declared, d.decode(data))}
	case pgvalue.IsText(inferred):
		return cell{textCell, d.decode(data)}
	}
	return cell{textCell, pgvalue.RespellTimestamp(d.decode(data))}
}

// appendField appends a cell that is not NULL in the format that the client asks for. ok is false if it cannot.
func (d *dialect) appendField(dst []byte, oid pgvalue.OID, binary bool, c cell) (_ []byte, ok bool) {
	// An enum is its label in both formats. Nothing on the wire tells one from the other types that users define, but
	// their text starts with a bracket or a quote, and their binary form has small numbers in it.
	mayBeEnum := oid >= pgvalue.FirstUserOID || oid == 0
	switch {
	case c.kind != binaryCell && !binary:
		return append(dst, d.encode(c.data)...), true
	case c.kind == binaryCell && binary:
		return append(dst, c.data...), true
	case !mayBeEnum && binary:
		return pgvalue.AppendBinary(dst, oid, d.encode(c.data))
	case !mayBeEnum:
		return pgvalue.AppendText(dst, oid, value.AsBytes(c.data), d.zone)
	case binary:
		return append(dst, d.encode(c.data)...), strings.IndexAny(c.data, `({["`) != 0
	}
	return append(dst, c.data...), !strings.ContainsFunc(c.data, func(r rune) bool { return r < ' ' })
}
