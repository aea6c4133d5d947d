// Package ignore reads and applies the paths with which a user names values that may differ, such as
// body.items[*].updated_at. Other settings that name parts of a message, such as redact, share the syntax.
//
// The package knows no protocol. A caller describes its values in a [Syntax], and gets a [Path] from [Syntax.Parse]
// or a [List] from [Syntax.ParseList].
package ignore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// A Syntax says which paths make sense for one kind of value.
type Syntax struct {
	// Roots lists the keys that a path may start with. It may also start with **.
	Roots []string
	// Caseless lists the records whose keys ignore case, such as HTTP headers, each as a path without wildcards.
	// The values must spell those keys in lower case. A user's path may spell them in any case.
	Caseless []string
	// AllowEverything accepts the path ** by itself.
	AllowEverything bool
	// Example is a valid path, for error messages.
	Example string
}

// A Path is a pattern that a [Syntax] has accepted.
type Path struct {
	// Pattern is the path as written, except that a key that directly follows a caseless record is in lower case.
	Pattern value.Path

	// variants are further patterns that the text stands for. **.ETag names the key ETag anywhere, and also has the
	// variant header.etag.
	variants []value.Path
}

// Parse reads one path.
func (s Syntax) Parse(text string) (Path, error) {
	written, err := value.ParsePath(text)
	if err != nil {
		return Path{}, err
	}
	if !s.startsAtRoot(written) {
		roots := strings.Join(s.Roots, ", ")
		return Path{}, fmt.Errorf("path %q must start with %s or **, as in %s", text, roots, s.Example)
	}
	p := Path{Pattern: written}
	for _, name := range s.Caseless {
		record, err := value.ParsePath(name)
		if err != nil {
			return Path{}, err
		}
		p.addLowerCase(written, record)
	}
	return p, nil
}

func (s Syntax) startsAtRoot(p value.Path) bool {
	switch {
	case len(p) == 0:
		return false
	case p[0].Kind == value.StepAnyDepth:
		return len(p) > 1 || s.AllowEverything
	}
	return slices.Contains(s.Roots, p[0].Key)
}

// addLowerCase adds a pattern for each step of written that can name a key of record and is not in lower case.
func (p *Path) addLowerCase(written, record value.Path) {
	for i, step := range written {
		key := strings.ToLower(step.Key)
		if key == step.Key || !written[:i].Matches(record) {
			continue
		}
		lowered := append(record.Key(key), written[i+1:]...)
		if slices.Equal(written[:i], record) {
			// The written form stays too, for a value that has a record at this place without being a message.
			p.Pattern = lowered
			p.variants = append(p.variants, written)
		} else {
			p.variants = append(p.variants, lowered)
		}
	}
}

// Matches reports whether p names exactly the part at.
func (p Path) Matches(at value.Path) bool {
	return p.Pattern.Matches(at) || slices.ContainsFunc(p.variants, func(v value.Path) bool { return v.Matches(at) })
}

// Covers reports whether p names the part at, or something that holds it.
func (p Path) Covers(at value.Path) bool {
	return p.Pattern.Covers(at) || slices.ContainsFunc(p.variants, func(v value.Path) bool { return v.Covers(at) })
}
