// Package backtest shows what a draft of a rule would have done to recorded runs.
//
// Start with [Run], which gives a [Report]. For each run, a versionRunner runs the draft on the recorded
// input while its player answers effects from the recorded tape. If the result differs, both versions run
// with a trace, and a versionPair finds the first difference. Each goroutine adds its runs to a tally, and
// tallies merge exactly, so the report does not depend on how the log was divided.
package backtest
