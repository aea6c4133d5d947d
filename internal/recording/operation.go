// Package recording defines the file format of a service's recorded traffic, and is its only reader. A recording is a
// tape whose entries also have a direction, a connection, times and a state. That envelope is an [Operation], and it is
// the same for every protocol. The request and the response inside it are an [Exchange], which a protocol supplies.
//
// Start with [Open] to read one; memory use does not grow with its size. An [Encoder] writes the lines, and package
// catalog keeps the files.
package recording

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/secret"
)

// Direction says who made a request.
type Direction string

// The directions.
const (
	In  Direction = "in"  // to the service
	Out Direction = "out" // from the service to a dependency
)

// State says how much of an operation was captured.
type State string

// The states.
const (
	Complete      State = "complete"       // a whole request and its whole response
	Incomplete    State = "incomplete"     // the connection or the recording ended first
	Truncated     State = "truncated"      // the capture or a limit cut part of it off
	Malformed     State = "malformed"      // not valid in its protocol
	Unmatched     State = "unmatched"      // a response whose request was not seen
	Unsupported   State = "unsupported"    // in a protocol, or a part of one, that this version cannot read
	Pipelined     State = "pipelined"      // sent before the previous response had ended
	AmbiguousLoss State = "ambiguous-loss" // bytes were lost, so request and response cannot be paired reliably
)

// States lists every state, in the order in which reports give them.
var States = []State{Complete, Incomplete, Truncated, Malformed, Unmatched, Unsupported, Pipelined, AmbiguousLoss}

// Operation is one request with its response.
type Operation struct {
	// Seq counts from 1. An operation that began after another had ended comes after it. A capture orders overlapping
	// operations by when they ended.
	Seq        int
	Direction  Direction
	Connection int64 // the same for operations that shared one
	// Destination is the origin that the request was delivered to, such as
	// "http://127.0.0.1:8080". The request itself may name another.
	Destination string
	Start       time.Time // of the request's first byte, to the microsecond
	Duration    time.Duration
	State       State
	Reason      string // why the state is not Complete, such as a failed connection's error

	// Secrets describes each label that occurs in the operation, and each JSON number or boolean that was redacted.
	Secrets []secret.Info

	// Exchange is never nil. If no message was seen it has neither a request nor a response.
	Exchange Exchange
}

// Ability names the operation's protocol, as its entry does: "http", for example.
func (op *Operation) Ability() string {
	ability, _ := op.Exchange.Kind()
	return ability
}

// IsStatement reports whether op is a call to a database, which is what an exchange with transactions is.
func (op *Operation) IsStatement() bool {
	_, ok := op.Exchange.(interface{ Transaction() int })
	return ok
}

// Weight estimates the memory that op holds, in bytes.
func (op *Operation) Weight() int { return 512 + op.Exchange.Weight() }

func (op *Operation) check() error {
	switch {
	case op.Direction != In && op.Direction != Out:
		return fmt.Errorf(`the direction is %.20q, not "in" or "out"`, op.Direction)
	case !slices.Contains(States, op.State):
		return fmt.Errorf("%.20q is not a state", op.State)
	case op.State == Complete && (!op.Exchange.HasRequest() || !op.Exchange.HasResponse()):
		return errors.New("a complete operation lacks its request or its response")
	}
	return nil
}
