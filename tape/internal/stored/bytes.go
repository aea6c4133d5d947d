package stored

import (
	"encoding/base64"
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
