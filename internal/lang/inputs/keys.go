package inputs

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/lang/near"
)

// KeysOf returns the keys of a JSON object, as far as it is one, without decoding its values.
func KeysOf(input []byte) (keys []string) {
	// To look for duplicates, the decoder would hold every key at every level.
	d := jsontext.NewDecoder(bytes.NewBuffer(input), jsontext.AllowDuplicateNames(true))
	if d.PeekKind() != '{' {
		return nil
	}
	for _, err := d.ReadToken(); err == nil && d.PeekKind() == '"'; err = d.SkipValue() {
		key, err := d.ReadToken()
		if err != nil {
			break
		}
		keys = append(keys, key.String())
	}
	return keys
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
