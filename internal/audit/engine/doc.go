// Package engine runs a rule or a Go function with live effects, and records the run.
//
// Start with [Engine.Do]. A [Worker] runs the rule and adds the finished run to a [Pending], and a
// [Committer] makes that durable. [Resumer] carries on a paused run, and [Func] runs a Go function.
//
// Things become durable in an order that leaves every crash explainable. Before its first write effect a run
// stores a marker. When it has ended its journal is stored, then the record that names the journal is
// appended, and only then is the marker removed and the caller answered. So no record lacks its journal, no
// answer lacks its record, and a run that may have changed the outside leaves a record or a marker.
//
// A sync costs far more than a run, so runs share them (group commit). A Pending may hold many runs, which
// take one sync of the store and one of the log. The log also joins the commits of concurrent callers.
//
// Packages batch and idempotency build on this one. They take part in a run through [Attempt] and [Key].
package engine
