// Package archive loads what was archived for one run, verifies it against the run's record, and
// replays or explains the run with nothing live.
//
// Start with [Archive.Open] and [Archive.Replay]. Package runs does the same over a whole log.
package archive
