package inputs

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/lang/near"
)

// KeysOf returns the keys of a JSON object in sorted order, without decoding its values.
// If the object is cut short or malformed, it returns the keys before that point.
func KeysOf(input []byte) []string {
	var members map[string]skippedValue
	// Checking for duplicate names would hold every key at every level.
	_ = json.Unmarshal(input, &members, jsontext.AllowDuplicateNames(true))
	return slices.Sorted(maps.Keys(members))
}

type skippedValue struct{}

func (*skippedValue) UnmarshalJSONFrom(d *jsontext.Decoder) error { return d.SkipValue() }

// Compare finds the keys that a rule declares and an input lacks. The rule sees nil for those, which may be intended.
// misspelt has a warning for each that resembles a key of the input, and absent lists the others.
func Compare(declared, given []string) (misspelt, absent []string) {
	const mostCompared = 1000
	if len(declared) > mostCompared {
		return nil, nil
	}
	spare := slices.Clone(given[:min(len(given), mostCompared)])
	spare = slices.DeleteFunc(spare, func(key string) bool { return slices.Contains(declared, key) })
	for _, key := range declared {
		if slices.Contains(given, key) {
			continue
		}
		if like := near.Closest(key, spare); like != "" {
			misspelt = append(misspelt,
				fmt.Sprintf("the input has %q, which the rule does not read, and no %q, which it does", like, key))
		} else {
			absent = append(absent, key)
		}
	}
	return misspelt, absent
}
