package proto

import (
	"context"

	"github.com/reprise/reprise/internal/value"
)

// This file has what a database's protocol adds. Its connections have state, a pool opens as many as it likes, and
// much of what a driver sends is about the connection and not about the data.

// A Statement is a call to a database: one SQL statement, or one command. Its protocol's [Responder] answers through
// a [Session].
//
// Its Target has the verb as the method and the table or the key as the path. Its Route is the same for statements that
// differ only in their values. Its Identity has everything on the connection that decides what it does, such as the
// database and whether a transaction is open, and nothing that depends on the driver's cache or on the connection's age.
type Statement interface {
	Replayable

	// Purpose says how a replay counts the statement. It may depend on the answer, if there is one.
	Purpose() Purpose
	// Transaction numbers the transaction that the statement is in, opens or ends, from 1 on its connection. It is 0
	// for a statement that is committed by itself.
	Transaction() int
	// Text returns the statement on one line, with no values, such as SELECT total FROM orders WHERE id = $1.
	Text() string
	// Rows returns how many rows or items the answer has or says were changed.
	Rows() int
	// Failed reports whether the answer is an error.
	Failed() bool
	// Changes returns what the statement writes, however it is spelled. It is empty unless MayWrite is true.
	Changes() []Change
}

// Reorderable is a [Statement] that can have values whose order means nothing, such as those of SQL's IN.
type Reorderable interface {
	// InOrderOf returns the statement with such values where a recorded one has them, and whether any has moved.
	// translated is the statement redacted, and with recorded values in place of its fresh ones.
	InOrderOf(recorded, translated Replayable) (_ Replayable, moved bool)
}

// A Purpose is what a statement is for.
type Purpose uint8

// The purposes.
const (
	// Work reads or writes the service's data. It must be made as often as it was recorded.
	Work Purpose = iota
	// Housekeeping is a health check, a reset, the start of a transaction, or the like. The responder answers it by
	// itself, and nothing counts it.
	Housekeeping
	// Lookup asks about the server: its greeting, a type, or the columns of a statement. Drivers cache the answer for
	// each connection, so it may be asked any number of times.
	Lookup
	// Setting changes the connection, as SET does. If the recording has it only before the first Work of a connection,
	// it is a part of opening one, which a replay may do any number of times. Otherwise it counts as Work.
	Setting
	// Commit and Rollback end a transaction. They count if it had any Work.
	Commit
	Rollback
	// Wait is a blocking read. It is answered when the replay has come to the moment of its recorded answer.
	Wait
	// Subscribe is Work after which the server may send a Push.
	Subscribe
	// Push is a message that the server sent unasked. Its request names the channel, and its operation starts when the
	// message came.
	Push
)

// A Change is a write to one table or key, in a form that does not depend on how the statement was spelled.
type Change struct {
	Verb  string // such as INSERT, UPDATE or DELETE
	Table string
	// Value is a record whose members are roots of comparison paths, such as values and where. An INSERT of several
	// rows gives a change for each.
	Value value.Value
}

// A Session answers the statements of one connection. Only Push may be called concurrently with its other methods.
type Session interface {
	// Answer is given a whole request with no response, of any purpose but Housekeeping and Push. It may keep it. For a
	// Wait it blocks until a recorded answer is due or ctx ends, so give ctx the statement's own timeout.
	Answer(ctx context.Context, call Statement) Reply
	// Describe is for a Lookup that any recorded call of the same Route can answer, such as the request for a
	// statement's columns before its values are known. It prefers a recorded Lookup and uses nothing up. A refusal from
	// it is not reported, so pass the same call to Answer if it should be.
	Describe(call Statement) Reply
	// Push blocks until a message for one of the session's subscriptions is due. ok is false once ctx has ended.
	Push(ctx context.Context) (message Statement, ok bool)
	// Close is called when the connection has ended.
	Close()
}
