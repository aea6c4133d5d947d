package redis

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// The ops of entries.
const (
	opCommand     = "command"
	opTransaction = "transaction"
	opPush        = "push"
)

// The commands that end a transaction.
const (
	endExec    = "EXEC"
	endDiscard = "DISCARD"
)

// An Exchange is a command, a transaction or a push, with its reply. It implements [proto.Statement]. Nothing that it
// refers to is changed in place, so a copy of the struct is a clone.
type Exchange struct {
	origin   string
	database int
	// request is MULTI for a transaction. It has no spec if no request was seen.
	request  command
	queued   []command
	end      string   // of a transaction: EXEC, DISCARD, or "" if it had none
	redacted []string // the paths in the request whose values were replaced

	resp         int
	reply        node        // of a transaction, the reply to its end
	rejected     []rejection // in the order of their commands
	replyOmitted string
}

// A rejection is an error that a command of a transaction got in place of QUEUED.
type rejection struct {
	index int
	reply node
}

// block lets one allocation hold an operation and its exchange.
type block struct {
	op recording.Operation
	Exchange
}

var _ proto.Statement = (*Exchange)(nil)

func (x *Exchange) isTransaction() bool { return x.HasRequest() && x.request.name == "MULTI" }

// commands returns those that do the exchange's work.
func (x *Exchange) commands() []command {
	switch {
	case x.isTransaction():
		return x.queued
	case x.HasRequest():
		return []command{x.request}
	}
	return nil
}

// enqueue adds a command to a transaction, which has size bytes so far, and returns the new size. Past the limit, it
// only adds the command to a hash. kept is then false.
func (x *Exchange) enqueue(c command, size, limit int64) (_ int64, kept bool) {
	size += int64(c.weight())
	if size <= limit && len(x.queued) < maxValues && c.omitted.why == "" && x.request.omitted.why == "" {
		x.queued = append(x.queued, c)
		return size, true
	}
	if c.omitted.why == omittedLost || x.request.omitted.why == omittedLost {
		x.request.omitted = omission{why: omittedLost}
		return size, false
	}
	sum := sha256.Sum256(c.appendJSON([]byte(x.request.omitted.sha256)))
	x.request.omitted = omission{why: omittedTooLarge, sha256: hex.EncodeToString(sum[:])}
	return size, false
}

// Kind implements [recording.Exchange].
func (x *Exchange) Kind() (ability, op string) {
	switch {
	case x.isTransaction():
		return Ability, opTransaction
	case x.HasRequest() && x.request.purpose == proto.Push:
		return Ability, opPush
	}
	return Ability, opCommand
}

// HasRequest implements [recording.Exchange].
func (x *Exchange) HasRequest() bool { return x.request.spec != nil }

// HasResponse implements [recording.Exchange].
func (x *Exchange) HasResponse() bool { return x.reply.kind != absent }

// Weight implements [recording.Exchange].
func (x *Exchange) Weight() int {
	if !x.HasRequest() {
		return 0
	}
	const commandSize = 96
	total := x.request.weight() + x.reply.weight()
	for i := range x.queued {
		total += commandSize + x.queued[i].weight()
	}
	return total
}

// AppendParts appends nothing. All values stay on the entry's line.
func (*Exchange) AppendParts(dst []recording.Part) []recording.Part { return dst }

// Summary implements [proto.Exchange].
func (x *Exchange) Summary() proto.Summary {
	if !x.HasRequest() {
		return proto.Summary{}
	}
	target := x.Target()
	return proto.Summary{Method: target.Method, Path: target.Path, Redacted: x.redacted}
}

// MayWrite goes by the table of commands. A transaction that was discarded writes nothing.
func (x *Exchange) MayWrite() bool {
	if !x.HasRequest() || x.isTransaction() && x.request.omitted.why != "" {
		return true
	}
	return x.end != endDiscard && slices.ContainsFunc(x.commands(), func(c command) bool { return c.is(writes) })
}

// Clone implements [proto.Replayable].
func (x *Exchange) Clone() proto.Replayable { return new(*x) }

// Purpose implements [proto.Statement].
func (x *Exchange) Purpose() proto.Purpose {
	c := &x.request
	switch {
	case !x.HasRequest(), x.isTransaction() && (len(x.queued) > 0 || c.omitted.why != ""):
		return proto.Work
	case strings.HasPrefix(c.name, "EVALSHA") && x.reply.failed() && strings.HasPrefix(x.reply.text, "NOSCRIPT"):
		return proto.Housekeeping // the client goes on to send the script itself
	case c.purpose == proto.Wait:
		if _, blocks := c.named(nameTimeout); !blocks {
			return proto.Work
		}
	}
	return c.purpose
}

// Transaction returns 0, because a whole transaction is one statement.
func (*Exchange) Transaction() int { return 0 }

// Rows returns the number of items in the reply. A null or a zero has none, and any other single value has one.
func (x *Exchange) Rows() int {
	if x.isTransaction() {
		total := 0
		for _, reply := range x.reply.bare().items {
			total += rowsOf(reply)
		}
		return total
	}
	if x.Purpose() == proto.Wait {
		return min(rowsOf(x.reply), 1)
	}
	// A script that looks for a job says that there is none with a list of zeros, or of empty lists.
	hasRows := func(item node) bool { return rowsOf(item) > 0 }
	if len(x.reply.items) > 0 && x.request.isOpaque() && !slices.ContainsFunc(x.reply.items, hasRows) {
		return 0
	}
	return rowsOf(x.reply)
}

func rowsOf(reply node) int {
	n := reply.bare()
	switch {
	case n.kind == dictionary:
		return len(n.items) / 2
	case n.kind.isAggregate():
		return len(n.items)
	case n.kind == absent, n.kind == silence, n.kind.isNull(), n.kind.isError(), n.kind == integer && n.text == "0":
		return 0
	}
	return 1
}

// Failed implements [proto.Statement].
func (x *Exchange) Failed() bool { return x.reply.failed() }

var answerSeed = maphash.MakeSeed()

// StoredAnswer implements [proto.Replayable].
func (x *Exchange) StoredAnswer() proto.StoredAnswer {
	if !x.HasResponse() {
		return proto.StoredAnswer{}
	}
	return proto.StoredAnswer{Hash: uint32(maphash.Bytes(answerSeed, x.AppendResult(nil))), Omitted: x.replyOmitted}
}
