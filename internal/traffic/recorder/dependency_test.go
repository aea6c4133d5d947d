package recorder

import (
	"strings"
	"testing"
)

func TestParseDependency(t *testing.T) {
	for url, want := range map[string]string{
		"https://Pay.example.com":                        "https://pay.example.com",
		"postgresql://me:sec@ret@DB/shop?sslmode=prefer": "postgres://db:5432",
		"postgres://db/shop?password=se@cret":            "",
		"postgres://%2Frun%2Fpg%2F.s.PGSQL.5432":         "postgres://%2Frun%2Fpg%2F.s.PGSQL.5432",
		"rediss://:secret@localhost:6380/2":              "redis://127.0.0.1:6380",
		"redis://[fd00::1]":                              "redis://[fd00::1]:6379",
		"postgres://me:secret@a:1,b:2/shop":              "",
		"postgres://me:secret@db:0":                      "",
		"postgres://me:secret@db:70000":                  "",
		"postgres:///shop":                               "",
		"mysql://me:secret@db":                           "",
	} {
		d, err := parseDependency(url)
		if err != nil && (want != "" || strings.Contains(err.Error(), "secret")) || err == nil && d.origin() != want {
			t.Errorf("%s: got %q and %v, want %q", url, d.origin(), err, want)
		}
	}
}
