package postgres

import (
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file ends the decoding of a connection, and accounts for what was unfinished.

func (d *decoder) malformed(reason string) {
	if d.unsure {
		d.loseTrack(reasonUnpaired)
	} else {
		d.stop(recording.Malformed, reason, true)
	}
}

// End implements [proto.Decoder]. The server may still answer what the client has sent.
func (d *decoder) End(from proto.Side, at time.Time) {
	if from == proto.Server {
		d.Close("the server closed the connection", at)
	}
}

// Unsupported implements [proto.Decoder].
func (d *decoder) Unsupported(reason string, at time.Time) {
	d.now = at
	d.stop(recording.Unsupported, reason, true)
}

// Close implements [proto.Decoder].
func (d *decoder) Close(reason string, at time.Time) {
	d.now = at
	d.stop(recording.Incomplete, reason, false)
}

// stop emits what is unfinished. If more may follow, an operation stands for that even if nothing is.
func (d *decoder) stop(state recording.State, reason string, moreFollows bool) {
	if d.phase == stopped {
		return
	}
	d.settleUnproven()
	if d.abandon(state, reason) == 0 && moreFollows {
		d.sendLoss(state, reason)
	}
	d.phase = stopped
	d.client.reset()
	d.server.reset()
}

// abandon emits the operations that have ended, and gives a state to the others. It returns how many those are.
func (d *decoder) abandon(state recording.State, reason string) (count int) {
	if d.failure != nil {
		d.attributeFailure()
	}
	d.closeAllPortals()
	d.endFailedCopy()
	d.release()
	giveUp := func(r *run) {
		r.op.mark(state, reason)
		r.takeRows()
		d.send(r.op)
		count++
	}
	if r := d.running; r != nil {
		giveUp(r)
		if d.next() == msgExecute {
			d.pop()
		}
	}
	d.running = nil
	d.copyingIn = nil
	for d.next() != 0 && !d.skipping {
		switch d.next() {
		case msgQuery, msgExecute, msgFunctionCall:
			if r := d.startRun(); r != nil {
				giveUp(r)
			}
			if len(d.unrun) == 0 {
				d.inQuery = false
				d.pop()
			}
		default:
			d.assumeAnswered()
		}
	}
	if d.client.inMessage() && count == 0 && strings.IndexByte("QPBEF", d.client.buf[0]) >= 0 {
		d.sendLoss(state, reason)
		count++
	}
	d.queue = nil
	d.head = 0
	d.queued = 0
	d.progress = progress{}
	return count
}

// Status implements [proto.Decoder].
func (d *decoder) Status() proto.Status {
	if d.phase == stopped {
		return proto.Status{Stopped: true}
	}
	sending := d.client.inMessage() || d.copyingIn != nil
	return proto.Status{
		Busy:    sending || d.next() != 0 || d.suspended > 0,
		Sending: sending,
		Holding: len(d.held) > 0,
	}
}
