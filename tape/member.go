package tape

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/canonical"
)

// A member is a key of an object and the canonical text of its value.
type member struct{ key, text string }

// appendMembers appends the members of the JSON object in text, in key order.
// Nearly every object is canonical already, and is then split without being decoded.
func appendMembers(dst []member, text string) ([]member, error) {
	found := dst
	previousEnd := 0
	hasEscapes := strings.Contains(text, `\`)
	isCanonical := canonical.Checker{}.Object(value.AsBytes(text), func(start, end int) {
		quoted := text[previousEnd+1 : start-1]
		key := quoted[1 : len(quoted)-1]
		if hasEscapes {
			key = unquote(quoted)
		}
		found = append(found, member{key, text[start:end]})
		previousEnd = end
	})
	if isCanonical {
		return found, nil
	}
	// An entry's line is one level deeper than the values in it.
	decoder := value.Decoder{MaxDepth: value.DefaultMaxDepth + 1}
	object, err := decoder.DecodeString(text, new(value.Arena))
	if err != nil {
		return nil, err
	}
	if object.Kind() != value.KindRecord {
		return nil, errors.New("want a JSON object")
	}
	for i, key := range object.Keys() {
		dst = append(dst, member{key, object.At(i).String()})
	}
	return dst, nil
}

// appendTo appends the member as `"key":value`.
func (m member) appendTo(dst []byte) []byte {
	dst = value.AppendString(dst, m.key)
	dst = append(dst, ':')
	return append(dst, m.text...)
}

func (m member) int() (int, error) {
	n, err := strconv.Atoi(m.text)
	if err != nil {
		return 0, fmt.Errorf("%q must be a whole number", m.key)
	}
	return n, nil
}

// unquote returns the string that canonical text denotes, or "" if it is not a string.
func unquote(text string) string {
	if !strings.HasPrefix(text, `"`) {
		return ""
	}
	return value.AsString(canonical.Unquote(value.AsBytes(text)))
}
