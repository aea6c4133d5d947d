package value

import (
	"strings"
	"testing"
)

func TestLongTextIsEscapedAsShortTextIs(t *testing.T) {
	for c := range rune(0x100) {
		short := string(AppendString(nil, string(c)))
		for _, n := range []int{longText, 3*longText + 1} {
			want := `x"` + strings.Repeat(short[1:len(short)-1], n) + `"`
			if got := AppendString([]byte("x"), strings.Repeat(string(c), n)); string(got) != want {
				t.Fatalf("%d of %q give %s", n, c, got)
			}
		}
	}
}
