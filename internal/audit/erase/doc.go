// Package erase removes the journals of chosen runs from a store, and leaves the log verifiable.
//
// A record holds only hashes, so it stays in the log and the chain is not touched. What is removed is everything
// that holds a selected run's input: its journal, the journals of the runs that it resumes or that resume it,
// the journals and markers of runs with that input that never got a record, and the large bodies that no other
// run needs. Artifacts are kept. An erasure record lists the runs, which is how verification tells a journal
// that was erased from one that was lost.
//
// # Steps
//
// [Erase] works like a garbage collector, in four steps:
//
//  1. The survey (survey.go, orphans.go) reads the log and the store, to learn which runs are selected and which
//     attachments no record names. An unnamed journal is an orphan, and any other unnamed attachment is a stray.
//  2. The plan (plan.go) decides what to remove. Attachments are stored by hash, so two runs may share one, and
//     it is kept if a run that stays needs it. A dry run stops here.
//  3. The erasure record is appended and made durable, so no journal is ever missing without an explanation.
//  4. The data is removed (execute.go): markers first, then bodies and orphans, and the runs' journals last.
//
// An interruption before step 3 removes nothing. One after it leaves journals that the log lists as erased,
// which verification reports. The journals are removed last because they name the rest: calling Erase again
// finds everything that is left, and appends no second record for those runs.
//
// # Concurrent writers
//
// Writers never wait for an erasure. It notes the log's head, waits for the writers that are open, and takes a
// snapshot of the store. It selects only runs up to that head and removes only from that snapshot, so
// whatever a later writer stores is untouched, even if it has the same bytes.
//
// # Holders
//
// A person's id may also appear in a run that the conditions do not select, such as in a list that the run
// fetched. Erase does not guess: it searches the other runs for the values (search.go), and reports each [Holder].
// It also searches the tables and own files of every artifact in the store (artifacts.go), and reports each
// [HoldingArtifact].
package erase
