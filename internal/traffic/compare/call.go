package compare

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/value"
)

// A Meaning is what a call to a dependency asks for, once noise is taken out: its method, origin, path,
// query and body, and the headers that a rule names.
type Meaning struct {
	v value.Value
	// Exact is false when all that is known of the body is its size.
	Exact bool
}

// A Key is the same for calls that mean the same, and for no others.
type Key [16]byte

// Key returns m's key.
func (m Meaning) Key() Key {
	sum := sha256.Sum256(value.AppendJSON(nil, m.v))
	return Key(sum[:len(Key{})])
}

// Anywhere returns m without its origin.
func (m Meaning) Anywhere() Meaning {
	m.v = m.v.With("origin", value.Text(""))
	return m
}

// Learning reports whether comparisons propose rules.
func (c *Comparer) Learning() bool { return c.opts.Learn }

// Redact removes credentials from a live call, which must be done before anything else sees it.
func (c *Comparer) Redact(req *httpmsg.Request) { httpredact.Request(c.opts.Redactor, req) }

// RecordedCall returns the meaning of a recorded call. own is the calling service's origins.
func (c *Comparer) RecordedCall(req *httpmsg.Request, own Origins) Meaning {
	return c.meaning(*req, own, c.rules.scope(req, true))
}

// LiveCall returns the meaning of a live call, in terms of the recorded ids. With count, the rules that
// apply to it get a hit.
func (c *Comparer) LiveCall(req httpmsg.Request, own Origins, count bool) Meaning {
	rules := c.rules.scope(&req, true)
	c.ids.mu.RLock()
	if !c.ids.bound.empty() {
		newWalker(&req, c.limits, c.ids.backward(rules)).request(&req)
	}
	c.ids.mu.RUnlock()
	m := c.meaning(req, own, rules)
	if count {
		rules.count()
	}
	return m
}

// KeyWithout returns the key that a recorded call would have if the given ids were all one, and whether
// it holds any of them.
func (c *Comparer) KeyWithout(req httpmsg.Request, own Origins, ids map[string]bool) (_ Key, found bool) {
	newWalker(&req, c.limits, func(s site, text string) string {
		if ids[text] && (s.holdsID() || strengthOf(text) == strong) {
			found = true
			return "0"
		}
		return text
	}).request(&req)
	if !found {
		return Key{}, false
	}
	return c.RecordedCall(&req, own).Key(), true
}

func (c *Comparer) meaning(req httpmsg.Request, own Origins, rules scope) Meaning {
	var headers []string
	for i, r := range rules {
		if r.kind == MatchHeader {
			headers, rules[i].hit = append(headers, r.path.Pattern[1].Key), req.Header.Has(r.path.Pattern[1].Key)
		}
	}
	// A callback's URL names the service itself.
	origin := req.Origin()
	req.URL = origin + string(own.level([]byte(req.URL[len(origin):])))
	if plain, err := req.Decoded(c.limits); err == nil {
		req.Header, req.Body = req.Header.Without("Content-Encoding"), httpmsg.Body{Data: own.level(plain)}
	}
	view, exact := req.Meaning(headers, c.limits)

	var segments []value.Value
	for segment := range strings.SplitSeq(strings.TrimPrefix(req.ComparablePath(), "/"), "/") {
		segments = append(segments, value.Text(escapeInvalid(segment)))
	}
	fields := []value.Field{
		{Key: "body", Value: view.Field("body")},
		{Key: "header", Value: view.Field("header")},
		{Key: "path", Value: value.List(segments)},
		{Key: "query", Value: view.Field("query")},
	}
	for i, f := range fields {
		if root := (value.Path{{Key: f.Key}}); rules.loosens(root) {
			fields[i].Value, _ = rules.apply(f.Value, root)
		}
	}
	return Meaning{Exact: exact, v: value.Record(append(fields,
		value.Field{Key: "body_type", Value: view.Field("body_type")},
		value.Field{Key: "method", Value: view.Field("method")},
		value.Field{Key: "origin", Value: value.Text(escapeInvalid(redact.Unlabel(httpmsg.NormalOrigin(origin))))},
	)...)}
}

