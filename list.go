package reprise

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// Filter selects runs. A run must match every field that is set, so the zero Filter selects all runs.
type Filter struct {
	RuleID, RuleVersion string
	Labels              map[string]string
	Since, Until        time.Time // Until is excluded
	Ending              Ending
	Where               []Where // these need the runs' journals
}

// Where is a condition on a run's input, effects or output. Make one with [ParseWhere], and use it in
// a [Filter] or in [EraseOptions].
type Where = runs.Where

// ParseWhere reads PATH=VALUE, as in input.customer.id=42 or output.response.tier=gold.
// "response" is short for "output.response". "effects" is a list of records with "ability", "op",
// "args", and "result" or "error". VALUE matches both as JSON and as text, so 42 finds 42 and "42";
// in double quotes it finds only text. If the path has wildcards, one match is enough.
func ParseWhere(s string) (Where, error) { return runs.ParseWhere(s) }

// Listing summarizes a [List]. It embeds the chain's [ledger.Summary], and counts the lines that Matched.
// Before trusting an empty result, check Erased and Unjournaled, which count the runs that a Where could
// not be applied to, and UnseenPaths, the paths at which no journal has a value. Those are probably misspelt.
type Listing = runs.Listing

// List verifies a log's chain and calls visit, in order, for each line that filter selects.
// run is nil for a record of another kind, which is selected only if the filter tests nothing but the time.
// line and run are valid until visit returns. store is needed only for a Where.
func List(ctx context.Context, log *ledger.Log, store ledger.Store, filter Filter, scan ledger.ScanOptions,
	visit func(line *ledger.Record, run *Record) error,
) (Listing, error) {
	return runs.List(ctx, log, store, runs.Filter(filter), scan, visit)
}
