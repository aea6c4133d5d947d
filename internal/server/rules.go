package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/rule"
)

// Source is where a server's rules come from. Exactly one of its fields is set.
type Source struct {
	Programs []*rule.Program
	Registry *release.Registry
}

// Check returns the error that [NewRules] would return for these rules. It needs no log or store, so a command
// can call it before creating them.
func (s Source) Check(opts reprise.Options) error {
	_, err := s.load(opts)
	return err
}

// Rules is the rules that a server runs. If they come from a registry, they are reloaded when its file changes.
type Rules struct {
	options reprise.Options
	logger  *slog.Logger
	current atomic.Pointer[snapshot]

	reloading sync.Mutex
	failedAt  time.Time // when a reload last failed; zero after a success
}

// NewRules prepares the rules of source to run with opts, which must have a log.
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
	snap, err := source.load(opts)
	r.current.Store(snap)
	return r, err
}

// A snapshot is the rules at one moment. It is immutable, so requests read it without a lock.
type snapshot struct {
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

// load builds a snapshot with an engine for each version that may run. If a version cannot run with opts, load
// returns both an error and a snapshot, in which that version has no engine.
func (s Source) load(opts reprise.Options) (*snapshot, error) {
	snap := &snapshot{
		registry:  s.Registry,
		loaded:    map[string]release.Candidate{},
		byProgram: map[*rule.Program]*served{},
	}
	var errs []error
	for _, program := range s.Programs {
		name := program.Sources()[0].Name
		header := program.Header()
		if !header.Governed() {
			return nil, fmt.Errorf(
				"%s has no Rule: header, so it has no id to serve and its runs would not be logged", name)
		}
		if other, taken := snap.loaded[header.ID]; taken {
			return nil, fmt.Errorf("%s and %s are both %s\n"+
				"hint: to choose among versions by date, publish them and use --governed", other.Name, name, header.ID)
		}
		snap.loaded[header.ID] = release.NewCandidate(name, program)
		errs = append(errs, snap.add(program, effective.Of(header), opts))
	}
	if s.Registry != nil {
		opts.Registry = s.Registry.Head.Hash
		opts.Dir = cmp.Or(opts.Dir, filepath.Dir(s.Registry.Path))
		for _, v := range s.Registry.All() {
			if v.Runnable() != nil {
				continue
			}
			program, err := v.Program()
			if err != nil {
				return nil, err
			}
			errs = append(errs, snap.add(program, v.Dates(), opts))
		}
	}
	return snap, errors.Join(errs...)
}

// add adds a version to a snapshot that is being built, even if it cannot create the version's engine.
func (snap *snapshot) add(program *rule.Program, dates effective.Dates, opts reprise.Options) error {
	header := program.Header()
	version := &served{
		identity:   identity{header.ID, header.Version},
		program:    program,
		dates:      dates,
		hasEffects: program.HasEffects(),
	}
	snap.byProgram[program] = version
	opts.LastDay = dates.Until
	engine, err := reprise.NewEngine(program, opts)
	if err != nil {
		return fmt.Errorf("%s@%s: %w", header.ID, header.Version, err)
	}
	version.engine = engine
	return nil
}

// latest returns the current rules. It checks the registry's file on every call, so that a request that starts after
// a retirement never gets the retired version. While the file does not verify, nothing runs.
func (r *Rules) latest(ctx context.Context) (*snapshot, *problem) {
	snap := r.current.Load()
	if snap.registry == nil || !snap.registry.Changed() {
		return snap, nil
	}
	return r.reload(ctx)
}

// reload reads the registry again and replaces the snapshot.
func (r *Rules) reload(ctx context.Context) (*snapshot, *problem) {
	r.reloading.Lock()
	defer r.reloading.Unlock()
	const retryAfter = 100 * time.Millisecond
	unreadable := unavailable.with("the registry cannot be read or does not verify; the server's log says why")
	if time.Since(r.failedAt) < retryAfter {
		return nil, unreadable
	}
	snap := r.current.Load()
	registry, err := snap.registry.Refresh(ctx)
	if err == nil {
		err = registry.LoadRunnable()
	}
	if err != nil {
		if time.Since(r.failedAt) > 10*time.Second { // log only the first of a series of failures
			r.logger.Error("the registry cannot be used, so no rule runs", "error", err)
		}
		r.failedAt = time.Now()
		return nil, unreadable
	}
	r.failedAt = time.Time{}
	if registry == snap.registry {
		return snap, nil
	}
	snap, err = Source{Registry: registry}.load(r.options)
	if err != nil {
		r.logger.Error("a published rule cannot run with these settings", "error", err)
	}
	r.current.Store(snap)
	r.logger.Info("the registry was read again", "line", registry.Head.Line, "sha256", registry.Head.Hash.String())
	return snap, nil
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

// choose returns the version that is in force now, or on the query's as_of. Its engine is pinned to that day, so a
// run that waits until after midnight is not refused, and is recorded with the day on which it was chosen.
func (r *Rules) choose(ctx context.Context, id string, query url.Values) (served, *problem) {
	asOf, p := readAsOf(query)
	if p != nil {
		return served{}, p
	}
	snap, p := r.latest(ctx)
	if p != nil {
		return served{}, p
	}
	now := r.options.Now()
	version, p := snap.inForce(id, cmp.Or(asOf, effective.Day(now)))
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
func (snap *snapshot) inForce(id, day string) (*served, *problem) {
	chosen, err := release.Choose(release.Request{ID: id, Day: day, Registry: snap.registry, Loaded: snap.loaded})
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
	s := snap.byProgram[chosen.Program]
	if s.engine == nil {
		return nil, unavailable.with("%v cannot run with the server's settings; its log says why", chosen.Identity)
	}
	return s, nil
}

// mayResume refuses a paused run of a rule that this server would not start. See [release.Registry.CheckResume].
func (r *Rules) mayResume(ctx context.Context, paused *reprise.Record) *problem {
	snap, p := r.latest(ctx)
	if p != nil {
		return p
	}
	if snap.registry == nil {
		if _, ok := snap.loaded[paused.RuleID]; !ok {
			return notResumable.with("line %d is a run of a rule that this server does not serve", paused.Line)
		}
		return nil
	}
	if err := snap.registry.CheckResume(paused); err != nil {
		return notInForce.with("%v", err)
	}
	return nil
}
