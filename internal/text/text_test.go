package text

import "testing"

func TestCountAndShorten(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0, "run"), "0 runs"},
		{Count(int64(1), "run"), "1 run"},
		{Shorten("größe", 7), "größe"},
		{Shorten("größe", 3), "gr…"},
		{Shorten("größe", 4), "grö…"},
		{Shorten("a\xffb", 2), "a\xff…"},
		{Excerpt("größe", 0, 2), "gr…"},
		{Excerpt("größe", 3, 2), "…ö…"},
		{Excerpt("größe", 4, 9), "…ße"},
		{Excerpt("größe", 7, 9), "…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
