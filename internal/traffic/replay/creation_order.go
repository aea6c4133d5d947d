package replay

import (
	"bytes"
	"cmp"
	"net/http"
	"path"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// Requests are sent in the order in which they ended, which need not be that in which the service handled them. But
// where overlapping writes to one route each created something with a serial number, those numbers show the order.

// A creationOrder knows which writes must be sent before one that ended earlier. Such a write began before the other
// had ended, so whatever its client may have waited for has been sent by then.
type creationOrder struct {
	latest []creation // in recorded order, without the early ones
	// before has, by the seq of a write, the later ones to send first. early has the seqs of all of those.
	before map[int][]creation
	early  map[int]bool
}

// A creation is a write whose response gave a serial number.
type creation struct {
	interval
	route      string
	id, offset int64
}

// Bounds on a creationOrder.
const (
	maxOvertaken = 32
	maxReordered = 1 << 16
)

// add takes the sent writes in recorded order, each with the offset of its line.
func (o *creationOrder) add(op *recording.Operation, offset int64, limits httpmsg.Limits) {
	x := http1.Of(op)
	id, ok := createdID(x, limits)
	if !ok || len(o.early) >= maxReordered {
		return
	}
	c := creation{interval: intervalOf(op), route: route.Of(x.Request.Path()), id: id, offset: offset}
	i := slices.IndexFunc(o.latest, func(other creation) bool {
		return c.start < other.end && c.id < other.id && c.route == other.route
	})
	if i < 0 {
		o.latest = append(o.latest[max(0, len(o.latest)-maxOvertaken):], c)
		return
	}
	if o.early == nil {
		o.early = map[int]bool{}
		o.before = map[int][]creation{}
	}
	o.early[c.seq] = true
	first := append(o.before[o.latest[i].seq], c)
	slices.SortFunc(first, func(a, b creation) int { return cmp.Compare(a.id, b.id) })
	o.before[o.latest[i].seq] = first
}

// createdID returns the number that the response to a POST has as its id, or at the end of its Location.
func createdID(x *http1.Exchange, limits httpmsg.Limits) (id int64, ok bool) {
	const largestBody = 64 << 10
	if x.Request.Method != http.MethodPost || x.Response.Status >= http.StatusBadRequest {
		return 0, false
	}
	if len(x.Response.Body.Data) <= largestBody {
		plain, _ := x.Response.Decoded(limits) // what does not decode has no id
		if bytes.HasPrefix(plain, []byte("{")) {
			body, _ := value.Parse(plain)
			if id, ok := body.Field("id").Int64(); ok {
				return id, true
			}
		}
	}
	id, err := strconv.ParseInt(path.Base(x.Response.Header.Get("Location")), 10, 64)
	return id, err == nil
}

// addEarlyJobs adds the jobs that must be sent before a write, though they come after it in the recording.
func (r *run) addEarlyJobs(jobs *schedule, write *recording.Operation, lastSkippedWrite int) error {
	for _, c := range r.creations.before[write.Seq] {
		op, err := r.rec.At(c.offset)
		if err != nil {
			return err
		}
		j := r.newJob(op, r.decide(op), lastSkippedWrite)
		if j.calls != nil {
			j.calls.Early = true
		}
		jobs.add(j)
	}
	return nil
}
