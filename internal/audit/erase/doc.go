// Package erase removes the journals of chosen runs from a store, and leaves the log verifiable.
//
// A record holds only hashes, so it stays. What goes is everything that holds a picked run's input: its
// journal, the journals of the runs that it resumes or that resume it, the journals and markers of runs with
// that input that never got a record, and the large bodies that no other run needs. Artifacts stay.
//
// [Erase] works in four steps. A survey reads the log and the store. A plan decides from the survey what
// goes and what must stay; a dry run stops there. Then an erasure record that lists the runs is appended and
// made durable, so that no journal is ever missing without an explanation. Only then is anything removed:
// markers first, then bodies and orphans, and the runs' journals last.
//
// Writers never wait for an erasure. It notes the log's head, waits for the writers that are open, and takes a
// snapshot of the store. It picks only runs up to that head and removes only from that snapshot, so
// whatever a later writer stores is untouched, even if it has the same bytes.
//
// An interruption before the erasure record removes nothing. One after it leaves journals that the log lists
// as erased, which verification reports. Those journals show what else must go, which is why they go last: the
// same call again finds the rest, and appends no second record for them.
package erase
