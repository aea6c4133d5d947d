// Package batch runs one rule on many inputs, and carries on a batch that was interrupted.
//
// Start with [Run]. It cuts the inputs into groups, each of which is run, made durable with one commit,
// and then answered, in the order of the inputs.
//
// A batch that is run again learns from the log what has already run. Each try is an attempt with a random
// id. Its records carry that id and their inputs' positions, and it keeps a mark until the batch is finished. A
// new attempt finds the marks of unfinished ones, tells from their heartbeats whether they are dead, and reads
// their records. An input that matches one gets the recorded answer and is not run.
//
// How inputs are matched depends on what a mistake would cost. For a rule that cannot write, they are matched
// by position. For one that may write, they are matched by content, wherever they now stand; an input that has a
// marker and no record is refused; and where a match is ambiguous the batch stops with [ErrBatchChanged].
package batch
