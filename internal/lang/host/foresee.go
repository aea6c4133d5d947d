package host

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

var opsOf = map[string][]string{
	vm.AbilityHTTP: {vm.OpRequest},
	vm.AbilityFile: {
		vm.OpReadText, vm.OpReadJSON, vm.OpReadCSV, vm.OpWrite, vm.OpAppend, vm.OpExists, vm.OpInfo, vm.OpList, vm.OpFind,
	},
	vm.AbilityClock:      {vm.OpNow, vm.OpToday},
	vm.AbilityRandom:     {vm.OpDraw},
	vm.AbilityModel:      {vm.OpAsk},
	vm.AbilityService:    {vm.OpCall},
	vm.AbilityCheckpoint: {vm.OpAnswer},
}

// StandIn returns frames that pass every effect of a rule to answer, and reach nothing
// live. An error that matches [tape.ErrStopped] ends the run, and no Try sees it.
func StandIn(answer func(ability, op string, args tape.Value) (tape.Value, error)) func(ability string) *tape.Frame {
	frames := map[string]*tape.Frame{}
	for ability, names := range opsOf {
		var ops []tape.Op
		for _, op := range names {
			ops = append(ops, tape.Op{Name: op, Handler: func(_ context.Context, args tape.Value) (tape.Value, error) { return answer(ability, op, args) }})
		}
		frames[ability] = tape.NewFrame(ability, ops...)
	}
	return func(ability string) *tape.Frame { return frames[ability] }
}

// IsDenial reports whether an effect's error, live or recorded, is a refusal by the rule's permissions.
func IsDenial(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), denied("").Error())
}

// Outlook is what is known of the world in which an effect would happen.
type Outlook struct {
	Dir       string   // where relative paths start, or "" if that is not known
	Providers []string // names that are known to be providers of models
}

// Foresee is [Permits.Check] that also judges the scopes of paths and models, by their
// text and with no look at links. denial reads as the live one would. If sure is false,
// the answer depends on something that the outlook lacks.
func (p Permits) Foresee(ability, op string, args value.Value, o Outlook) (sure bool, denial error) {
	if err := p.Check(ability, op, args); err != nil {
		return true, err
	}
	switch kind := kindOf(ability, op, args); kind {
	case bytecode.MayRead, bytecode.MayWrite:
		return p.foreseePath(kind, args.Field("path").Text(), o.Dir)
	case bytecode.MayModel:
		prefix, _, named := strings.Cut(args.Field("model").Text(), ":")
		is := func(name string) bool { return strings.EqualFold(name, prefix) }
		known := is(apiOpenAI) || is(apiAnthropic) || slices.ContainsFunc(o.Providers, is) || slices.ContainsFunc(p.scopes[kind], is)
		if !named || !known {
			return false, nil // the settings choose the provider
		}
		if !p.allows(kind, is) {
			return true, denied("the rule may not call language models via %q", strings.ToLower(prefix))
		}
	}
	return true, nil
}

func (p Permits) foreseePath(kind bytecode.PermissionKind, written, dir string) (sure bool, denial error) {
	doubted := false
	under := func(scope string) bool {
		inside, sure := readsAsWithin(scope, written, dir)
		doubted = doubted || !sure
		return inside
	}
	if !p.allows(kind, under) {
		denial = denied("%q is outside the paths that the rule may %s", written, kind)
	} else if doubted = false; kind == bytecode.MayWrite && len(p.writeBounds) > 0 && !slices.ContainsFunc(p.writeBounds, under) {
		denial = denied(`%q is beyond the rule's "No writes outside" boundary`, written)
	}
	if denial != nil && doubted {
		return false, nil
	}
	return true, denial
}

func readsAsWithin(scope, written, dir string) (inside, sure bool) {
	place := func(p string) string {
		if dir != "" && !filepath.IsAbs(p) {
			return filepath.Join(dir, p)
		}
		return filepath.Clean(p)
	}
	scope, written = place(scope), place(written)
	if filepath.IsAbs(scope) != filepath.IsAbs(written) {
		return false, false
	}
	inside = within(scope, written)
	return inside, inside || !climbs(scope) && !climbs(written)
}

func kindOf(ability, op string, args value.Value) bytecode.PermissionKind {
	switch {
	case ability != vm.AbilityFile:
		return bytecode.PermissionKind(ability) // each of the others has a permission of its own name
	case IsWrite(ability, op, args):
		return bytecode.MayWrite
	}
	return bytecode.MayRead
}

// Providers returns the providers of models that p names.
func (p Permits) Providers() []string { return p.scopes[bytecode.MayModel] }

// Covers reports whether p has every entry that q has for effects of this kind, and so
// allows all of them that q does, wherever links and redirects lead.
func (p Permits) Covers(q Permits, ability, op string, args value.Value) bool {
	kind := kindOf(ability, op, args)
	among := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
	}
	if kind == bytecode.MayWrite && len(p.writeBounds) > 0 && (len(q.writeBounds) == 0 || !among(q.writeBounds, p.writeBounds)) {
		return false
	}
	return p.allows(kind, func(string) bool { return false }) || q.restricted && among(q.scopes[kind], p.scopes[kind])
}

// Target names what an effect reads or changes, so that the order of effects on one
// thing can be told. It is "" for an effect that has no such thing.
func Target(ability string, args value.Value) string {
	switch ability {
	case vm.AbilityFile:
		return "file " + path.Clean(args.Field("path").Text())
	case vm.AbilityHTTP:
		resource, _, _ := strings.Cut(args.Field("url").Text(), "?")
		return "http " + resource
	case vm.AbilityService:
		return "service " + serviceKey(args.Field("name").Text())
	}
	return ""
}

// IsDenialOnTheWay reports whether a denial is of where a server redirected to, which the request does not show.
func IsDenialOnTheWay(err error) bool { return strings.HasSuffix(err.Error(), redirectedThere) }
