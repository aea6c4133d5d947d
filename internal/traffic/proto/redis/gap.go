package redis

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// RESP has no request ids, and most clients send commands without waiting for replies. Once bytes are lost, counting
// could give every later command the reply of the one before. So the decoder prefers to give a command no reply.
//
// A gap inside a long string hides no message. That operation becomes truncated, and pairing goes on. After any other
// gap, and on a connection whose start was missed, the decoder skips segments until one starts a command and
// acknowledges all that the server has sent. The server's next segment must acknowledge that command in turn.
//
// A command that was not seen may still be unanswered then, and each pair would be wrong by one. The connection would
// get one reply too many as soon as it fell idle. So pairs are held back until every command has a reply and the server
// has either closed the connection or stayed silent for a while. A reply too many discards them all.

const (
	// quietTime is how long a silence confirms that the server owes no reply.
	quietTime = 250 * time.Millisecond
	// maxHeldWeight bounds the memory of the pairs that are held back. Past it, the older ones lose their replies.
	maxHeldWeight = 4 << 20
)

// recovery is the state for pairing once order alone cannot be trusted.
type recovery struct {
	doubtful   bool // pairs are held back
	lost       bool // and where the next messages start is not known
	unpairable bool // acknowledgements are missing or mean nothing, so commands get no replies
	reason     string
	skipped    time.Time // when the first bytes that no operation stands for were skipped, if any were
	// resumedAt is the offset of the command at which the streams were picked up, until the server has acknowledged it.
	resumedAt    int64
	acknowledged bool
	held         []*pending
	heldWeight   int
}

// Gap implements [proto.Decoder].
func (d *decoder) Gap(from proto.Side, size int64, cause string, at time.Time) {
	if d.stopped {
		return
	}
	d.last = at
	s := d.stream(from)
	s.offset += max(size, 0)
	skipped, done := s.skip(size)
	if done {
		if err := d.endMessage(from); err != nil {
			d.malformed(from, err)
		}
	}
	if !skipped {
		d.unpairable = d.unpairable || size <= 0
		d.lose("bytes were lost: " + cause)
		if from == proto.Client {
			d.skip(at)
		}
	}
}

// lose gives up all operations in progress, and starts to look for a place at which to pick up the streams.
func (d *decoder) lose(reason string) {
	d.reason = reason
	if d.client.started() || d.onlyListens() || d.resp == resp3 && !d.awaitsReply() {
		d.skip(d.last) // a part of a command is dropped, or a push may be
	}
	d.abandon(recording.AmbiguousLoss, reason)
	d.client.reset()
	d.server.reset()
	d.doubtful = true
	d.lost = true
}

func (d *decoder) skip(at time.Time) {
	if d.skipped.IsZero() {
		d.skipped = at
	}
}

// noteSkipped emits one operation for the bytes that were skipped, so that a count of the losses has them.
func (d *decoder) noteSkipped() {
	if !d.skipped.IsZero() {
		d.note(d.skipped, recording.AmbiguousLoss, d.reason)
		d.skipped = time.Time{}
	}
}

// recover is given each segment while pairs are in doubt, and reports whether it can be read.
func (d *decoder) recover(s proto.Segment) bool {
	d.unpairable = d.unpairable || s.Acked == proto.NoAck
	switch {
	case s.From == proto.Server && (d.lost || d.unpairable):
		d.skip(s.Time)
		return false
	case s.From == proto.Server:
		if !d.acknowledged && s.Acked <= d.resumedAt {
			d.lose(d.reason)
			return false
		}
		d.acknowledged = true
	case !d.lost:
		if s.Acked == d.server.offset && d.isQuiet(s.Time) {
			d.release()
		}
	case startsCommand(s.Data) && (d.unpairable || s.Acked == d.server.offset):
		d.noteSkipped()
		d.lost = false
		d.resumedAt = d.client.offset
		d.acknowledged = false
	default:
		d.skip(s.Time)
		return false
	}
	return true
}

// isBalanced reports whether there are pairs in doubt, and as many replies as commands.
func (d *decoder) isBalanced() bool {
	return len(d.held) > 0 && !d.awaitsReply() && !d.client.started() && !d.server.started()
}

func (d *decoder) isQuiet(now time.Time) bool {
	if !d.isBalanced() {
		return false
	}
	// If the last command blocks, its own reply may be yet to come however long the silence is.
	last := d.held[len(d.held)-1]
	return last.request.purpose != proto.Wait && now.Sub(last.op.Start.Add(last.op.Duration)) >= quietTime
}

// End confirms the pairs that are held back if the server has closed the connection with no reply left over.
func (d *decoder) End(from proto.Side, _ time.Time) {
	if !d.stopped && from == proto.Server && d.isBalanced() && d.held[len(d.held)-1].request.purpose != proto.Wait {
		d.release()
	}
}

func (d *decoder) hold(p *pending) {
	d.held = append(d.held, p)
	d.heldWeight += p.op.Weight()
	if d.heldWeight > maxHeldWeight {
		d.dropHeld(len(d.held) / 2)
	}
}

// dropHeld emits the oldest pairs that are held back, without their replies.
func (d *decoder) dropHeld(count int) {
	for _, p := range d.held[:count] {
		d.heldWeight -= p.op.Weight()
		d.giveUp(p, recording.AmbiguousLoss, d.reason)
	}
	d.held = slices.Delete(d.held, 0, count)
}

func (d *decoder) release() {
	for _, p := range d.held {
		d.emit(&p.op)
	}
	d.recovery = recovery{}
}
