package compare

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// A RuleKind is what a rule does, spelled as its key in reprise.toml.
type RuleKind string

// The kinds of rule.
const (
	Ignore      RuleKind = "ignore"
	Unordered   RuleKind = "unordered"
	Carry       RuleKind = "carry"
	MatchHeader RuleKind = "match_headers"
	AnyCount    RuleKind = "any_count"
)

// The roots of a path into a message.
var (
	bodyPath    = value.Path{{Key: "body"}}
	headerPath  = value.Path{{Key: "header"}}
	trailerPath = value.Path{{Key: "trailer"}}
	queryPath   = value.Path{{Key: "query"}}
	urlPath     = value.Path{{Key: "path"}}
)

type rule struct {
	kind  RuleKind
	route *route.Pattern // nil for everywhere
	path  ignore.Path
	hits  atomic.Int64
}

// A RuleUse is a rule, and the number of live messages in which it named something.
type RuleUse struct {
	Kind  RuleKind `json:"kind"`
	Route string   `json:"route,omitempty"`
	Path  string   `json:"path,omitempty"`
	Hits  int64    `json:"hits"`
	// Sweeping is set for a rule that takes a whole body, or all headers, out of the comparison.
	Sweeping bool `json:"sweeping,omitzero"`
}

func (u RuleUse) String() string {
	text := strings.TrimSpace(string(u.Kind) + " " + u.Path)
	if u.Route != "" {
		text += " on " + u.Route
	}
	return text
}

// Rules is the noise rules of one replay. It counts their hits, and is safe for concurrent use.
type Rules struct {
	all []*rule
}

