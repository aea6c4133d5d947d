package postgres

import (
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
)

// A description is the columns of a result. The executions of a statement share one, with what is derived from it.
type description struct {
	columns []column

	encode sync.Once
	json   []byte
	named  atomic.Pointer[columnNames] // for the statement that last used it
}

type column struct {
	name     string
	oid      pgvalue.OID
	size     int16 // negative if the type's values vary in length
	modifier int32 // such as a varchar's limit, or -1
	table    uint32
	number   int16 // in the table
}

func textColumn(name string) column {
	return column{name: name, oid: pgtype.TextOID, size: -1, modifier: -1}
}

func describe(columns ...column) *description { return &description{columns: columns} }

// typeOf returns the type of a column, or 0. The description may be nil.
func (d *description) typeOf(i int) pgvalue.OID {
	if d == nil || i >= len(d.columns) {
		return 0
	}
	return d.columns[i].oid
}

// readDescription reads a RowDescription, with the formats that it announces.
func readDescription(body []byte, spelling *dialect) (_ *description, _ formats, ok bool) {
	var m pgproto3.RowDescription
	if m.Decode(body) != nil {
		return nil, "", false
	}
	columns := make([]column, len(m.Fields))
	var codes []byte
	for i, f := range m.Fields {
		columns[i] = column{
			name:     spelling.decode(string(f.Name)),
			oid:      f.DataTypeOID,
			size:     f.DataTypeSize,
			modifier: f.TypeModifier,
			table:    f.TableOID,
			number:   int16(f.TableAttributeNumber),
		}
		codes = be.AppendUint16(codes, uint16(f.Format))
	}
	return describe(columns...), formats(codes), true
}

func (d *description) appendMessage(dst []byte, codes formats, spelling *dialect) []byte {
	dst, start := beginMessage(dst, msgRowDescription)
	dst = be.AppendUint16(dst, uint16(len(d.columns)))
	for i, c := range d.columns {
		dst = appendCString(dst, spelling.encode(c.name))
		dst = be.AppendUint16(be.AppendUint32(dst, c.table), uint16(c.number))
		dst = be.AppendUint16(be.AppendUint32(dst, c.oid), uint16(c.size))
		dst = be.AppendUint16(be.AppendUint32(dst, uint32(c.modifier)), pgproto3.TextFormat)
		if codes.binary(i) {
			dst[len(dst)-1] = pgproto3.BinaryFormat
		}
	}
	return endMessage(dst, start)
}

func (d *description) appendJSON(dst []byte) []byte {
	d.encode.Do(func() {
		d.json = appendList(nil, d.columns, func(dst []byte, c column) []byte {
			o := object{buf: dst}
			o.numberUnless("modifier", int64(c.modifier), -1)
			o.key("name")
			o.buf = appendText(o.buf, c.name)
			o.numberUnless("number", int64(c.number), 0)
			o.numberUnless("size", int64(c.size), -1)
			o.numberUnless("table", int64(c.table), 0)
			o.key("type")
			o.buf = strconv.AppendUint(o.buf, uint64(c.oid), 10)
			return o.end()
		})
	})
	return append(dst, d.json...)
}
