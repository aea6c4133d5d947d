package answer

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
)

// A Role is what a replay does with an inbound request.
type Role struct {
	Sent  bool
	Write bool
}

const (
	// deferredWorkWindow: a call that starts this soon after a response may be work that the service deferred.
	deferredWorkWindow = 100 * time.Millisecond
	// minStreamDuration is how long a skipped read must have stayed open to count as a stream. A stream can last for
	// the whole recording, and must not excuse every call in it.
	minStreamDuration = 5 * time.Second
)

// An attribution describes the inbound requests that may have caused a call.
type attribution struct {
	// soleRequest is the seq of the request that was in flight when the call started, or 0 unless there was just one.
	soleRequest int32
	// request is the greatest seq of a sent request that was in flight. With none, it is that of the last to have ended.
	request int32
	// sent and skipped describe the requests that were in flight.
	sent    sentOverlap
	skipped skippedOverlap
	// previous describes the last request to end before the call started.
	previous previousRequest
	// afterSkippedWrite is true if any write that had ended by then is skipped.
	afterSkippedWrite bool
}

// A sentOverlap says which of the requests that the replay sends were in flight. The greatest that applies is kept.
type sentOverlap uint8

const (
	noSent sentOverlap = iota
	sentRead
	sentWrite
)

// A skippedOverlap is a sentOverlap for the requests that the replay does not send.
type skippedOverlap uint8

const (
	noSkipped     skippedOverlap = iota
	skippedStream                // it may have nothing to do with the call
	skippedRequest
)

type previousRequest uint8

const (
	previousSent         previousRequest = iota // or there is none
	previousSkipped                             // and not the next case
	previousSkippedWrite                        // and it ended within deferredWorkWindow of the call
)

// skippedOnly reports whether the call was made for skipped requests alone.
func (c *recordedCall) skippedOnly() bool {
	return c.skipped == skippedRequest && c.sent == noSent && !c.anyCount
}

// attribute sets the attribution of every call.
func (x *Index) attribute(opts IndexOptions) error {
	ofCalls := attributor{calls: x.calls}
	ofStatements := attributor{calls: x.statements.calls}
	var ended []endedRequest
	err := opts.ScanRequests(func(op *recording.Operation, line recording.Line) error {
		if op.Direction != recording.In {
			return nil
		}
		role := opts.Role(op)
		during := x.during(op)
		ofCalls.addRequest(op, role, during)
		ended = x.countOvertaken(ended, op, during)
		if len(x.statements.calls) > 0 {
			ofStatements.addRequest(op, role, x.statements.during(op))
			x.statements.addRequest(op, line.Offset, role)
		}
		return nil
	})
	ofCalls.advance(len(x.calls))
	ofStatements.advance(len(x.statements.calls))
	return err
}

// An endedRequest is one whose calls may be mistaken for another's.
type endedRequest struct {
	seq   int32
	start time.Time
	route routeHash
}

// countOvertaken counts op for each request that began after it and has ended already. It returns the latest requests.
func (x *Index) countOvertaken(ended []endedRequest, op *recording.Operation, during span) []endedRequest {
	request, ok := CallOf(op)
	calls := x.calls[during.first:min(during.end, during.first+maxOverlapping)]
	if !ok || !slices.ContainsFunc(calls, func(c recordedCall) bool { return c.ambiguous }) {
		return ended
	}
	route := x.routeOf(request)
	for _, earlier := range ended {
		if earlier.route == route && earlier.start.After(op.Start) {
			x.overtaken[earlier.seq]++
		}
	}
	ended = append(ended, endedRequest{seq: int32(op.Seq), start: op.Start, route: route})
	return ended[max(0, len(ended)-maxOverlapping):]
}

// An attributor goes through the inbound requests in recorded order, which is the order in which they ended.
type attributor struct {
	calls []recordedCall
	done  int // the calls before this position have their previous and afterSkippedWrite

	// These describe the requests so far.
	previous          previousRequest
	previousSeq       int32
	previousEnd       int64 // in Unix microseconds
	afterSkippedWrite bool
}

func (a *attributor) addRequest(op *recording.Operation, role Role, during span) {
	sent, skipped := overlapOf(op, role)
	for at := during.first; at < during.end; at++ {
		c := &a.calls[at]
		c.soleRequest = 0
		if c.sent == noSent && c.skipped == noSkipped {
			c.soleRequest = int32(op.Seq)
		}
		if role.Sent {
			c.request = int32(op.Seq)
		}
		c.sent = max(c.sent, sent)
		c.skipped = max(c.skipped, skipped)
	}
	a.advance(during.end)

	a.previousSeq = int32(op.Seq)
	a.previousEnd = op.Start.Add(op.Duration).UnixMicro()
	switch {
	case role.Sent:
		a.previous = previousSent
	case role.Write:
		a.previous = previousSkippedWrite
		a.afterSkippedWrite = true
	default:
		a.previous = previousSkipped
	}
}

func overlapOf(op *recording.Operation, role Role) (sentOverlap, skippedOverlap) {
	switch {
	case role.Sent && role.Write:
		return sentWrite, noSkipped
	case role.Sent:
		return sentRead, noSkipped
	case !role.Write && op.State != recording.Complete && op.Duration > minStreamDuration:
		return noSent, skippedStream
	}
	return noSent, skippedRequest
}

// advance notes, in the calls up to end, which requests had ended before them.
func (a *attributor) advance(end int) {
	for ; a.done < end; a.done++ {
		c := &a.calls[a.done]
		if c.sent == noSent {
			c.request = a.previousSeq
		}
		c.previous = a.previous
		c.afterSkippedWrite = a.afterSkippedWrite
		if c.previous == previousSkippedWrite && c.start-a.previousEnd > deferredWorkWindow.Microseconds() {
			c.previous = previousSkipped
		}
	}
}

// An absence is what it means that a recorded call was not made.
type absence uint8

const (
	missing   absence = iota // only a sent request can have caused it
	unchecked                // a skipped request may have caused it, and so may a sent one
	excused                  // a skipped request caused it, or a setting allows any number
)

// absenceOf says what it would mean if a call were never made.
func (x *Index) absenceOf(c *recordedCall) absence {
	// A request that only reads seldom changes a dependency. So a call that writes belongs to a write, if there is one.
	bySentWrite := c.writes && c.sent == sentWrite
	byOtherWrite := c.writes && c.sent != sentWrite
	background := c.sent == noSent
	switch {
	case c.anyCount, c.skippedOnly():
		return excused
	case c.skipped == skippedRequest && (byOtherWrite || !c.writes && x.skippedRoutes[c.route]):
		return excused
	case background && (c.previous != previousSent || c.afterSkippedWrite && c.writes):
		return excused
	case c.skipped == skippedRequest,
		c.endUnknown,
		c.skipped == skippedStream && !bySentWrite,
		background && c.afterSkippedWrite,
		c.previous == previousSkippedWrite && byOtherWrite:
		return unchecked
	}
	return missing
}
