package release

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/rule"
)

// A Request asks which version of a rule is to run. A command sets Names, and a server sets ID.
type Request struct {
	// Day is the day, YYYY-MM-DD, on which the version must be in force.
	Day string
	// AsOf says that the user asked for Day, which is an error for a rule with no Rule: header.
	AsOf bool
	// Registry, if set, allows only the versions that it has published.
	Registry *Registry

	// Names are versions of one rule. Each is a file or, with a registry, an id or ID@VERSION.
	Names   []string
	Compile rule.CompileOptions // for those files

	// ID is looked up in the registry, or without one in Loaded. It is never taken for a file's name.
	ID     string
	Loaded map[string]Candidate
}

// A Candidate is a version that might run.
type Candidate struct {
	Identity        // zero for a rule with no Rule: header
	Name     string // for messages
	Program  *rule.Program
	Dates    effective.Dates

	// These are set if it comes from a registry.
	Published *Version
	Dir       string // where its relative paths start, if the request named it in Names
}

// NewCandidate returns the candidate for a program that does not come from a registry.
func NewCandidate(name string, program *rule.Program) Candidate {
	h := program.Header()
	return Candidate{Identity: Identity{h.ID, h.Version}, Name: name, Program: program, Dates: effective.Of(h)}
}

func (v *Version) candidate(name, dir string) (Candidate, error) {
	program, err := v.Program()
	return Candidate{Identity: v.Identity, Name: name, Program: program, Dates: v.Dates(), Published: v, Dir: dir}, err
}

// ErrUnknownID is the error for a [Request] whose ID is not that of any rule.
var ErrUnknownID = errors.New("there is no such rule")

// NotInForceError is the error for a request whose candidates could all run, but only on other days.
// It wraps a [*RefusalError].
type NotInForceError struct {
	Day        string
	Candidates []Candidate
}

func (e *NotInForceError) Error() string { return e.Unwrap().Error() }

func (e *NotInForceError) Unwrap() error {
	var described []string
	for _, c := range e.Candidates {
		described = append(described, fmt.Sprintf("%s (%s, %s)", c.Name, c.Version, c.Dates))
	}
	return refuse("no version is in force on %s: %s", e.Day, strings.Join(described, ", "))
}

// NearestDay returns the day closest to e.Day on which the first candidate is in force.
func (e *NotInForceError) NearestDay() string {
	dates := e.Candidates[0].Dates
	if e.Day < dates.From {
		return dates.From
	}
	return dates.Until
}

// Choose returns the version that is to run. Every new run, from a command or a server, is chosen here.
// If none may run, the error is or wraps a [*RefusalError].
func Choose(req Request) (Candidate, error) {
	candidates, err := req.candidates()
	if err != nil {
		return Candidate{}, err
	}
	if !req.AsOf && len(candidates) == 1 && candidates[0].Dates.Unbounded() {
		return candidates[0], nil
	}
	return onlyInForce(candidates, req.Day)
}

func (req *Request) candidates() ([]Candidate, error) {
	if req.Names == nil {
		c, err := req.lookUpID()
		return []Candidate{c}, err
	}
	var candidates []Candidate
	for _, name := range req.Names {
		c, err := req.lookUpName(name)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

func (req *Request) lookUpID() (Candidate, error) {
	if req.Registry != nil && req.Registry.Versions(req.ID) != nil {
		v, err := req.Registry.InForce(req.ID, req.Day)
		if err != nil {
			return Candidate{}, err
		}
		return v.candidate(req.ID, "")
	}
	c, ok := req.Loaded[req.ID]
	if !ok {
		return Candidate{}, ErrUnknownID
	}
	return c, nil
}

func (req *Request) lookUpName(name string) (Candidate, error) {
	if req.Registry == nil {
		program, err := rule.CompileFileWith(name, req.Compile)
		if err != nil {
			return Candidate{}, err
		}
		return NewCandidate(name, program), nil
	}
	v, dir, err := req.Registry.resolve(name, req.Day, req.Compile)
	if err != nil {
		return Candidate{}, err
	}
	return v.candidate(name, dir)
}

// onlyInForce returns the one candidate that is in force on a day. The same artifact may be named twice.
func onlyInForce(candidates []Candidate, day string) (Candidate, error) {
	first := &candidates[0]
	var chosen *Candidate
	for i := range candidates {
		c := &candidates[i]
		switch {
		case c.ID == "":
			return Candidate{}, fmt.Errorf("%s has no Rule: header, so it has no effective dates to choose by", c.Name)
		case c.ID != first.ID:
			return Candidate{}, fmt.Errorf("%s is %s and %s is %s; a day chooses among versions of one rule",
				first.Name, first.ID, c.Name, c.ID)
		case !c.Dates.Include(day):
		case chosen == nil:
			chosen = c
		case chosen.Program.Hash() != c.Program.Hash():
			return Candidate{}, fmt.Errorf("both %s and %s are in force on %s; their effective dates overlap",
				chosen.Name, c.Name, day)
		}
	}
	if chosen == nil {
		return Candidate{}, &NotInForceError{Day: day, Candidates: candidates}
	}
	return *chosen, nil
}

// CheckResume returns a [*RefusalError] unless a paused run may continue. Its version must be runnable now, and must
// have been in force on the day that the run began. Anyone who can append to a log can leave a paused run of any
// program there, so the record alone is not enough.
func (r *Registry) CheckResume(paused *record.Record) error {
	v := r.Version(Identity{paused.RuleID, paused.RuleVersion})
	if v == nil || v.Artifact != paused.Artifact {
		return refuse("line %d is a run of an artifact that the registry does not have", paused.Line)
	}
	if err := v.Runnable(); err != nil {
		return err
	}
	if !inForce(paused, v.DatesAt(r.LineOf(paused.Registry))) {
		return refuse("line %d is a run of %v, which was not in force on %s", paused.Line, v.Identity, paused.Day())
	}
	return nil
}
