// Package batch runs one rule on many inputs, and continues a batch that was interrupted.
//
// Start with [Run]. It cuts the inputs into groups. Each group is run, made durable with one commit (see
// package engine), and then answered, in the order of the inputs.
//
// # How a rerun knows what already ran
//
// There is no progress file, which could disagree with the log after a crash. The log itself is the progress.
// Each try at a batch is an attempt with a random id, and every record that it appends has that id and the
// position of the input. The attempt also stores a mark, updates a heartbeat every second, and removes both
// when the batch is finished. A mark whose heartbeat has stopped therefore shows an interrupted attempt.
//
// A new attempt reads the records of the interrupted ones, and compares each input with theirs. If an input
// matches, the new attempt adopts the old one, and gives the recorded answer instead of running the rule. If the
// old one turns out to be alive and the rule may write, the batch stops with [ErrBatchRunning].
//
// How inputs are matched depends on what a mistake would cost. If the rule cannot write, running an input twice
// only adds a record, so inputs are matched by position. If it may write, running an input twice could repeat a
// payment, and skipping one could lose it. So inputs are matched by content, even if they were reordered; an input
// whose run left a marker but no record is refused; and an ambiguous match stops the batch with [ErrBatchChanged].
package batch
