package redact

import "testing"

func TestFindPlaceholder(t *testing.T) {
	for _, c := range []struct{ text, span, label string }{
		{"a __redacted_cred12__ __redacted_cred2__", "__redacted_cred12__", "cred12"},
		{"__redacted_cred__ __redacted_x__ __redacted__", "__redacted__", ""},
		{"Bearer%20eyJhbGciOiJub25lIn0.e30.__redacted_cred1__.", "eyJhbGciOiJub25lIn0.e30.__redacted_cred1__", "cred1"},
		{"a.b.__redacted_credff__", "__redacted_credff__", "credff"},
		{"__redacted_cred1_", "", ""},
	} {
		start, end, label, ok := FindPlaceholder(c.text)
		if c.text[start:end] != c.span || label != c.label || ok != (c.span != "") {
			t.Errorf("%s: got %q, %q, %t", c.text, c.text[start:end], label, ok)
		}
	}
}

func TestSpells(t *testing.T) {
	const plain = "a/b c&d?>>?x"
	for text, want := range map[string]bool{
		plain: true, "a%2Fb+c%26d%3F%3E%3E%3Fx": true, `a\/b c\u0026d?>>?x`: true, "a/b c&amp;d?&gt;&gt;?x": true,
		"a%252Fb c&d?>>?x": true, "YS9iIGMmZD8+Pj94": true, "YS9iIGMmZD8-Pj94": true,
		plain + "y": false, plain[1:]: false, "": false,
	} {
		if Spells(text, plain) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}
