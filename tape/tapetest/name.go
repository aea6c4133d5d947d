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

// pathOf returns a path that is unique to the test and valid on every system.
func pathOf(test string) string {
	parts := []string{"testdata"}
	for part := range strings.SplitSeq(test, "/") {
		parts = append(parts, fileName(part))
	}
	return filepath.Join(parts...) + ".tape.jsonl"
}

// fileName percent-encodes what some system refuses in a name. A long name is cut, and ends with a hash.
func fileName(name string) string {
	if name == "" {
		return "%"
	}
	var b strings.Builder
	for i := range len(name) {
		c := name[i]
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		innerDot := c == '.' && 0 < i && i < len(name)-1
		safe := alphanumeric || innerDot || strings.IndexByte("_-=,+#", c) >= 0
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
	return fmt.Sprintf("%s=1 go test -count=1 -run '%s'", recordEnv, strings.Join(parts, "/"))
}
