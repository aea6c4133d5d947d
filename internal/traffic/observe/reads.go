package observe

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A tally has the reads that were made during one request.
type tally struct {
	byText map[string]*repeats
	// cells has the hashes of the values in the answers that had several rows, and sizes their numbers of rows.
	cells map[uint64]bool
	sizes map[int]bool
}

// repeats are the reads of one request that have one text.
type repeats struct {
	name  answer.Name
	count int
	// fromRows has a hash of the values that each took from the rows of earlier answers, up to a few.
	fromRows []uint64
}

const (
	maxCells = 1 << 16
	// fewRepeats may be a fixed number of look-ups, and manyRepeats are a loop even if nothing shows over what.
	fewRepeats  = 3
	manyRepeats = 5
)

func newTally() *tally {
	return &tally{byText: map[string]*repeats{}, cells: map[uint64]bool{}, sizes: map[int]bool{}}
}

func (t *tally) add(name answer.Name, s proto.Statement, limits recording.Limits) {
	r := t.byText[name.Text]
	if r == nil {
		if len(t.byText) >= maxTexts {
			return
		}
		r = &repeats{name: cloneName(name)}
		t.byText[r.name.Text] = r
	}
	r.count++
	if len(t.cells) > 0 && len(r.fromRows) < 2 {
		if taken := t.takenBy(s, limits); taken != 0 && !slices.Contains(r.fromRows, taken) {
			r.fromRows = append(r.fromRows, taken)
		}
	}
	if s.Rows() < 2 || r.count > 1 || len(t.cells) >= maxCells {
		return
	}
	t.sizes[s.Rows()] = true
	s.WalkResponse(proto.Visitor{Limits: limits, Visit: func(at proto.Site, cell string) string {
		if !at.Key && len(t.cells) < maxCells {
			t.cells[maphash.String(keySeed, cell)] = true
		}
		return cell
	}})
}

// takenBy returns a hash of the values of a statement that earlier rows had, or 0. A key such as order:7 ends in one.
func (t *tally) takenBy(s proto.Statement, limits recording.Limits) (sum uint64) {
	s.WalkRequest(proto.Visitor{Limits: limits, Visit: func(_ proto.Site, given string) string {
		start := len(given)
		for start > 0 && fresh.InWord(given[start-1]) {
			start--
		}
		for _, part := range []string{given, given[start:]} {
			if hash := maphash.String(keySeed, part); t.cells[hash] {
				sum += hash
				break
			}
		}
		return given
	}})
	return sum
}

// isPerRow reports whether the rows of an earlier answer explain the reads that are beyond the recorded number.
func (t *tally) isPerRow(r *repeats, recorded int) bool {
	excess := r.count - recorded
	isNewLoop := recorded <= 1 && (r.count >= fewRepeats || t.sizes[r.count])
	byValue := len(r.fromRows) > 1 && (isNewLoop || excess >= fewRepeats)
	byCount := excess > 1 && r.count >= fewRepeats && (t.sizes[r.count] || t.sizes[excess])
	return byValue || byCount
}

// A readLog is what the requests of each route have read.
type readLog struct {
	// shared counts those among made that are in the recording, and that an overlapping request may have made.
	made, shared map[routeRead]int
	// loops has the worst case of each read that a route now repeats.
	loops map[routeRead]*loop
}

type routeRead struct {
	route routeID
	text  string
}

// A loop is a read that one request made for each row.
type loop struct {
	request  *Request
	name     answer.Name
	excess   int
	was, now int // the request's reads in all
	// perRow is true if rows explain it, and not only its number.
	perRow bool
}

func newReadLog() readLog {
	return readLog{made: map[routeRead]int{}, shared: map[routeRead]int{}, loops: map[routeRead]*loop{}}
}

// recordedReads counts the reads in a span by their text. sole has those at which one request was in flight.
func (x *Index) recordedReads(within span) (all, sole map[textID]int) {
	all = map[textID]int{}
	sole = map[textID]int{}
	for _, e := range x.entries[within.first:within.end] {
		if e.use == reads {
			all[e.text]++
			if int(e.sent)+int(e.skipped) == 1 {
				sole[e.text]++
			}
		}
	}
	return all, sole
}

// endReads compares the reads of a request that has ended.
func (o *Observer) endReads(r *Request) {
	var repeated []*repeats
	for text, made := range r.tally.byText {
		if key := (routeRead{r.route, text}); o.reads.made[key] > 0 || len(o.reads.made) < maxShares {
			o.reads.made[key] += made.count
			if r.overlaps > 0 && o.index.text(text).count > 0 {
				o.reads.shared[key] += made.count
			}
		}
		if made.count > 1 {
			repeated = append(repeated, made)
		}
	}
	if len(repeated) == 0 {
		return
	}
	slices.SortFunc(repeated, func(a, b *repeats) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.name.Text, b.name.Text))
	})
	x := o.index
	recorded, sole := x.recordedReads(r.shared)
	// A recorded read that is no longer made may be the old spelling of a repeated one.
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(recorded)), func(id textID) bool {
		return r.tally.byText[x.texts[id].name.Text] != nil
	})
	for _, made := range repeated {
		allowed := 0
		if id := x.textIDs[made.name.Text]; id != 0 {
			allowed = recorded[id]
		}
		gone = slices.DeleteFunc(gone, func(id textID) bool {
			old := x.texts[id].name
			isRespelled := allowed < made.count && old.Origin == made.name.Origin &&
				(old.Path == made.name.Path || sole[id] > 1 || recorded[id] == made.count)
			if isRespelled {
				allowed += recorded[id]
			}
			return isRespelled
		})
		excess := made.count - allowed
		perRow := r.tally.isPerRow(made, allowed)
		// The tally has the reads of the requests that were sent with it, and each may have two new ones.
		if excess <= 2*r.overlaps || !perRow && (excess < manyRepeats || excess < allowed) {
			continue
		}
		found := &loop{request: r, name: made.name, excess: excess, perRow: perRow}
		found.was, found.now = o.totals(r, made.name, recorded, sole)
		found.was = min(found.was, found.now-excess+1)
		o.noteLoop(found)
	}
}

