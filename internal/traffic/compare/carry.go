package compare

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/value"
)

// ids is what a replay has learnt about identifiers.
type ids struct {
	mu    sync.RWMutex
	bound *table
	// stable holds the ids that have been seen the same on both sides. None of them can be newly minted.
	stable memory[uint64, struct{}]
	seed   maphash.Seed
	uses   map[Binding]int64
}

func newIDs() *ids {
	d := &ids{bound: newTable(), seed: maphash.MakeSeed(), uses: map[Binding]int64{}}
	d.stable.limit = 4 * RememberedIDs
	return d
}

// A Binding is a place in a route's responses from which new ids were carried.
type Binding struct {
	Route string `json:"route"`
	Path  string `json:"path"`
	Count int64  `json:"count"`
}

// maxBindingPlaces bounds the list in a report.
const maxBindingPlaces = 1000

// Bindings lists the places from which ids were carried, and whether there were too many to remember.
func (c *Comparer) Bindings() (list []Binding, forgot bool) {
	c.ids.mu.RLock()
	defer c.ids.mu.RUnlock()
	for b, count := range c.ids.uses {
		b.Count = count
		list = append(list, b)
	}
	slices.SortFunc(list, func(a, b Binding) int { return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Path, b.Path)) })
	return list, c.ids.bound.byRecorded.forgot
}

// identity is how an id is known in a set: a weak one only together with its kind.
func (d *ids) identity(kind, text string) uint64 {
	if strengthOf(text) != weak {
		kind = ""
	}
	return maphash.Comparable(d.seed, [2]string{kind, text})
}

// forward is a visit that turns recorded ids into live ones. Call it with d.mu held.
func (d *ids) forward(rules scope) func(site, string) string {
	return func(s site, text string) string {
		if b := d.bound.find(recordedSide, s, text, rules); b != nil {
			return b.live
		}
		return text
	}
}

// backward is the reverse of forward.
func (d *ids) backward(rules scope) func(site, string) string {
	return func(s site, text string) string {
		if b := d.bound.find(liveSide, s, text, rules); b != nil {
			return b.recorded
		}
		// In this replay the thing has another id, so whatever uses the old one means something else.
		if d.bound.find(recordedSide, s, text, rules) != nil {
			return "not-" + text
		}
		return text
	}
}

// Carry puts live ids and validators in the place of recorded ones, in a request that is about to be sent.
// It replaces req's slices and writes to none.
func (c *Comparer) Carry(req *httpmsg.Request) {
	req.Header = c.validators.replace(req.Path(), req.Header, "If-Match", "If-None-Match", "If-Range", "If-Modified-Since", "If-Unmodified-Since")
	d := c.ids
	d.mu.RLock()
	defer d.mu.RUnlock()
	if !d.bound.empty() {
		rules := c.rules.scope(req, false)
		newWalker(req, c.limits, d.forward(rules)).request(req)
		rules.count()
	}
}

// A sighting is a value, with what must be known of its site after the visit.
type sighting struct {
	text, kind string
	at         value.Path
	number     bool
	named      bool // by a carry rule
}

// sightings collects the values that keep accepts, by a key that is the same for the same place in
// another message.
func sightings(w *walker, rules scope, keep func(s site, text string, named bool) bool) map[string]sighting {
	found, parts := map[string]sighting{}, map[string]int{}
	w.visit = func(s site, text string) string {
		if s.key {
			return text
		}
		var place string
		if s.inURL() {
			place = s.at.String()
			parts[place]++
			place += "#" + strconv.Itoa(parts[place])
		}
		named := rules.names(Carry, s.at)
		if keep(s, text, named) && strengthOf(text) != notID {
			found[cmp.Or(place, s.at.String())] = sighting{text, s.kind(), slices.Clone(s.at), s.number, named}
		}
		return text
	}
	return found
}

// announcesID reports whether a write's response gives an id at this site.
func announcesID(s site, text string, named bool) bool {
	inHeader := s.at[0].Key == "header"
	if !s.inURL() {
		// A URL is not an id, though a segment of it may be.
		if named {
			return !amountLike(s.name()) && !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "http")
		}
		return !inHeader && s.holdsID()
	}
	if !named && (!inHeader || s.at[1].Key != "location") {
		return false
	}
	if !s.segment {
		return s.holdsID()
	}
	// Neither the host, which follows an empty segment, nor a version such as v2.
	version := strings.EqualFold(strings.TrimRight(text, "0123456789."), "v")
	return s.subject != "" && !version && (s.last || strings.ContainsAny(text, "0123456789"))
}

