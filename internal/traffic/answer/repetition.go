package answer

import (
	"fmt"
	"regexp"

	"github.com/reprise/reprise/internal/text"
)

var repetition = regexp.MustCompile(`^made [^:]+ and now makes \d+$`)

// Repetition returns the reason of a problem in which a request makes more statements than it did.
func Repetition(was, now int, noun string) string {
	return fmt.Sprintf("made %s and now makes %d", text.Count(was, noun), now)
}

// IsRepetition reports whether Repetition returned the reason.
func IsRepetition(reason string) bool {
	return repetition.MatchString(reason)
}
