// Package gorfile reads the files that GoReplay's --output-file writes. Start with [Read].
package gorfile

import (
	"bufio"
	"bytes"
	"cmp"
	"container/list"
	"context"
	"errors"
	"io"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// Source is the source of a recording made from a GoReplay file.
const Source recording.Source = "goreplay"

// maxPending bounds the memory of messages that have not been paired yet.
const maxPending = 32 << 20

// Detect reports whether a file that starts with these bytes is GoReplay's.
func Detect(start []byte) bool {
	_, size := parseLine(start)
	return size > 0
}

// Read passes the operations in a GoReplay file to emit. It returns a warning, with a hint, for each kind of data that
// the file lacks. budget may be nil.
func Read(
	ctx context.Context, r *bufio.Reader, limits httpmsg.Limits, budget *spool.Budget, emit func(*recording.Operation),
) (warnings []string, err error) {
	start, _ := r.Peek(maxRecordLine)
	if _, size := parseLine(start); bytes.HasSuffix(start[:size], []byte("\r\n")) {
		return nil, errors.New("its line ends were changed to CRLF, and its messages with them\n" +
			"hint: copy it again, in binary mode")
	}
	p := pairer{limits: limits, budget: budget, emit: emit, byID: map[string]*list.Element{}}
	records := 0
	for err == nil && ctx.Err() == nil {
		var rec *record
		rec, err = readRecord(r, limits.Largest())
		if rec != nil {
			p.add(rec)
		}
		if err == nil {
			records++
		}
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, cmp.Or(ctx.Err(), err)
	}
	for p.pending.Len() > 0 {
		p.emitUnpaired(p.pending.Front())
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		warnings = append(warnings, "the file is cut off after "+text.Count(records, "whole record")+
			"; what it holds was read\nhint: stop GoReplay before copying the file")
	}
	if p.unanswered > 0 {
		warnings = append(warnings, "the file has no response for "+text.Count(p.unanswered, "request")+
			"\nhint: run GoReplay with --input-raw-track-response, "+
			"and with --output-file-append so that it writes one file")
	}
	if p.short > 0 {
		warnings = append(warnings, "the file has only a part of "+text.Count(p.short, "message")+
			"\nhint: raise GoReplay's --copy-buffer-size and --input-raw-expire; "+
			"for a very large one, record.body_bytes in reprise.toml")
	}
	return warnings, nil
}

// pairer joins requests and responses by their ids. Either may come first.
type pairer struct {
	limits httpmsg.Limits
	budget *spool.Budget
	emit   func(*recording.Operation)

	pending list.List // of *pendingMessage, oldest first
	byID    map[string]*list.Element
	weight  int

	connections       int64
	unanswered, short int
}

// A pendingMessage is a request that waits for its response, or the reverse.
type pendingMessage struct {
	*record
	// shared is true if another message of its kind had its id, as pipelined requests do.
	shared bool
}

func (m *pendingMessage) weight() int { return 256 + cap(m.message) }

func (p *pairer) add(rec *record) {
	if rec.kind == replayed {
		return
	}
	m := &pendingMessage{record: rec}
	if e := p.byID[rec.id]; e != nil {
		other := e.Value.(*pendingMessage)
		req, resp := other, m
		if rec.kind == request {
			req, resp = m, other
		}
		switch {
		case other.kind == rec.kind || other.shared:
			other.shared = true
			m.shared = true
		case !resp.timed || !resp.start.Before(req.start):
			p.remove(e)
			p.decode(req, resp)
			return
		}
		p.emitUnpaired(e)
	}
	p.byID[rec.id] = p.pending.PushBack(m)
	p.weight += m.weight()
	for p.weight > maxPending && p.pending.Len() > 1 {
		p.emitUnpaired(p.pending.Front())
	}
}

func (p *pairer) remove(e *list.Element) *pendingMessage {
	m := p.pending.Remove(e).(*pendingMessage)
	delete(p.byID, m.id)
	p.weight -= m.weight()
	return m
}

func (p *pairer) emitUnpaired(e *list.Element) {
	if m := p.remove(e); m.kind == request {
		p.decode(m, nil)
	} else {
		p.decode(nil, m)
	}
}

// decode emits the operation of a request, a response, or both.
func (p *pairer) decode(req, resp *pendingMessage) {
	// The file says neither which messages shared a connection nor where they went.
	p.connections++
	var state recording.State
	reason := "the file has no response for it"
	conn := proto.Connection{
		ID:        p.connections,
		Direction: recording.In,
		Limits:    recording.Limits(p.limits),
		Budget:    p.budget,
	}
	d := http1.Protocol{}.NewDecoder(conn, func(op *recording.Operation) {
		op.Destination = http1.Of(op).Request.Origin()
		if state != "" {
			op.State = state
			op.Reason = reason
		}
		p.emit(op)
	})
	cutShort := func() {
		state = recording.Truncated
		reason = "the file has only a part of its request or response"
		p.short++
	}
	last := resp
	if resp == nil {
		last = req
	}
	if last.shared {
		state = recording.AmbiguousLoss
		reason = "several messages in the file have its id"
	}
	if req != nil {
		d.Feed(proto.Segment{From: proto.Client, Data: req.message, Time: req.start, Acked: proto.NoAck})
		if d.Status().Sending {
			cutShort()
		} else if resp == nil && !req.shared {
			p.unanswered++
		}
	}
	end := last.end
	if resp != nil {
		if !resp.timed && req != nil {
			end = req.start.Add(max(0, resp.start.Sub(epoch)))
		}
		d.Feed(proto.Segment{From: proto.Server, Data: resp.message, Time: end, Acked: proto.NoAck})
		if !resp.cut {
			d.End(proto.Server, end)
		}
		if state == "" && d.Status().Busy {
			cutShort()
		}
	}
	d.Close(reason, end)
}
