package runs

import "fmt"

// VerifyError is a failed check of anything but the chain's links.
type VerifyError struct {
	Line int64 // 0 if it is not about one record
	Err  error
}

func (e *VerifyError) Error() string {
	if e.Line == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Err)
}

func (e *VerifyError) Unwrap() error { return e.Err }
