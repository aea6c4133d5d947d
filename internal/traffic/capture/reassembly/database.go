package reassembly

import (
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A database's connection that cannot be read is recorded as one unsupported operation that lasts as long as the
// connection does. That tells a replay which requests may have used it. A connection whose start was missed gets such
// an operation too, beside the statements that can be read, since what they mean depends on how it started.

const reasonJoined = "the capture missed the start of the connection, where its database and its settings are chosen"

// isDatabase reports whether a protocol's calls are statements.
func isDatabase(p proto.Protocol) bool {
	_, ok := p.Empty().(proto.Statement)
	return ok
}

// emitter returns the function that takes the flow's operations.
func (f *flow) emitter(conn proto.Connection) func(*recording.Operation) {
	a := f.assembler
	if !isDatabase(f.protocol) {
		return a.emit
	}
	if f.halves[1-f.client].local && !f.halves[f.client].local {
		// The database runs beside the service, and this is another of its clients.
		a.report.OtherClients++
		return func(*recording.Operation) {}
	}
	if conn.Joined {
		f.unreadable = &recording.Operation{
			Direction:   conn.Direction,
			Connection:  conn.ID,
			Destination: conn.Destination,
			Start:       a.began,
			State:       recording.Unsupported,
			Reason:      reasonJoined,
			Exchange:    f.protocol.Empty(),
		}
	}
	return f.emitStatement
}

func (f *flow) emitStatement(op *recording.Operation) {
	switch {
	case op.State != recording.Unsupported || op.Exchange.HasRequest():
		f.assembler.emit(op)
	case f.unreadable == nil:
		f.unreadable = op
	case op.Reason == proto.ReasonTLS:
		f.unreadable.Reason = op.Reason
	}
}

// emitUnreadable emits the operation that stands for the whole flow, if there is one.
func (f *flow) emitUnreadable() {
	if op := f.unreadable; op != nil {
		f.unreadable = nil
		op.Duration = max(f.assembler.now.Sub(op.Start), 0)
		f.assembler.emit(op)
	}
}
