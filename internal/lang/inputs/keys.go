package inputs

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Absent returns those of keys that a JSON object lacks. It does not decode the object's values.
func Absent(keys []string, input []byte) (absent []string) {
	var members map[string]skippedValue
	// Checking for duplicate names would hold every key at every level.
	_ = json.Unmarshal(input, &members, jsontext.AllowDuplicateNames(true))
	for _, key := range keys {
		if _, present := members[key]; !present {
			absent = append(absent, key)
		}
	}
	return absent
}

type skippedValue struct{}

func (*skippedValue) UnmarshalJSONFrom(d *jsontext.Decoder) error { return d.SkipValue() }
