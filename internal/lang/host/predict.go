package host

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/fileaccess"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// This file lets a backtest reason about effects without performing them.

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

// StubFrames returns frames that pass every effect of a rule to answer, and make no live call.
// An error that matches [tape.ErrStopped] ends the run, and Try cannot catch it.
func StubFrames(answer func(ability, op string, args tape.Value) (tape.Value, error)) func(ability string) *tape.Frame {
	frames := map[string]*tape.Frame{}
	for ability, names := range opsOf {
		var ops []tape.Op
		for _, op := range names {
			handler := func(_ context.Context, args tape.Value) (tape.Value, error) { return answer(ability, op, args) }
			ops = append(ops, tape.Op{Name: op, Handler: handler})
		}
		frames[ability] = tape.NewFrame(ability, ops...)
	}
	return func(ability string) *tape.Frame { return frames[ability] }
}

// IsDenial reports whether an effect's error, live or recorded, is a refusal by the rule's permissions.
func IsDenial(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), denied("").Error())
}

// Environment is what is known of the settings under which an effect would run.
type Environment struct {
	Dir       string   // where relative paths start, or "" if that is not known
	Providers []string // names that are known to be providers of models
}

// Predict is like [Permits.Check], but also checks the scopes of paths and models. It compares paths as text, and
// does not follow links. denial has the text that the live denial would have. If sure is false, the answer depends
// on something that env does not say.
func (p Permits) Predict(ability, op string, args value.Value, env Environment) (sure bool, denial error) {
	if err := p.Check(ability, op, args); err != nil {
		return true, err
	}
	switch kind := kindOf(ability, op, args); kind {
	case bytecode.MayRead, bytecode.MayWrite:
		return p.predictPath(kind, args.Field("path").Text(), env.Dir)
	case bytecode.MayModel:
		prefix, _, named := strings.Cut(args.Field("model").Text(), ":")
		is := func(name string) bool { return strings.EqualFold(name, prefix) }
		known := is(apiOpenAI) || is(apiAnthropic) ||
			slices.ContainsFunc(env.Providers, is) || slices.ContainsFunc(p.scopes[kind], is)
		if !named || !known {
			return false, nil // the settings choose the provider
		}
		if !p.allows(kind, is) {
			return true, denied("the rule may not call language models via %q", strings.ToLower(prefix))
		}
	}
	return true, nil
}

func (p Permits) predictPath(kind bytecode.PermissionKind, written, dir string) (sure bool, denial error) {
	uncertain := false
	under := func(scope string) bool {
		inside, sure := lexicallyWithin(scope, written, dir)
		uncertain = uncertain || !sure
		return inside
	}
	deny := func(err error) (bool, error) {
		if uncertain {
			return false, nil
		}
		return true, err
	}
	if !p.allows(kind, under) {
		return deny(denied("%q is outside the paths that the rule may %s", written, kind))
	}
	uncertain = false // some scope allows it, so the others no longer matter
	if kind == bytecode.MayWrite && len(p.writeBounds) > 0 && !slices.ContainsFunc(p.writeBounds, under) {
		return deny(denied(`%q is beyond the rule's "No writes outside" boundary`, written))
	}
	return true, nil
}

// lexicallyWithin reports whether the path written is under scope, judging by their text alone.
func lexicallyWithin(scope, written, dir string) (inside, sure bool) {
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
	inside = fileaccess.IsWithin(scope, written)
	return inside, inside || !hasDotDot(scope) && !hasDotDot(written)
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
	if kind == bytecode.MayWrite && len(p.writeBounds) > 0 &&
		(len(q.writeBounds) == 0 || !among(q.writeBounds, p.writeBounds)) {
		return false
	}
	return p.allows(kind, func(string) bool { return false }) || q.restricted && among(q.scopes[kind], p.scopes[kind])
}

// Target names what an effect reads or changes, so that effects on the same thing can be kept in order.
// It returns "" for an effect that has no target.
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

// IsRedirectDenial reports whether a denial is of the URL that a server redirected to, and not of the request's own.
func IsRedirectDenial(err error) bool { return strings.HasSuffix(err.Error(), redirectSuffix) }
