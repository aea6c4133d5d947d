package observe

import (
	"cmp"
	"slices"
	"sort"

	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/route"
)

// This file says which request made a recorded statement. A live match shows that for certain. For the others, the
// evidence is how often each route was recorded with a statement of that text.

// maxLookBack bounds the requests that are looked through for those in flight at a moment.
const maxLookBack = 4096

// requestsFrom returns the number of requests that had started by a moment.
func (x *Index) requestsFrom(moment int64) int {
	return sort.Search(len(x.requests), func(i int) bool { return x.requests[i].start > moment })
}

// owners returns the indexes of the requests that were in flight at a statement, the likeliest to have made it first.
func (x *Index) owners(at int) (list []int) {
	e := &x.entries[at]
	if e.inBackground() {
		return nil
	}
	end := x.requestsFrom(e.start)
	for i := end - 1; i >= max(0, end-maxLookBack) && len(list) < int(e.sent)+int(e.skipped); i-- {
		if x.requests[i].end >= e.start {
			list = append(list, i)
		}
	}
	slices.SortStableFunc(list, func(a, b int) int { return cmp.Compare(x.fit(b, e), x.fit(a, e)) })
	return list
}

// share returns how many of a route's requests were recorded with a statement's text, as a fraction. The one that is
// added makes a route with few requests weaker evidence.
func (x *Index) share(route routeID, e *entry) float64 {
	return float64(x.shares[routeText{route, e.text}]) / float64(x.routes[route].requests+1)
}

// fit is high if a request's route usually has a statement's text, and the text is seldom recorded without that route.
func (x *Index) fit(request int, e *entry) float64 {
	const writerWeight = 1.5
	r := &x.requests[request]
	fit := x.share(r.route, e) * float64(x.shares[routeText{r.route, e.text}]) / float64(x.texts[e.text].count)
	if r.Write && e.use == writes {
		return fit * writerWeight
	}
	return fit
}

// clearLead is how much likelier than a skipped request a sent one must be to be blamed for a write, and the reverse.
const clearLead = 0.25

// likelihood returns that of the likeliest of some requests. It counts more for a writing one than fit does, since a
// replay that skips the writes sends many reads which overlapped them.
func (x *Index) likelihood(requests []int, e *entry) (best float64) {
	for _, i := range requests {
		likelihood := x.share(x.requests[i].route, e)
		if x.requests[i].Write {
			likelihood += 2 * clearLead
		}
		best = max(best, likelihood)
	}
	return best
}

// alwaysMakes reports whether each of several requests of a route was recorded with a text.
func (x *Index) alwaysMakes(route routeID, text textID) bool {
	n := x.routes[route].requests
	return n > 1 && int(x.shares[routeText{route, text}]) == n
}

// A blame says whether a write that was not made should have been.
type blame uint8

const (
	owed       blame = iota
	ofSkipped        // it belongs to a request that the replay does not send
	ofAnyOfTwo       // that, or to one that it does send
)

// blameFor returns the blame for a recorded write, and the requests that are sent and may have made it.
func (o *Observer) blameFor(at int) (_ blame, sent []int) {
	x := o.index
	e := &x.entries[at]
	owners := x.owners(at)
	if maker := o.makers[e.transaction]; maker != 0 {
		if i := slices.IndexFunc(owners, func(i int) bool { return x.requests[i].seq == maker }); i >= 0 {
			return owed, owners[i : i+1]
		}
	}
	skipped := slices.DeleteFunc(slices.Clone(owners), func(i int) bool { return x.requests[i].Sent })
	sent = slices.DeleteFunc(slices.Clone(owners), func(i int) bool { return !x.requests[i].Sent })
	if len(sent) > 0 {
		best := x.fit(sent[0], e)
		sent = slices.DeleteFunc(sent, func(i int) bool { return x.fit(i, e) < best/2 })
	}
	isBackground := o.isPolled(x.texts[e.text].name.Text) &&
		!slices.ContainsFunc(owners, func(i int) bool { return x.alwaysMakes(x.requests[i].route, e.text) })
	switch {
	case len(owners) == 0, isBackground:
		return x.blameInBackground(e.start), nil
	case len(skipped) == 0:
		return owed, sent
	case len(sent) == 0:
		return ofSkipped, nil
	}
	switch lead := x.likelihood(sent, e) - x.likelihood(skipped, e); {
	case lead >= clearLead:
		return owed, sent
	case lead <= -clearLead:
		return ofSkipped, nil
	}
	return ofAnyOfTwo, sent
}

// blameInBackground goes by the writes that were sent or skipped shortly before, since background work follows those.
func (x *Index) blameInBackground(moment int64) blame {
	const shortly = 10_000_000
	var sent, skipped bool
	end := x.requestsFrom(moment)
	for _, r := range slices.Backward(x.requests[max(0, end-maxLookBack):end]) {
		if (sent || skipped) && r.start+x.longest < moment-shortly {
			break
		}
		sent = sent || r.Write && r.Sent
		skipped = skipped || r.Write && !r.Sent
	}
	switch {
	case !skipped:
		return owed
	case !sent:
		return ofSkipped
	}
	return ofAnyOfTwo
}

// attribute names in p the first of some recorded requests, and the others as its rivals.
func (o *Observer) attribute(p *answer.Problem, requests []int) {
	const maxRivals = 4
	if len(requests) == 0 {
		return
	}
	first := o.index.requests[requests[0]]
	p.During = int(first.seq)
	p.Request = o.targetAt(first.offset)
	for _, i := range requests[1:min(len(requests), 1+maxRivals)] {
		p.Rivals = append(p.Rivals, int(o.index.requests[i].seq))
	}
}

func (o *Observer) targetAt(offset int64) route.Target {
	op, err := o.index.rec.At(offset)
	if err != nil {
		o.err = err
		return route.Target{}
	}
	if request, ok := answer.CallOf(op); ok {
		return request.Target()
	}
	return route.Target{}
}
