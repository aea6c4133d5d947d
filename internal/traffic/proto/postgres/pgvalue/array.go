package pgvalue

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/value"
)

// arrayTypes gives the type of an array's elements.
var arrayTypes = map[OID]OID{
	pgtype.BoolArrayOID:        pgtype.BoolOID,
	pgtype.ByteaArrayOID:       pgtype.ByteaOID,
	pgtype.QCharArrayOID:       pgtype.QCharOID,
	pgtype.NameArrayOID:        pgtype.NameOID,
	pgtype.Int2ArrayOID:        pgtype.Int2OID,
	pgtype.Int4ArrayOID:        pgtype.Int4OID,
	pgtype.Int8ArrayOID:        pgtype.Int8OID,
	pgtype.OIDArrayOID:         pgtype.OIDOID,
	pgtype.TextArrayOID:        pgtype.TextOID,
	pgtype.VarcharArrayOID:     pgtype.VarcharOID,
	pgtype.BPCharArrayOID:      pgtype.BPCharOID,
	pgtype.Float4ArrayOID:      pgtype.Float4OID,
	pgtype.Float8ArrayOID:      pgtype.Float8OID,
	pgtype.NumericArrayOID:     pgtype.NumericOID,
	pgtype.DateArrayOID:        pgtype.DateOID,
	pgtype.TimeArrayOID:        pgtype.TimeOID,
	pgtype.TimetzArrayOID:      pgtype.TimetzOID,
	pgtype.TimestampArrayOID:   pgtype.TimestampOID,
	pgtype.TimestamptzArrayOID: pgtype.TimestamptzOID,
	pgtype.IntervalArrayOID:    pgtype.IntervalOID,
	pgtype.UUIDArrayOID:        pgtype.UUIDOID,
	pgtype.JSONArrayOID:        pgtype.JSONOID,
	pgtype.JSONBArrayOID:       pgtype.JSONBOID,
	pgtype.XMLArrayOID:         pgtype.XMLOID,
	pgtype.InetArrayOID:        pgtype.InetOID,
	pgtype.CIDRArrayOID:        pgtype.CIDROID,
	pgtype.MacaddrArrayOID:     pgtype.MacaddrOID,
	pgtype.BitArrayOID:         pgtype.BitOID,
	pgtype.VarbitArrayOID:      pgtype.VarbitOID,
	pgtype.PointArrayOID:       pgtype.PointOID,
	pgtype.Int4rangeArrayOID:   pgtype.Int4rangeOID,
	pgtype.Int8rangeArrayOID:   pgtype.Int8rangeOID,
	pgtype.NumrangeArrayOID:    pgtype.NumrangeOID,
	pgtype.DaterangeArrayOID:   pgtype.DaterangeOID,
	pgtype.TsrangeArrayOID:     pgtype.TsrangeOID,
	pgtype.TstzrangeArrayOID:   pgtype.TstzrangeOID,
}

const (
	maxDimensions = 6
	nullLength    = 1<<32 - 1
)

// An Array has its elements as text, row by row.
type Array pgtype.Array[pgtype.Text]

// ParseArray reads an array's text, such as {1,NULL,"a b"}.
func ParseArray(text string) (_ Array, ok bool) {
	if !strings.HasSuffix(text, "}") || strings.HasPrefix(text, strings.Repeat("{", maxDimensions+1)) {
		return Array{}, false
	}
	m := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(m)
	// pgtype trusts the server, and indexes past the end of some malformed arrays.
	defer func() { ok = recover() == nil && ok }()
	if !strings.HasPrefix(text, "{") && !boundsFit(text) {
		return Array{}, false
	}
	var a pgtype.Array[pgtype.Text]
	if m.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &a) != nil {
		return Array{}, false
	}
	return Array(a), elementCount(a.Dims, len(text)) == len(a.Elements)
}

// boundsFit reports whether text starts with bounds, such as [0:2]=, that promise no more elements than it can have.
func boundsFit(text string) bool {
	s := newScanner(text)
	var dims []pgtype.ArrayDimension
	for s.ok && len(dims) < maxDimensions && s.take("[") {
		lower := s.sign() * s.number(1, 9)
		s.require(s.take(":"))
		upper := s.sign() * s.number(1, 9)
		s.require(s.take("]"))
		dims = append(dims, pgtype.ArrayDimension{Length: int32(upper - lower + 1)})
	}
	return s.ok && s.take("=") && elementCount(dims, len(text)) > 0
}

// elementCount returns how many elements an array has, or -1 if that is over limit or the dimensions are not valid.
func elementCount(dims []pgtype.ArrayDimension, limit int) int {
	count := min(len(dims), 1)
	for _, d := range dims {
		count *= int(d.Length)
		if d.Length <= 0 || count > limit || len(dims) > maxDimensions {
			return -1
		}
	}
	return count
}

// Append appends the array's text.
func (a Array) Append(dst []byte) []byte { return a.appendText(dst, false) }

