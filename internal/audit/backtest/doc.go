// Package backtest shows what a draft of a rule would have done to recorded runs.
//
// Start with [Run], which gives a [Report]. For each recorded run, the draft runs on the recorded input
// (runner.go), and its effects are answered from the recorded tape (player.go). The draft may ask for them in
// another order, so order.go decides when a recorded answer still applies. An answer is never guessed: without
// one the run is inconclusive, unless the draft has already made a different write.
//
// If the result differs, compare.go lists the differences. Both versions also run with a trace (trace.go), from
// which divergence.go finds the first line at which they behave differently. If both versions have that line, causes.go
// finds the row, the file or the function behind it. rows.go counts the runs that used each changed row.
//
// Each goroutine adds its runs to a tally (tally.go). Tallies merge exactly, so the report does not depend on
// how the log was divided among goroutines or machines.
package backtest