// escapeInvalid makes a part of a URL valid UTF-8 by escaping every byte that is not ASCII.
func escapeInvalid(text string) string {
	const hex = "0123456789ABCDEF"
	var out []byte
	for _, c := range []byte(text) {
		if c < 0x80 {
			out = append(out, c)
		} else {
			out = append(out, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(out)
}

// Distance is lower the nearer two calls are, and 0 if they mean the same.
func Distance(recorded, live Meaning) int {
	weights := map[string]int{"origin": 100_000, "method": 1000, "path": 1000}
	distance := 0
	for _, d := range value.Diff(recorded.v, live.v) {
		distance += max(1, weights[d.Path[0].Key])
	}
	return distance
}

// Calls says how a live call differs from a recorded one.
func (c *Comparer) Calls(recorded, live Meaning) Verdict {
	found := differences{showValues: c.opts.ShowValues}
	for _, diff := range value.Diff(recorded.v, live.v) {
		if diff.Path[0].Key != "body_type" || value.Equal(recorded.v.Field("body"), live.v.Field("body")) {
			found.add(nil, diff)
		}
	}
	verdict := Verdict{Differences: found.list}
	if c.opts.Learn {
		for _, root := range []value.Path{bodyPath, headerPath, queryPath} {
			verdict.Proposals = append(verdict.Proposals, propose(root, recorded.v.Field(root[0].Key), live.v.Field(root[0].Key))...)
		}
	}
	return verdict
}

// A Guess pairs recorded ids with live ones that no response has announced yet. A service often tells a
// dependency its new id before it tells the client. A guess chooses an answer and never a verdict.
type Guess struct {
	pairs *table
}

// Guess reports whether live would be the recorded call if some of the expected ids turn out to have
// been minted anew.
func (c *Comparer) Guess(recorded, live httpmsg.Request, own Origins, expected func(id string) bool) (Guess, bool) {
	rules := c.rules.scope(&recorded, true)
	values := func(req httpmsg.Request) map[string]sighting {
		w := newWalker(&req, c.limits, nil)
		found := sightings(w, rules, func(site, string, bool) bool { return true })
		w.request(&req)
		return found
	}
	was, now, g := values(recorded), values(live), Guess{newTable()}
	for _, place := range slices.Sorted(maps.Keys(was)) {
		if a, b := was[place], now[place]; b.text != "" && a.text != b.text && expected(a.text) {
			g.pairs.add(a.text, b.text, a.kind)
		}
	}
	if g.pairs.empty() {
		return Guess{}, false
	}
	c.ids.mu.RLock()
	newWalker(&recorded, c.limits, c.withGuess(g, rules)).request(&recorded)
	c.ids.mu.RUnlock()
	return g, value.Equal(c.meaning(recorded, own, rules).v, c.meaning(live, own, rules).v)
}

func (c *Comparer) withGuess(g Guess, rules scope) func(site, string) string {
	forward := c.ids.forward(rules)
	return func(s site, text string) string {
		if g.pairs != nil {
			if b := g.pairs.find(recordedSide, s, text, rules); b != nil {
				return b.live
			}
		}
		return forward(s, text)
	}
}

// Answer readies a recorded answer for the live service, with live ids in place of recorded ones. It
// replaces resp's slices and writes to none.
func (c *Comparer) Answer(recorded *httpmsg.Request, resp *httpmsg.Response, g Guess) {
	if !c.opts.Writes {
		return
	}
	rules := c.rules.scope(recorded, true)
	// An id that the dependency gave is the same in every replay, so the service cannot mint another.
	echoed := map[string]bool{}
	c.Mentions(*recorded, func(text string) { echoed[text] = true })
	c.ids.mu.RLock()
	if g.pairs != nil || !c.ids.bound.empty() {
		newWalker(recorded, c.limits, func(s site, text string) string {
			changed := c.withGuess(g, rules)(s, text)
			echoed[changed] = echoed[changed] || changed != text
			return changed
		}).message(&resp.Message)
	}
	c.ids.mu.RUnlock()
	c.settle(recorded, resp.Message, rules, echoed)
}
