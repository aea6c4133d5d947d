package stored

import (
	"encoding/base64"
	"errors"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// Bytes returns data as a string when it is UTF-8, and as {"base64":"..."} otherwise.
func Bytes(data string) value.Value {
	if utf8.ValidString(data) {
		return value.Text(data)
	}
	return value.Record(value.Field{Key: "base64", Value: value.Text(base64.StdEncoding.EncodeToString([]byte(data)))})
}

// ParseBytes reverses [Bytes].
func ParseBytes(v value.Value) (data string, ok bool) {
	if v.Kind() == value.KindText {
		return v.Text(), true
	}
	encoded := v.Field("base64")
	if encoded.Kind() != value.KindText || v.Len() != 1 {
		return "", false
	}
	raw, err := base64.StdEncoding.DecodeString(encoded.Text())
	return string(raw), err == nil
}

// Data is any bytes. In JSON it has the form that [Bytes] gives.
type Data string

// MarshalJSON implements json.Marshaler.
func (d Data) MarshalJSON() ([]byte, error) { return value.AppendJSON(nil, Bytes(string(d))), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Data) UnmarshalJSON(text []byte) error {
	v, err := value.Parse(text)
	data, ok := ParseBytes(v)
	if err != nil || !ok {
		return errors.New(`want a string or {"base64":...}`)
	}
	*d = Data(data)
	return nil
}

// MaxSize bounds the rows of a query and the contents of a file, which are read whole.
const MaxSize = 64 << 20
