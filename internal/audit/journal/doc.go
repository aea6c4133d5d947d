// Package journal is the one codec for journals, which hold what is archived for a run.
//
// A journal is JSON Lines: a [Header], the input, one line for each effect, and the output. A large
// body is stored as an attachment of its own, which its effect names by hash. A [Writer] encodes
// journals. [Reader.Read] decodes one and verifies it against its record.
//
// Erasing and copying also meet attachments that no record names, which may be damaged or of a newer
// format. [Reader.ReadOrphan], [HasHeader] and [NamedHashes] are for those, and each says what it tolerates.
//
// The lines are framed by hand, and the last header is cached, because this runs once for every
// run in bench/audit and must not allocate.
package journal
