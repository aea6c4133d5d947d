package sqltape

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/reprise/reprise/tape/internal/stored"
)

// A resultSet is the result of "query".
type resultSet struct {
	Columns []column      `json:"columns"`
	Rows    [][]cell      `json:"rows,omitzero"`
	Error   *stored.Error `json:"error,omitzero"` // what ended the rows early
	Next    *resultSet    `json:"next,omitzero"`
}

// A column has nil for what the driver does not report.
type column struct {
	Name     stored.Data `json:"name"`
	Type     string      `json:"type,omitzero"`
	ScanType string      `json:"scan_type,omitzero"`
	Nullable *bool       `json:"nullable,omitzero"`
	Length   *int64      `json:"length,omitzero"`
	Decimal  *[2]int64   `json:"decimal,omitzero"` // precision and scale
}

// scanTypes are the types that can be named on a tape. Any other is replayed as any.
var scanTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, v := range []any{
		false, "", []byte{}, time.Time{}, float32(0), float64(0),
		0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		sql.RawBytes{}, sql.NullBool{}, sql.NullByte{}, sql.NullFloat64{}, sql.NullInt16{},
		sql.NullInt32{}, sql.NullInt64{}, sql.NullString{}, sql.NullTime{},
	} {
		types[reflect.TypeOf(v).String()] = reflect.TypeOf(v)
	}
	return types
}()

func columnOf(live *sql.ColumnType) column {
	c := column{Name: stored.Data(live.Name()), Type: live.DatabaseTypeName()}
	if t := live.ScanType(); t != nil && scanTypes[t.String()] == t {
		c.ScanType = t.String()
	}
	if nullable, ok := live.Nullable(); ok {
		c.Nullable = &nullable
	}
	if length, ok := live.Length(); ok {
		c.Length = &length
	}
	if precision, scale, ok := live.DecimalSize(); ok {
		c.Decimal = &[2]int64{precision, scale}
	}
	return c
}

// readRows reads every result set. own is [Options.Errors].
func readRows(live *sql.Rows, own []error) (*resultSet, error) {
	first := new(resultSet)
	room := stored.MaxSize
	for set := first; ; set = set.Next {
		if err := set.read(live, &room); err != nil {
			return nil, err
		}
		if live.Err() != nil || !live.NextResultSet() {
			if err := live.Err(); err != nil {
				set.Error = stored.Capture(err, own)
			}
			return first, nil
		}
		set.Next = new(resultSet)
	}
}

// cellSize is what a cell is counted as, besides its text.
const cellSize = 16

// read reads one result set, and subtracts its size from *room.
func (s *resultSet) read(live *sql.Rows, room *int) error {
	types, err := live.ColumnTypes()
	if err != nil {
		return err
	}
	for _, t := range types {
		s.Columns = append(s.Columns, columnOf(t))
	}
	values := make([]any, len(types))
	targets := make([]any, len(types))
	for i := range values {
		targets[i] = &values[i]
	}
	for live.Next() {
		if err := live.Scan(targets...); err != nil {
			return err
		}
		row := make([]cell, len(values))
		*room -= cellSize * (1 + len(row))
		for i, v := range values {
			row[i].v = v
			switch v := v.(type) {
			case string:
				*room -= len(v)
			case []byte:
				*room -= len(v)
			}
		}
		if *room < 0 {
			return fmt.Errorf("sqltape: the query's rows are larger than the limit of %d MiB; add a LIMIT",
				stored.MaxSize>>20)
		}
		s.Rows = append(s.Rows, row)
	}
	return nil
}

// rows serves result sets, live and replayed.
type rows struct {
	set  *resultSet
	next int
	own  []error
}

func newRows(set *resultSet, own []error) *rows {
	if set == nil {
		set = new(resultSet)
	}
	return &rows{set: set, own: own}
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.set.Columns))
	for i, c := range r.set.Columns {
		names[i] = string(c.Name)
	}
	return names
}

func (r *rows) Next(dest []driver.Value) error {
	if r.next == len(r.set.Rows) {
		if r.set.Error != nil {
			return r.set.Error.Serve(r.own)
		}
		return io.EOF
	}
	row := r.set.Rows[r.next]
	r.next++
	if len(row) != len(dest) {
		return fmt.Errorf("sqltape: recorded row %d has %d values for %d columns", r.next, len(row), len(dest))
	}
	for i, c := range row {
		dest[i] = c.v
	}
	return nil
}

func (r *rows) Close() error { return nil }

func (r *rows) HasNextResultSet() bool { return r.set.Next != nil }

func (r *rows) NextResultSet() error {
	if r.set.Next == nil {
		return io.EOF
	}
	r.set = r.set.Next
	r.next = 0
	return nil
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.set.Columns[i].Type }

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	if t := scanTypes[r.set.Columns[i].ScanType]; t != nil {
		return t
	}
	return reflect.TypeFor[any]()
}

func (r *rows) ColumnTypeNullable(i int) (nullable, ok bool) { return known(r.set.Columns[i].Nullable) }

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) { return known(r.set.Columns[i].Length) }

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	decimal, ok := known(r.set.Columns[i].Decimal)
	return decimal[0], decimal[1], ok
}

func known[T any](p *T) (v T, ok bool) {
	if p == nil {
		return v, false
	}
	return *p, true
}
