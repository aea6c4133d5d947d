package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Source is where a server's rules come from: programs, or else a registry.
type Source struct {
	Programs []*rule.Program
	Registry *release.Registry
}

// Check returns what [NewRules] would refuse, before there is a log or a journal.
func (s Source) Check(opts reprise.Options) error {
	_, err := s.edition(opts)
	return err
}

// Rules is the rules that a server runs. Those of a registry follow its file.
type Rules struct {
	options reprise.Options
	logger  *slog.Logger
	current atomic.Pointer[edition]

	reading  sync.Mutex
	failedAt time.Time // when the registry last failed to be read, if it has not been read since
}

// NewRules readies the rules of source to run with opts, which must have a log.
func NewRules(source Source, opts reprise.Options) (_ *Rules, err error) {
	if opts.Log == nil {
		return nil, errors.New("a server needs an audit log")
	}
	if opts.Limits.Limits, err = opts.Limits.Resolved(); err != nil {
		return nil, err
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	opts.Packed = true
	r := &Rules{options: opts}
	e, err := source.edition(opts)
	r.current.Store(e)
	return r, err
}

// An edition is the rules at one moment. It never changes.
type edition struct {
	registry  *release.Registry            // nil if the rules are from files
	loaded    map[string]release.Candidate // the rules from files, by id
	byProgram map[*rule.Program]*served    // every version that may run
}

// served is a version of a rule, ready to run.
type served struct {
	identity
	program    *rule.Program
	dates      effective.Dates
	hasEffects bool
	engine     *reprise.Engine // nil if the server's settings cannot run it
}

// edition leaves out no version: one that has no engine is in it, and in the error.
func (s Source) edition(opts reprise.Options) (*edition, error) {
	e := &edition{registry: s.Registry, loaded: map[string]release.Candidate{}, byProgram: map[*rule.Program]*served{}}
	var faults []error
	ready := func(program *rule.Program, dates effective.Dates) *served {
		header := program.Header()
		opts.LastDay = dates.Until
		engine, err := reprise.NewEngine(program, opts)
		if err != nil {
			engine, faults = nil, append(faults, fmt.Errorf("%s@%s: %w", header.ID, header.Version, err))
		}
		return &served{identity{header.ID, header.Version}, program, dates, program.HasEffects(), engine}
	}
	for _, program := range s.Programs {
		name, header := program.Sources()[0].Name, program.Header()
		if !header.Governed() {
			return nil, fmt.Errorf("%s has no Rule: header, so it has no id to be served under and would get no record", name)
		}
		if other, taken := e.loaded[header.ID]; taken {
			return nil, fmt.Errorf("%s and %s are both %s\nhint: to choose among versions by date, publish them and use --governed", other.Name, name, header.ID)
		}
		e.loaded[header.ID] = release.NewCandidate(name, program)
		e.byProgram[program] = ready(program, effective.Of(header))
	}
	if s.Registry != nil {
		opts.Registry, opts.Dir = s.Registry.Head.Hash, cmp.Or(opts.Dir, filepath.Dir(s.Registry.Path))
		for _, v := range s.Registry.All() {
			if v.Runnable() == nil {
				e.byProgram[v.Program] = ready(v.Program, v.Dates())
			}
		}
	}
	return e, errors.Join(faults...)
}

// now looks at the registry's file each time, so that no request that begins after a
// retirement gets the retired version. While the file does not verify, nothing runs.
func (r *Rules) now(ctx context.Context) (*edition, *problem) {
	e := r.current.Load()
	if e.registry == nil || !e.registry.Changed() {
		return e, nil
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	const retryAfter = 100 * time.Millisecond
	unreadable := unavailable.with("the registry cannot be read or does not verify; the server's log says why")
	if time.Since(r.failedAt) < retryAfter {
		return nil, unreadable
	}
	e = r.current.Load()
	registry, err := e.registry.Refresh(ctx)
	if err != nil {
		if time.Since(r.failedAt) > 10*time.Second { // once for a spell of failures
			r.logger.Error("the registry cannot be used, so no rule runs", "error", err)
		}
		r.failedAt = time.Now()
		return nil, unreadable
	}
	r.failedAt = (time.Time{})
	if registry == e.registry {
		return e, nil
	}
	if e, err = (Source{Registry: registry}).edition(r.options); err != nil {
		r.logger.Error("a published rule cannot run with these settings", "error", err)
	}
	r.current.Store(e)
	r.logger.Info("the registry was read again", "line", registry.Head.Line, "sha256", registry.Head.Hash.String())
	return e, nil
}

// readAsOf returns the day that a query asks for, or "".
func readAsOf(query url.Values) (string, *problem) {
	days := query["as_of"]
	if len(days) == 0 {
		return "", nil
	}
	if len(days) > 1 {
		return "", badInput.with("as_of takes one day, and the query has %d", len(days))
	}
	if err := effective.CheckDay(days[0]); err != nil {
		return "", badInput.with("as_of: %v", err)
	}
	return days[0], nil
}

// choose returns the version that is in force now, or on the query's as_of. Its engine keeps to that day,
// so a run that has to wait until after midnight is neither refused nor recorded under another.
func (r *Rules) choose(ctx context.Context, id string, query url.Values) (served, *problem) {
	asOf, p := readAsOf(query)
	if p != nil {
		return served{}, p
	}
	e, p := r.now(ctx)
	if p != nil {
		return served{}, p
	}
	now := r.options.Now()
	version, p := e.inForce(id, cmp.Or(asOf, effective.Day(now)))
	if p != nil {
		return served{}, p
	}
	chosen := *version
	if asOf == "" {
		chosen.engine = version.engine.ChosenAt(now)
		return chosen, nil
	}
	var err error
	if chosen.engine, err = version.engine.AsOf(asOf); err != nil {
		return served{}, badInput.with("%v", err)
	}
	return chosen, nil
}

// inForce returns the version of a rule that [release.Choose] picks for a day.
func (e *edition) inForce(id, day string) (*served, *problem) {
	chosen, err := release.Choose(release.Request{ID: id, Day: day, Registry: e.registry, Loaded: e.loaded})
	if errors.Is(err, release.ErrUnknownID) {
		return nil, unknownRule.with("there is no rule %.80q; GET /v1/rules lists them", id)
	}
	if refused, ok := errors.AsType[*release.NotInForceError](err); ok {
		c := refused.Candidates[0]
		return nil, notInForce.with("%v (%v) is not in force on %s; as_of asks for another day", c.Identity, c.Dates, day)
	}
	if err != nil {
		return nil, notInForce.with("%v", err)
	}
	s := e.byProgram[chosen.Program]
	if s.engine == nil {
		return nil, unavailable.with("%v cannot run with the server's settings; its log says why", chosen.Identity)
	}
	return s, nil
}

// mayResume refuses a paused run of a rule that this server would not start. See [release.Registry.CheckResume].
func (r *Rules) mayResume(ctx context.Context, paused *reprise.Record) *problem {
	e, p := r.now(ctx)
	if p != nil {
		return p
	}
	if e.registry == nil {
		if _, ok := e.loaded[paused.RuleID]; !ok {
			return notResumable.with("line %d is a run of a rule that this server does not serve", paused.Line)
		}
		return nil
	}
	if err := e.registry.CheckResume(paused); err != nil {
		return notInForce.with("%v", err)
	}
	return nil
}

type listedRule struct {
	ID       string        `json:"rule_id"`
	Version  string        `json:"rule_version"`
	Artifact ledger.Digest `json:"artifact_sha256"`
	Inputs   []string      `json:"inputs"`
	From     string        `json:"effective_from,omitzero"`
	Until    string        `json:"effective_until,omitzero"`
}

func (s *Server) listRules(c *call) *problem {
	asOf, p := readAsOf(c.URL.Query())
	if p != nil {
		return p
	}
	e, p := s.Rules.now(s.runs)
	if p != nil {
		return p
	}
	var list struct {
		Rules    []listedRule  `json:"rules"`
		Registry ledger.Digest `json:"registry_sha256,omitzero"`
	}
	ids := slices.Sorted(maps.Keys(e.loaded))
	if e.registry != nil {
		ids, list.Registry = e.registry.IDs(), e.registry.Head.Hash
	}
	day := cmp.Or(asOf, effective.Day(s.Rules.options.Now()))
	for _, id := range ids {
		if r, p := e.inForce(id, day); p == nil {
			h := r.program.Header()
			list.Rules = append(list.Rules, listedRule{r.id, r.version, r.program.Hash(), h.Inputs, r.dates.From, r.dates.Until})
		}
	}
	c.answerJSON(http.StatusOK, jsonType, list)
	return nil
}
