// Package mark holds the rule for the names of marks, which every store shares.
package mark

import (
	"fmt"
	"strings"
)

// Dir is where in a store the marks are.
const Dir = "marks"

// Check accepts a name that means the same in every file system and object store.
func Check(name string) error {
	const maxLength = 200
	if name == "" || len(name) > maxLength || name[0] == '.' || name[len(name)-1] == '.' ||
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return fmt.Errorf(`%.80q cannot name a mark: use up to %d lower-case letters, digits, "-", "_" and inner dots`, name, maxLength)
	}
	return nil
}