// totals returns how many reads a request made of one server, then and now. Of those that another request may have
// made, it counts the ones that the request still makes, or that its route always made.
func (o *Observer) totals(r *Request, repeated answer.Name, recorded, sole map[textID]int) (was, now int) {
	origin := repeated.Origin
	for _, made := range r.tally.byText {
		if made.name.Origin == origin && (made.name.Text == repeated.Text || !o.isPolled(made.name.Text)) {
			now += made.count
		}
	}
	for id, count := range recorded {
		old := o.index.texts[id]
		switch made := r.tally.byText[old.name.Text]; {
		case old.name.Origin != origin, old.name.Text != repeated.Text && o.isPolled(old.name.Text):
		case made != nil:
			was += max(sole[id], min(count, made.count))
		case o.index.alwaysMakes(r.route, id):
			was += max(sole[id], 1)
		default:
			was += sole[id]
		}
	}
	return was, now
}

// noteLoop keeps the case that shows a loop best.
func (o *Observer) noteLoop(found *loop) {
	key := routeRead{found.request.route, found.name.Text}
	if found.request.overlaps > 0 {
		key.route = 0 // it would be blamed on each request that was in flight
	}
	old := o.reads.loops[key]
	switch {
	case old == nil && len(o.reads.loops) >= maxRoutes:
	case old == nil, o.isDoubtful(old) && !o.isDoubtful(found),
		o.isDoubtful(old) == o.isDoubtful(found) && found.excess > old.excess:
		o.reads.loops[key] = found
	}
}

// isDoubtful reports whether a request may have found more rows than it did, and so repeated a read more often.
func (o *Observer) isDoubtful(l *loop) bool { return o.endings[l.request.index].inconclusive }

// closeReads reports the loops, and lists the reads that are new.
func (o *Observer) closeReads() {
	x := o.index
	for _, l := range slices.SortedFunc(maps.Values(o.reads.loops), func(a, b *loop) int {
		return cmp.Or(cmp.Compare(a.request.index, b.request.index), cmp.Compare(a.name.Text, b.name.Text))
	}) {
		o.reportLoop(l)
	}
	for key, count := range o.reads.made {
		id := x.textIDs[key.text]
		isOld := id != 0 && (x.shares[routeText{key.route, id}] > 0 || x.texts[id].idle)
		if !isOld && count > o.reads.shared[key] && !o.text(key.text).idleLater {
			o.summary.addRead(Listed{Route: x.routes[key.route].name, Statement: key.text, Change: StatementNew}, count)
		}
	}
}

func (o *Observer) reportLoop(l *loop) {
	statement := l.name.Text
	// Background work that falls into a request is not the request's, unless there is also more of it in all.
	if o.isPolled(statement) && (!l.perRow || o.text(statement).count-o.index.text(statement).count < l.excess) {
		return
	}
	if o.opts.Settings.AnyCount(l.name.Target) {
		o.opts.Settings.ForCall(l.name.Target).CountHits()
		return
	}
	if o.allowsHabit(statement, baseline.Uncounted) || o.opts.LearnHabit != nil && o.index.text(statement).count > 0 {
		o.excuseByHabit(statement, baseline.Uncounted)
		return
	}
	p := answer.Problem{Call: l.name, During: int(l.request.recorded().seq), Request: l.request.target}
	p.Reason = answer.Repetition(l.was, l.now, o.opts.Noun(l.name.Origin))
	p.Inconclusive = o.isDoubtful(l)
	if p.Inconclusive {
		p.Reason += ", but the request is inconclusive, which may be why"
	}
	o.opts.Report(p)
}

// listGoneReads lists the recorded reads that none of the routes which may have made them makes now.
func (o *Observer) listGoneReads() {
	x := o.index
	for at, e := range x.entries {
		old := x.texts[e.text]
		if e.use != reads || e.sent == 0 || e.text == 0 || o.isPolled(old.name.Text) {
			continue
		}
		owners := x.owners(at)
		explains := func(i int) bool {
			r := &x.requests[i]
			return !r.Sent || o.endings[i].inconclusive || o.reads.made[routeRead{r.route, old.name.Text}] > 0
		}
		if len(owners) > 0 && !slices.ContainsFunc(owners, explains) {
			route := x.routes[x.requests[owners[0]].route].name
			o.summary.addRead(Listed{Route: route, Statement: old.name.Text, Change: StatementGone}, 1)
		}
	}
}