func (c *Comparer) announced(req *httpmsg.Request, resp httpmsg.Response, rules scope) map[string]sighting {
	w := newWalker(req, c.limits, nil)
	w.idsOnly = !slices.ContainsFunc(rules, func(r scoped) bool { return r.kind == Carry })
	found := sightings(w, rules, announcesID)
	w.message(&resp.Message)
	return found
}

// mint binds the ids that a write announces in place of the recorded ones. It binds only what is new
// on both sides, one to one. Anything else stays a difference.
func (c *Comparer) mint(x *Exchange, want, got *httpmsg.Response, rules scope) {
	if want.Status != got.Status || got.Status >= 400 {
		return
	}
	recorded, live := c.announced(x.Request, *want, rules), c.announced(x.Request, *got, rules)
	if len(recorded) == 0 {
		return
	}
	d := c.ids
	// What the client said was not minted by the service.
	old := map[uint64]bool{}
	for _, req := range []httpmsg.Request{*x.Request, *x.Sent} {
		newWalker(&req, c.limits, func(s site, text string) string {
			old[d.identity(s.kind(), text)] = true
			return text
		}).request(&req)
	}
	// Nor was what this response has unchanged, or only in another order.
	inRecorded, inLive, changed := map[uint64]bool{}, map[uint64]bool{}, map[string]bool{}
	for _, s := range recorded {
		inRecorded[d.identity(s.kind, s.text)] = true
	}
	for place, s := range live {
		id := d.identity(s.kind, s.text)
		inLive[id], old[id] = true, old[id] || recorded[place].text == s.text
		changed[s.kind] = changed[s.kind] || !inRecorded[id]
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	fresh := func(s sighting) bool {
		id := d.identity(s.kind, s.text)
		_, stable := d.stable.get(id)
		shifted := strengthOf(s.text) == strong && inRecorded[id] && inLive[id]
		return !stable && !old[id] && !shifted
	}
	for _, place := range slices.Sorted(maps.Keys(recorded)) {
		was, now := recorded[place], live[place]
		if now.text == "" || now.text == was.text || now.number != was.number || now.kind != was.kind || !changed[now.kind] ||
			!was.named && !couldBeMinted(was.text, now.text) || !fresh(was) || !fresh(now) {
			continue
		}
		kinds := []string{was.kind}
		if was.named {
			kinds = append(kinds, stem(subject(x.Request.Path())))
		}
		for _, kind := range slices.Compact(kinds) {
			if d.bind(was.text, now.text, kind) {
				use := Binding{Route: x.Route(), Path: general(was.at).String()}
				if d.uses[use] > 0 || len(d.uses) < maxBindingPlaces {
					d.uses[use]++
				}
			}
		}
	}
}

// bind adds a binding unless either side is taken. Call it with d.mu held.
func (d *ids) bind(recorded, live, kind string) bool {
	probe := site{segment: true, subject: kind}
	if d.bound.find(recordedSide, probe, recorded, nil) != nil || d.bound.find(liveSide, probe, live, nil) != nil {
		return false
	}
	d.bound.add(recorded, live, kind)
	return true
}

// settle notes the ids of a message as stable, except those that were carried or that skip holds.
func (c *Comparer) settle(req *httpmsg.Request, m httpmsg.Message, rules scope, skip map[string]bool) {
	d := c.ids
	var seen []uint64
	d.mu.RLock()
	w := newWalker(req, c.limits, func(s site, text string) string {
		if !s.segment && s.holdsID() && !skip[text] && d.bound.find(liveSide, s, text, rules) == nil {
			id := d.identity(s.kind(), text)
			if _, known := d.stable.young[id]; !known {
				seen = append(seen, id)
			}
		}
		return text
	})
	w.idsOnly = true
	w.message(&m)
	d.mu.RUnlock()
	if len(seen) == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range seen {
		d.stable.put(id, struct{}{})
	}
}

// Announced returns the ids that a recorded write's response gives.
func (c *Comparer) Announced(req *httpmsg.Request, resp *httpmsg.Response) map[string]bool {
	texts := map[string]bool{}
	for _, s := range c.announced(req, *resp, c.rules.scope(req, false)) {
		texts[s.text] = true
	}
	return texts
}

// Quoted returns the values in a recorded response that no other id could spell by chance.
func (c *Comparer) Quoted(req *httpmsg.Request, resp httpmsg.Response) map[string]bool {
	texts := map[string]bool{}
	newWalker(req, c.limits, func(s site, text string) string {
		if !s.key && strengthOf(text) > weak {
			texts[text] = true
		}
		return text
	}).message(&resp.Message)
	return texts
}

// Mentions calls found with each whole value and path segment of a request.
func (c *Comparer) Mentions(req httpmsg.Request, found func(text string)) {
	newWalker(&req, c.limits, func(_ site, text string) string {
		found(text)
		return text
	}).request(&req)
}
