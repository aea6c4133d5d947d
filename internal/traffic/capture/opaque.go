package capture

import (
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// opaque is the decoder of a connection that cannot be read. It notes only how long the connection lasted.
type opaque struct {
	op   *recording.Operation // nil once it is emitted
	emit func(*recording.Operation)
}

func (*opaque) Feed(proto.Segment)                       {}
func (*opaque) Gap(proto.Side, int64, string, time.Time) {}
func (*opaque) End(proto.Side, time.Time)                {}
func (*opaque) Status() proto.Status                     { return proto.Status{Stopped: true} }

func (d *opaque) Unsupported(reason string, at time.Time) { d.Close(reason, at) }

func (d *opaque) Close(_ string, at time.Time) {
	if d.op != nil {
		d.op.Duration = at.Sub(d.op.Start)
		d.emit(d.op)
		d.op = nil
	}
}
