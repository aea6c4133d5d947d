// Package runs iterates over the runs of a log, and says whether each one's journal is available.
//
// Start with [Scan]. It verifies the chain, decodes records and reads journals on every core, applies
// a [Filter], and hands results on in the order of the log. Listing, verifying, replaying, backtesting
// and erasing are each a [Handler] for it; [List] is the simplest.
//
// [Erasures.Diagnose] is the one place that decides whether a missing journal was erased.
package runs
