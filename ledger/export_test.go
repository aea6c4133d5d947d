package ledger

import "testing"

// SmallPacks makes packs fill after n entries, until the test ends. The test must not be parallel.
func SmallPacks(t testing.TB, n int) {
	old := maxPackEntries
	maxPackEntries = n
	t.Cleanup(func() { maxPackEntries = old })
}
