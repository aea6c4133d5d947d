// Package record reads and writes the line that an audit log has for one run.
//
// Start with [Record], which [Record.Read] decodes from a line. A [Template] encodes the records of many
// runs of one rule. [RuntimeOf] says what is archived for each kind of run.
//
// Both directions are written by hand, because they run once for every record in bench/audit and must not allocate.
package record
