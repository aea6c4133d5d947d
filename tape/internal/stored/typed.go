package stored

import (
	"encoding/json"
	"errors"
	"reflect"

	"github.com/reprise/reprise/internal/value"
)

// Among an op's own errors, a nil pointer stands for its type. An error of that type is
// stored with its exported fields, and is rebuilt from them.

func standsForType(own error) bool {
	v := reflect.ValueOf(own)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

func typeName(own error) string { return reflect.TypeOf(own).String() }

// fieldsOf returns the fields of the error in err's tree that has own's type. It reports
// false unless they rebuild an error with the same message.
func fieldsOf(err, own error) (value.Value, bool) {
	target := reflect.New(reflect.TypeOf(own))
	if !errors.As(err, target.Interface()) || target.Elem().IsNil() {
		return value.Value{}, false
	}
	found := target.Elem().Interface().(error)
	text, _ := json.Marshal(found)
	fields, _ := value.Parse(text)
	rebuilt := rebuild(fields, own)
	return fields, rebuilt != nil && message(rebuilt) == message(found)
}

// rebuild returns an error of own's type, or nil.
func rebuild(fields value.Value, own error) error {
	rebuilt := reflect.New(reflect.TypeOf(own).Elem()).Interface().(error)
	if fields.IsNil() || json.Unmarshal(value.AppendJSON(nil, fields), rebuilt) != nil {
		return nil //nolint:nilerr // The result is a value that was stored, not a failure.
	}
	return rebuilt
}
