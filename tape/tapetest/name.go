package tapetest

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const maxNameLen = 100

// deviceName matches what Windows, and so a Go module, refuses as a file's name.
var deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// pathOf gives each test a file of its own that every system can hold.
func pathOf(test string) string {
	parts := []string{"testdata"}
	for part := range strings.SplitSeq(test, "/") {
		parts = append(parts, fileName(part))
	}
	return filepath.Join(parts...) + ".tape.jsonl"
}

func fileName(name string) string {
	if name == "" {
		return "%"
	}
	var b strings.Builder
	for i := range len(name) {
		c := name[i]
		safe := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("_-=,+#", c) >= 0 ||
			c == '.' && 0 < i && i < len(name)-1
		if safe && (i > 0 || !deviceName.MatchString(name)) {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	if b.Len() > maxNameLen {
		return fmt.Sprintf("%s~%.8x", b.String()[:maxNameLen], sha256.Sum256([]byte(name)))
	}
	return b.String()
}

// recordCommand is the shell command that records t and no other test.
func recordCommand(t testing.TB) string {
	parts := strings.Split(t.Name(), "/")
	for i, part := range parts {
		parts[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(part), "'", `\x27`) + "$"
	}
	return fmt.Sprintf("%s=1 go test -count=1 -run '%s'", variable, strings.Join(parts, "/"))
}
