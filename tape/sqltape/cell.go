package sqltape

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/stored"
)

// A cell is a value that a driver takes or gives. NULL, booleans, int64 and UTF-8
// strings are themselves in JSON. Any other is an object that names its type.
type cell struct{ v driver.Value }

func tagged(tag string, v value.Value) value.Value {
	return value.Record(value.Field{Key: tag, Value: v})
}

func (c cell) MarshalJSON() ([]byte, error) {
	var out value.Value
	switch v := c.v.(type) {
	case nil:
	case bool:
		out = value.Bool(v)
	case int64, int32, int16, int8, int:
		out = value.Int(reflect.ValueOf(v).Int())
	case uint64, uint32, uint16, uint8, uint:
		out = tagged("uint", value.Text(fmt.Sprint(v)))
	case float64:
		out = tagged("float", value.Text(strconv.FormatFloat(v, 'g', -1, 64)))
	case float32:
		out = tagged("float32", value.Text(strconv.FormatFloat(float64(v), 'g', -1, 32)))
	case string:
		out = stored.Bytes(v)
	case []byte:
		out = tagged("bytes", stored.Bytes(string(v)))
		if v == nil {
			out = tagged("bytes", value.Value{})
		}
	case time.Time:
		return stored.Instant(v).MarshalJSON()
	default:
		return nil, fmt.Errorf("sqltape cannot store a %T", v)
	}
	return value.AppendJSON(nil, out), nil
}

var errCell = errors.New("not a value that sqltape stores")

func (c *cell) UnmarshalJSON(text []byte) error {
	v, err := value.Parse(text)
	if err != nil {
		return err
	}
	ok := true
	switch kind := v.Kind(); {
	case kind == value.KindNil:
		c.v = nil
	case kind == value.KindBool:
		c.v = v.Bool()
	case kind == value.KindNumber:
		c.v, ok = v.Int64()
	case kind == value.KindText || has(v, "base64"):
		c.v, ok = stored.ParseBytes(v)
	case has(v, "bytes") && v.Field("bytes").IsNil():
		c.v = []byte(nil)
	case has(v, "bytes"):
		var data string
		data, ok = stored.ParseBytes(v.Field("bytes"))
		c.v = []byte(data)
	case has(v, "uint"):
		c.v, err = strconv.ParseUint(v.Field("uint").Text(), 10, 64)
	case has(v, "float"):
		c.v, err = strconv.ParseFloat(v.Field("float").Text(), 64)
	case has(v, "float32"):
		var f float64
		f, err = strconv.ParseFloat(v.Field("float32").Text(), 32)
		c.v = float32(f)
	default:
		var t stored.Instant
		err = t.UnmarshalJSON(text)
		c.v = time.Time(t)
	}
	if !ok || err != nil {
		return errCell
	}
	return nil
}

func has(v value.Value, key string) bool {
	_, ok := v.Get(key)
	return ok
}

// An argument is only ever compared, so it need not be read back.
type argument = tape.Value

// argumentOf describes arg without the real driver, which replay does not have.
func argumentOf(arg driver.NamedValue) (argument, error) {
	var described any
	converted, err := driver.DefaultParameterConverter.ConvertValue(arg.Value)
	_, isValuer := arg.Value.(driver.Valuer)
	switch t, isTime := converted.(time.Time); {
	case err == nil && isTime:
		// The name of the zone depends on the machine, and is never sent to a database.
		s := stored.TimeOf(t)
		described = stored.Time{Time: s.Time, Unix: s.Unix}
	case err == nil:
		described = cell{converted}
	case isValuer:
		return argument{}, err
	default:
		// Some drivers take more types than database/sql does, such as slices.
		described = map[string]any{"type": fmt.Sprintf("%T", arg.Value), "json": arg.Value}
	}
	if arg.Name != "" {
		described = map[string]any{"name": arg.Name, "value": described}
	}
	return tape.Marshal(described)
}
