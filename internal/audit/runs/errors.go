package runs

import (
	"fmt"
)

// VerifyError is a check, other than of the chain's links, that failed.
type VerifyError struct {
	Line int64 // 0 if it is about no one record
	Err  error
}

func (e *VerifyError) Error() string {
	if e.Line == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Err)
}

func (e *VerifyError) Unwrap() error { return e.Err }
