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
// # Provisional answers
//
// A service often sends a new id to a dependency before it returns the id to its client: it charges for order 9, and
// then responds "created order 9". When the call arrives, the replay does not know yet that 9 stands for the recorded
// order 4, so the call matches nothing. The book then looks for a recorded call that differs only in ids which a write
// in flight returned when it was recorded, and gives that call's answer provisionally. Once those writes have
// responded, their ids are bound, and the live call is matched again, exactly this time. A guess can therefore choose an
// answer, but only an exact match counts as a pass. See provisional.go.
package answer