// AppendQuoted is [Array.Append] with every element but NULL in quotes.
func (a Array) AppendQuoted(dst []byte) []byte { return a.appendText(dst, true) }

func (a Array) appendText(dst []byte, quoted bool) []byte {
	if len(a.Elements) == 0 {
		return append(dst, "{}"...)
	}
	var bounds []byte
	usual := true
	for _, d := range a.Dims {
		bounds = fmt.Appendf(bounds, "[%d:%d]", d.LowerBound, d.LowerBound+d.Length-1)
		usual = usual && d.LowerBound == 1
	}
	if !usual {
		dst = append(append(dst, bounds...), '=')
	}
	return appendDimension(dst, a.Dims, a.Elements, quoted)
}

func appendDimension(dst []byte, dims []pgtype.ArrayDimension, elements []pgtype.Text, quoted bool) []byte {
	if len(dims) == 0 {
		return appendElement(dst, elements[0], quoted)
	}
	step := len(elements) / int(dims[0].Length)
	separator := byte('{')
	for i := 0; i < len(elements); i += step {
		dst = appendDimension(append(dst, separator), dims[1:], elements[i:i+step], quoted)
		separator = ','
	}
	return append(dst, '}')
}

func appendElement(dst []byte, element pgtype.Text, quoted bool) []byte {
	text := element.String
	switch {
	case !element.Valid:
		return append(dst, "NULL"...)
	case !quoted && text != "" && !strings.EqualFold(text, "NULL") && !strings.ContainsAny(text, "{},\"\\ \t\n\r\v\f"):
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for i := range len(text) {
		if text[i] == '"' || text[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, text[i])
	}
	return append(dst, '"')
}

// arrayCodec converts an array, whose binary form is the number of dimensions, whether it has a NULL, the type of its
// elements, the length and the lower bound of each dimension, and the elements with their lengths.
func arrayCodec(element OID) *codec {
	return &codec{
		text: func(dst, src []byte, zone *time.Location) ([]byte, bool) {
			a, ok := decodeArray(element, src, zone)
			if !ok {
				return dst, false
			}
			return a.Append(dst), true
		},
		binary: func(dst []byte, text string) ([]byte, bool) {
			a, ok := ParseArray(text)
			if !ok {
				return dst, false
			}
			dst = be.AppendUint32(dst, uint32(len(a.Dims)))
			hasNull := len(dst) + 3
			dst = be.AppendUint32(be.AppendUint32(dst, 0), element)
			for _, d := range a.Dims {
				dst = be.AppendUint32(be.AppendUint32(dst, uint32(d.Length)), uint32(d.LowerBound))
			}
			for _, e := range a.Elements {
				if !e.Valid {
					dst[hasNull] = 1
					dst = be.AppendUint32(dst, nullLength)
				} else if dst, ok = appendWithLength(dst, element, e.String); !ok {
					break
				}
			}
			return dst, ok
		},
	}
}

func decodeArray(element OID, src []byte, zone *time.Location) (a Array, ok bool) {
	if len(src) < 12 || be.Uint32(src) > maxDimensions || len(src) < 12+8*int(be.Uint32(src)) {
		return a, false
	}
	rest := src[12:]
	for range be.Uint32(src) {
		d := pgtype.ArrayDimension{Length: int32(be.Uint32(rest)), LowerBound: int32(be.Uint32(rest[4:]))}
		if d.Length == 0 {
			return Array{}, true // how some drivers spell an empty array
		}
		a.Dims = append(a.Dims, d)
		rest = rest[8:]
	}
	count := elementCount(a.Dims, len(rest)/4)
	if count < 0 {
		return a, false
	}
	a.Elements = make([]pgtype.Text, count)
	var texts []byte
	for i := range a.Elements {
		if len(rest) >= 4 && be.Uint32(rest) == nullLength {
			rest = rest[4:]
			continue
		}
		start := len(texts)
		if texts, rest, ok = cutWithLength(texts, element, rest, zone); !ok {
			return a, false
		}
		a.Elements[i] = pgtype.Text{String: value.AsString(texts[start:]), Valid: true}
	}
	return a, len(rest) == 0
}

// appendWithLength appends a value in binary, after its length.
func appendWithLength(dst []byte, oid OID, text string) ([]byte, bool) {
	start := len(dst)
	dst, ok := AppendBinary(be.AppendUint32(dst, 0), oid, text)
	be.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst, ok
}

// cutWithLength appends the text of the value that src starts with, after its length.
func cutWithLength(dst []byte, oid OID, src []byte, zone *time.Location) (_, rest []byte, ok bool) {
	if len(src) < 4 || uint64(be.Uint32(src)) > uint64(len(src)-4) {
		return dst, nil, false
	}
	end := 4 + int(be.Uint32(src))
	dst, ok = AppendText(dst, oid, src[4:end], zone)
	return dst, src[end:], ok
}
