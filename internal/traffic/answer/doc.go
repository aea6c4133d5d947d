// Package answer decides which recorded call answers a live one, for any protocol. It has no code that makes a
// connection, so no call can reach a real dependency.
//
// Start with [NewIndex], which reads what a recording says about its calls. A [Book] is one replay's use of an index:
// it answers the service's calls, and reports those that are extra or missing. A [Mock] answers without checking
// anything. A [Server] puts either on listeners.
//
// # Attribution
//
// A recording does not say which inbound request caused a call. It only has their times, so a call is attributed to
// every request that was in flight when it started. If there was none, it is attributed to the request that had ended
// last, as deferred work. This matters because a replay does not send every request: it skips sign-ins, and writes
// unless they are allowed. A recorded call that the copy never makes is missing if only sent requests can have caused
// it, and excused if a skipped request explains it. If it could be either's, it is unchecked, which is never a pass.
// Attribution also limits answers: the calls of skipped requests are kept apart, so that a second charge by a sent
// request is not taken for the charge that a skipped one made. See attribution.go.
//
// # Matching
//
// A live call is compared with a recorded one as a response is, by package compare. So a fresh value can first appear
// in a call: a service charges for order 9 where the recording has order 4, and only then responds "created order 9".
// The two ids are bound at the call, the answer repeats 9 where it repeated 4, and the response must agree. Nothing is
// matched by similarity. See choose.go for where candidates come from, and overlap.go for the choice among them.
//
// # Statements
//
// A service makes many calls to a database for each request, on pooled connections and in the background too, so those
// have a book of their own (statements.go). A statement is sought in the recorded transaction that its connection has
// been following, then among its request's, and then among background work (statement_choose.go). One that only
// another request made is lent (debt.go). Pollers and subscribers get their news by the replay's place in the recording
// (poll.go, progress.go). What was extra or absent is reported at the end, by request (statement_close.go).
package answer
