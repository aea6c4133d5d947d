package compare_test

import (
	"testing"

	"github.com/reprise/reprise/internal/traffic/compare"
)

func TestAPolicysDirectivesMayBeInAnyOrder(t *testing.T) {
	const policy = "default-src 'none'; img-src a; img-src b; script-src 'self';"
	header := func(policy string) string { return "Content-Security-Policy: " + policy + "\n\n" }
	meta := func(name, policy string) string {
		return html(`<meta http-equiv="` + name + `" content="` + policy + `">`)
	}
	for now, same := range map[string]bool{
		"script-src 'self'; img-src a; default-src 'none'; img-src b;": true,
		"script-src *; img-src a; default-src 'none'; img-src b;":      false,
		"script-src 'self'; img-src b; default-src 'none'; img-src a;": false,
		"script-src 'self'; img-src a; img-src b;":                     false,
		"script-src 'self'; img-src a; base-uri 'none'; img-src b;":    false,
	} {
		r := newReplay(t, compare.Options{})
		if differs := r.differs(header(policy), header(now)); (differs == "") != same {
			t.Errorf("the header %s differs in %q", now, differs)
		}
		const name = "Content-Security-Policy"
		if differs := r.differs(meta(name, policy), meta(name, now)); (differs == "") != same {
			t.Errorf("the element with %s differs in %q", now, differs)
		}
		if r.differs(meta("other", policy), meta("other", now)) == "" {
			t.Errorf("%s was reordered in an element that has no policy", now)
		}
	}
}
