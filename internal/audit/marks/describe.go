package marks

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/text"
)

// DescribeCutShort says that a log ends before the line that [LostUpTo] returned.
func DescribeCutShort(log string, reached int64) string {
	return fmt.Sprintf("%s was seen to reach line %d, and ends before that: it was rotated or cut, "+
		"or is a backup that is unfinished or older than its store", log, reached)
}

// DescribeUnrecorded says what is known of a run that has no record. The text is not escaped.
func DescribeUnrecorded(u Unrecorded) string {
	started := u.Started.Format(time.RFC3339)
	what := fmt.Sprintf("a run of %s@%s began at %s", u.RuleID, u.RuleVersion, started)
	if u.Resumes != 0 {
		what = fmt.Sprintf("a claim to resume line %d was taken at %s", u.Resumes, started)
	} else if u.Effect != "" {
		what += " to write with " + u.Effect
	}
	if len(u.Labels) > 0 {
		what += " (" + text.Labels(u.Labels) + ")"
	}
	return fmt.Sprintf("%s and has no record: it was killed or is still going, "+
		"and its effects may have happened (mark %s)", what, u.Mark)
}
