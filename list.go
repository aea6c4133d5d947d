package reprise

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// Filter picks runs. A run must meet all that is set, so the zero Filter picks every one.
type Filter struct {
	RuleID, RuleVersion string
	Labels              map[string]string
	Since, Until        time.Time // Until is excluded
	Ending              Ending
	Where               []Where // these need the runs' journals
}

// Where is a test of a run's input, effects or output. [ParseWhere] makes one.
type Where = runs.Where

// ParseWhere reads PATH=VALUE, as in input.customer.id=42 or output.response.tier=gold.
// "response" is short for "output.response". "effects" is a list of records with "ability", "op",
// "args", and "result" or "error". VALUE matches the JSON value that it spells,
// and text that is spelt like it, so 42 also finds "42"; in double quotes it finds only text.
// With wildcards, one part that matches is enough.
func ParseWhere(s string) (Where, error) { return runs.ParseWhere(s) }

// Listing sums up a [List]. It embeds the chain's [ledger.Summary], and counts the lines that Matched and the
// runs to which a Where could not be applied, because they are Erased or Unjournaled. UnseenPaths are the
// paths of a Where at which no journal has a value; they are likely misspelt.
type Listing = runs.Listing

// List verifies a log's chain and calls visit, in order, for each line that filter picks.
// run is nil for a record of another kind, which only a filter by time alone picks.
// Both last until visit returns. journal is needed only for a Where.
func List(ctx context.Context, log *ledger.Log, journal ledger.Store, filter Filter, scan ledger.ScanOptions,
	visit func(line *ledger.Record, run *Record) error,
) (Listing, error) {
	return runs.List(ctx, log, journal, runs.Filter(filter), scan, visit)
}