// NewRules checks and gathers the rules in the settings.
func NewRules(settings config.Replay) (*Rules, error) {
	r := new(Rules)
	if err := r.addNoise(nil, settings.Noise); err != nil {
		return nil, err
	}
	for _, entry := range settings.Routes {
		pattern, err := route.Parse(entry.Route)
		if err != nil {
			return nil, err
		}
		// A mark whose effect was left out would let its route be sent.
		if entry.Effect == "" && !entry.AnyCount && entry.Ignore == nil && entry.Unordered == nil && entry.Carry == nil && entry.MatchHeaders == nil {
			return nil, fmt.Errorf(`route %q sets nothing; give it an effect, such as effect = "publication", or a rule`, entry.Route)
		}
		if (entry.AnyCount || len(entry.MatchHeaders) > 0) && !pattern.HasHost() {
			return nil, fmt.Errorf(`route %q: any_count and match_headers are for calls to a dependency, whose route names its host, as in "GET flags.example.com/poll"`, entry.Route)
		}
		if entry.AnyCount {
			r.all = append(r.all, &rule{kind: AnyCount, route: &pattern})
		}
		if err := r.addNoise(&pattern, entry.Noise); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Rules) addNoise(on *route.Pattern, noise config.Noise) error {
	for _, list := range []struct {
		kind  RuleKind
		texts []string
	}{{Ignore, noise.Ignore}, {Unordered, noise.Unordered}, {Carry, noise.Carry}, {MatchHeader, noise.MatchHeaders}} {
		for _, text := range list.texts {
			path, err := parseRulePath(list.kind, text)
			if err != nil {
				return fmt.Errorf("%s: %w", list.kind, err)
			}
			r.all = append(r.all, &rule{kind: list.kind, route: on, path: path})
		}
	}
	return nil
}

var pathSyntax = ignore.Syntax{
	Roots:           []string{"body", "header", "trailer", "query", "path"},
	Caseless:        []string{"header", "trailer"},
	AllowEverything: true,
	Example:         "body.items[*].updated_at",
}

func parseRulePath(kind RuleKind, text string) (ignore.Path, error) {
	if kind == MatchHeader {
		if !httpguts.ValidHeaderFieldName(text) {
			return ignore.Path{}, fmt.Errorf("%q is not the name of a header", text)
		}
		return ignore.Path{Pattern: headerPath.Key(strings.ToLower(text))}, nil
	}
	p, err := pathSyntax.Parse(text)
	if err != nil {
		return ignore.Path{}, err
	}
	if kind == Carry && amountLike(lastKey(p.Pattern)) {
		return ignore.Path{}, fmt.Errorf("path %q names an amount, and an amount is never carried", text)
	}
	return p, nil
}

// OnAnyHost returns the rules as a mock needs them, since it is called under a host of its own.
func (r *Rules) OnAnyHost() *Rules {
	all := make([]*rule, len(r.all))
	for i, old := range r.all {
		all[i] = old
		if old.route != nil {
			all[i] = &rule{kind: old.kind, route: new(old.route.OnAnyHost()), path: old.path}
		}
	}
	return &Rules{all}
}

// Uses lists the rules with their hits so far.
func (r *Rules) Uses() []RuleUse {
	var uses []RuleUse
	for _, rule := range r.all {
		use := RuleUse{Kind: rule.kind, Hits: rule.hits.Load(), Sweeping: rule.sweeping()}
		if rule.path.Pattern != nil {
			use.Path = rule.path.Pattern.String()
		}
		if rule.route != nil {
			use.Route = rule.route.String()
		}
		uses = append(uses, use)
	}
	return uses
}

func (r *rule) sweeping() bool {
	return r.kind == Ignore && r.path.Pattern[0].Key != "query" && !slices.ContainsFunc(r.path.Pattern[1:], func(s value.Step) bool {
		return s.Kind == value.StepKey || s.Kind == value.StepIndex
	})
}

// AnyCount reports whether calls to an origin and path may come any number of times.
func (r *Rules) AnyCount(method, origin, path string) bool {
	return slices.ContainsFunc(r.all, func(rule *rule) bool {
		return rule.kind == AnyCount && rule.route.Matches(method, origin, path)
	})
}

// A scope is the rules that apply to one exchange, and which of them have hit.
type scope []scoped

type scoped struct {
	*rule
	hit bool
}

// scope picks the rules for a request. A route without a host is the service's own, so that a rule for
// /orders does not loosen the matching of a dependency's /orders too.
func (r *Rules) scope(req *httpmsg.Request, outbound bool) scope {
	var s scope
	for _, rule := range r.all {
		if !outbound && (rule.kind == MatchHeader || rule.kind == AnyCount) {
			continue
		}
		if rule.route == nil || (!outbound || rule.route.HasHost()) && rule.route.Matches(req.Method, req.Origin(), req.Path()) {
			s = append(s, scoped{rule: rule, hit: rule.kind == AnyCount})
		}
	}
	return s
}

// count adds this exchange's hits to the totals.
func (s scope) count() {
	for _, r := range s {
		if r.hit {
			r.hits.Add(1)
		}
	}
}

// names reports whether a rule of the given kind names exactly the part at.
func (s scope) names(kind RuleKind, at value.Path) (found bool) {
	for i := range s {
		if s[i].kind == kind && s[i].path.Matches(at) {
			s[i].hit, found = true, true
		}
	}
	return found
}

// loosens reports whether an ignore or unordered rule could name something under root.
func (s scope) loosens(root value.Path) bool {
	return slices.ContainsFunc(s, func(r scoped) bool {
		return (r.kind == Ignore || r.kind == Unordered) && (r.path.Pattern[0] == root[0] || r.path.Pattern[0].Kind == value.StepAnyDepth)
	})
}

// reaches reports whether a rule could name the part at, or something under it.
func (s scope) reaches(at value.Path) bool {
	return slices.ContainsFunc(s, func(r scoped) bool {
		return slices.Contains(r.path.Pattern, value.Step{Kind: value.StepAnyDepth}) || r.path.Pattern[:min(len(r.path.Pattern), len(at))].Matches(at)
	})
}

// apply returns v, the part at the given path, with each ignored value reduced to its JSON type and
// each unordered list sorted. Inner lists are sorted before the lists that hold them.
func (s scope) apply(v value.Value, at value.Path) (_ value.Value, changed bool) {
	if s.names(Ignore, at) {
		return value.Text(anyOfType + jsonType(v)), true
	}
	if v.Kind() != value.KindRecord && v.Kind() != value.KindList || !s.reaches(at) {
		return v, false
	}
	switch v.Kind() {
	case value.KindRecord:
		var fields []value.Field
		for i, key := range v.Keys() {
			member, hit := s.apply(v.At(i), append(at, value.Step{Key: key}))
			if hit && fields == nil {
				fields = make([]value.Field, v.Len())
				for j, key := range v.Keys() {
					fields[j] = value.Field{Key: key, Value: v.At(j)}
				}
			}
			if hit {
				fields[i].Value = member
			}
		}
		if fields != nil {
			v = value.Record(fields...)
		}
		// For an object, the rule allows its keys in another order.
		return v, s.names(Unordered, at) || fields != nil
	case value.KindList:
		items := v.Items()
		for i, item := range v.Items() {
			if item, hit := s.apply(item, append(at, value.Step{Kind: value.StepIndex, Index: i})); hit {
				if !changed {
					items, changed = slices.Clone(items), true
				}
				items[i] = item
			}
		}
		if s.names(Unordered, at) {
			items, changed = sorted(items), true
		}
		return value.List(items), changed
	}
	return v, false
}

// anyOfType starts the text that stands for an ignored value.
const anyOfType = "\x00any "

func jsonType(v value.Value) string {
	if kind, ok := strings.CutPrefix(v.Text(), anyOfType); ok {
		return kind
	}
	return [...]string{
		value.KindNil: "null", value.KindBool: "boolean", value.KindNumber: "number",
		value.KindText: "string", value.KindList: "array", value.KindRecord: "object",
	}[v.Kind()]
}

// sorted returns a copy of items in the order of their canonical JSON.
func sorted(items []value.Value) []value.Value {
	type keyed struct {
		key  string
		item value.Value
	}
	list := make([]keyed, len(items))
	for i, item := range items {
		list[i] = keyed{item.String(), item}
	}
	slices.SortFunc(list, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	out := make([]value.Value, len(list))
	for i := range list {
		out[i] = list[i].item
	}
	return out
}
