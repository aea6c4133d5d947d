package server

import "math"

// openFileLimit returns how many files this process may have open. Windows sets no limit that matters.
func openFileLimit() int64 { return math.MaxInt32 }
