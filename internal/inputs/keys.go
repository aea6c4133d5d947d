package inputs

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/near"
	"github.com/reprise/reprise/internal/value"
)

// KeysOf returns the keys of a JSON object, or nil.
func KeysOf(input []byte) []string {
	v, _ := value.Parse(input) // what is not JSON is refused when it is run
	return v.Keys()
}

// Compare holds an input's keys against those that a rule declares. A rule sees nil for one that is absent,
// which may be meant. So misspelt has a note for each that looks like a key that was given, and absent has the rest.
func Compare(declared, given []string) (misspelt, absent []string) {
	const mostCompared = 1000
	if len(declared) > mostCompared {
		return nil, nil
	}
	spare := slices.DeleteFunc(slices.Clone(given[:min(len(given), mostCompared)]), func(key string) bool { return slices.Contains(declared, key) })
	for _, key := range declared {
		if slices.Contains(given, key) {
			continue
		}
		if like := near.Closest(key, spare); like != "" {
			misspelt = append(misspelt, fmt.Sprintf("the input has %q, which the rule does not read, and no %q, which it does", like, key))
		} else {
			absent = append(absent, key)
		}
	}
	return misspelt, absent
}

func (o *Options) noteMisspelt(given []string) {
	misspelt, _ := Compare(o.Declared, given)
	for _, note := range misspelt {
		o.Note(note)
	}
}
