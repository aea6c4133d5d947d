// Package mark defines where every kind of store keeps its marks, and which names they may have. A mark is a small
// named value kept beside the attachments; see MarkStore in package ledger.
package mark

import (
	"fmt"
	"strings"
)

// Dir is where in a store the marks are.
const Dir = "marks"

// Check returns an error unless name is valid, and means the same, in every file system and object store.
func Check(name string) error {
	const maxLength = 200
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	outerDot := strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".")
	if name == "" || len(name) > maxLength || outerDot || strings.Trim(name, allowed) != "" {
		return fmt.Errorf(`%.80q cannot name a mark: use up to %d lower-case letters, digits, "-", "_" and inner dots`,
			name, maxLength)
	}
	return nil
}
