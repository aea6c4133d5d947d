package compile

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/pattern"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// review reports the errors and warnings that one expression shows by itself.
func (r *resolver) review(e syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Round:
		r.reviewRound(e)
	case *syntax.Chain:
		for _, operand := range syntax.Children(e)[:len(e.Rest)] {
			r.reviewLeftOperand(operand)
		}
	case *syntax.Present:
		if e.Keys != nil && r.function != nil {
			r.function.testsShapes = true
		}
	case *syntax.Call:
		switch {
		case e.Op == bytecode.HasShape && r.function != nil:
			r.function.testsShapes = true
		case e.Op == bytecode.Power:
			r.reviewLeftOperand(e.Args[0])
		case e.Op == bytecode.DateInZone:
			r.reviewZone(e.Args[1])
		case strings.ContainsRune(e.Op.Operands(), bytecode.Pattern):
			r.reviewPattern(e.Args[0])
		case e.Op.Permission() != "":
			r.reviewPermission(e)
		}
	}
}

func (r *resolver) reviewLeftOperand(e syntax.Expr) {
	if round, ok := e.(*syntax.Round); ok && round.Places == nil {
		r.Report(syntax.Errorf(round.Pos, "this rounds only the operand that follows it, not the arithmetic after that").
			Hintf("show which is meant with parentheses: round (a times b), or (round a) times b"))
	}
}

func (r *resolver) reviewRound(e *syntax.Round) {
	if e.Places == nil {
		return
	}
	if places, ok := e.Places.(*syntax.Literal); ok {
		if n, whole := places.Value.Int64(); !whole || n < 0 || n > bytecode.MaxPlaces {
			r.Report(syntax.Errorf(places.Pos, "the number of decimal places is a whole number from 0 to %d",
				bytecode.MaxPlaces).
				Hintf("write it like: to 2 decimal places"))
		}
	}
	if !e.Explicit {
		r.Warn(syntax.Errorf(e.Pos, "no rounding mode is named, so a half goes to the even digit: 0.125 becomes 0.12").
			Hintf(`add "rounding half even" if that is meant, or another mode such as "rounding half up"`))
	}
}

func (r *resolver) reviewPattern(e syntax.Expr) {
	source, ok := r.constantOf(e)
	if !ok {
		return
	}
	if source.Kind() != value.KindText {
		r.Report(syntax.Errorf(e.Position(), "a pattern is text").Hintf("put it in double quotes"))
		return
	}
	if _, err := pattern.Parse(source.Text()); err != nil {
		r.Report(syntax.Errorf(e.Position(), "bad pattern: %v", err).
			Hintf("patterns are RE2, with no look-around and no back-references"))
	}
}

// permissionEntries gives the entry under "Permissions:" that grants each kind of permission.
var permissionEntries = map[bytecode.PermissionKind]string{
	bytecode.MayRead:    `Read files from "path"`,
	bytecode.MayWrite:   `Write files to "path"`,
	bytecode.MayHTTP:    `HTTP requests to "scope"`,
	bytecode.MayModel:   "Call language models",
	bytecode.MayService: "Call Name service",
	bytecode.MayClock:   "Clock",
	bytecode.MayRandom:  "Randomness",
}

// permitted returns the permissions in a header, without the scopes that can only be checked during a run.
func permitted(h bytecode.Header) map[bytecode.Permission]bool {
	set := map[bytecode.Permission]bool{}
	for _, p := range h.Permissions {
		if p.Kind != bytecode.MayService {
			p.Scope = ""
		}
		set[p] = true
	}
	return set
}

func (r *resolver) reviewPermission(e *syntax.Call) {
	kind := e.Op.Permission()
	needed := bytecode.Permission{Kind: kind}
	if kind == bytecode.MayService {
		name, _ := r.constantOf(e.Args[0])
		needed.Scope = name.Text()
	}
	if r.Header.Restricted() && !r.permitted[needed] {
		r.Warn(syntax.Errorf(e.Pos, "no permission allows this effect, so it will be denied").
			Hintf("under Permissions:, add %s", permissionEntries[kind]))
	}
}
