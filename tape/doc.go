// Package tape records the effects of a Go program, replays them with nothing
// live, and shows where two executions differ.
//
// An effect is one call to the outside: an ability ("http", "clock", "billing"),
// an op, arguments, and a result or an error. A [Tape] is the effects of one
// execution, in order.
//
// # Where to start
//
// In a test, get a [Deck] from package tapetest and hand it to an adapter:
// httptape for an HTTP client, sqltape for database/sql, hosttape for the clock,
// randomness and files. For a function of your own, use [Func].
//
// Outside a test, choose the Deck yourself. A [Recorder] makes live calls and records
// them; [Recorder.Tape] captures them and [Tape.Save] stores them. [Load] and
// [Tape.Play] give a [Playback], which answers from the tape and never makes a live
// call. [Playback.Stop] gives the verdict. [Diff] compares two tapes.
//
// # Frames
//
// Underneath, a [Frame] gives an ability its ops, and a Deck wraps a frame in one
// that records or replays. [Handle] and [Call] add Go types to both ends.
// Arguments and results travel as a [Value]: exact JSON, or an opaque Go value.
//
// # Entries in files of your own
//
// [Entry.AppendJSON] and [ParseEntry] write and read one line of a tape, and [Entry.Spill]
// and [Entry.Fetch] move its large parts out and back. Only a program that stores entries
// itself, as a journal does, needs them.
//
// Everything in this package is safe for concurrent use.
package tape
