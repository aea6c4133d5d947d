package engine

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Settings say where an engine's runs are recorded and what their effects reach. The root package
// checks its Options, which document each field, and translates them to these.
type Settings struct {
	Recording
	Registry ledger.Digest

	AsOf, ChosenOn, LastDay string

	Limits rule.Limits
	Host   host.Settings // its paths may be relative, and its Dir empty
}

// Recording is the part of [Settings] that also applies to a Go function.
type Recording struct {
	Storage
	Packed bool
	Salted bool
	Labels map[string]string
}

// Request is one run's input, with the settings that apply to that run alone.
type Request struct {
	Input   []byte
	Labels  map[string]string
	Key     Key                     // may be nil
	Reserve func(bytes int64) error // may be nil
}

// A Key is the idempotency key of a request.
type Key interface {
	// Hashes returns the hash of the key, for the record, and of the request, for the journal.
	Hashes() (key, request ledger.Digest)
	// CheckFree fails if another run has the key. It is called before a run that has effects.
	CheckFree(ctx context.Context) error
	// Lock takes the key for the run with a marker, before that run's first write. It fails if another run has
	// the key, or if the log would refuse a record. It returns a mark to remove once the run is recorded.
	Lock(ctx context.Context, marker string) (mark string, err error)
	// KeepAnswer stores the output of a run that has no journal, before its record is appended.
	KeepAnswer(ctx context.Context, run *record.RunFields, output []byte) error
}

// An Attempt is one try at a batch of runs.
type Attempt interface {
	// ID returns the id that the attempt's records and markers carry.
	ID() string
	// BeginWrite is called once a run has its marker. An error stops the run before its first write.
	BeginWrite(ctx context.Context) error
}

// Result is a run's result and the position of its record. Its Output has been through [rule.Program.ForCaller].
type Result struct {
	rule.Result
	Program *rule.Program // the rule that ran
	// Record is zero if there was no log, or the rule is not governed.
	Record ledger.Position
	// Earlier is set if nothing ran, and this is the answer that an earlier run gave to the same request.
	// Then only the fields that can be read from the output are set, and Program is nil.
	Earlier *record.Record
}

// Engine runs one rule many times. It is safe for concurrent use. Its exported fields must not be changed.
type Engine struct {
	Program    *rule.Program
	HasEffects bool
	Limits     rule.Limits // with the defaults filled in
	Template   *record.Template
	Committer  *Committer // nil if runs are not recorded

	host    *host.Host
	dates   dateCheck
	workers *sync.Pool // shared with the engines that AsOf and ChosenAt derive
}

// New returns an engine for a rule. It reads the credentials that the settings name.
func New(program *rule.Program, s Settings) (*Engine, error) {
	return newEngine(program, s, ledger.Digest{})
}

// newEngine is New for runs that resume the record with the given hash, unless that is zero.
func newEngine(program *rule.Program, s Settings, resumes ledger.Digest) (*Engine, error) {
	s.Host.Dir = cmp.Or(s.Host.Dir, program.Dir())
	err := makePathsAbsolute(&s.Host)
	if err != nil {
		return nil, err
	}
	if err := checkOwnFiles(program, &s.Host); err != nil {
		return nil, err
	}
	header := program.Header()
	e := &Engine{
		Program:    program,
		HasEffects: program.HasEffects(),
		dates:      newDateCheck(header, &s),
		workers:    new(sync.Pool),
	}
	if e.Limits, err = s.Limits.Resolved(); err != nil {
		return nil, err
	}
	if e.host, err = host.New(header, s.Host); err != nil {
		return nil, err
	}
	e.Template, err = record.NewTemplate(record.Record{
		RuleID:      header.ID,
		RuleVersion: header.Version,
		Runtime:     record.RuntimeNative,
		Artifact:    program.Hash(),
		AsOf:        s.AsOf,
		Registry:    s.Registry,
		Resumes:     resumes,
		Salted:      s.Salted,
	}, s.Labels)
	if err != nil {
		return nil, err
	}
	if s.Log != nil && header.Governed() {
		e.Committer = &Committer{Storage: s.Storage, packed: s.Packed, artifact: compiled.Of(program).Encoded}
	}
	return e, nil
}

func makePathsAbsolute(s *host.Settings) (err error) {
	var protected []string
	for _, path := range s.Protected {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		protected = append(protected, absolute)
	}
	slices.Sort(protected)
	s.Protected = slices.Compact(protected)
	s.Dir, err = filepath.Abs(s.Dir)
	return err
}

// Dir returns the directory where the rule's relative paths start.
func (e *Engine) Dir() string { return e.host.Dir }

// Do runs the rule once, and returns when the run's record would survive a power cut.
func (e *Engine) Do(ctx context.Context, req Request) (*Result, error) {
	template := e.Template
	if len(req.Labels) > 0 {
		var err error
		if template, err = record.NewTemplate(template.Record, req.Labels); err != nil {
			return nil, &rule.InputError{Err: err}
		}
	}
	if req.Key != nil && e.Committer == nil {
		return nil, errors.New("an idempotency key needs a governed rule and an audit log")
	}
	if err := e.Committer.Bind(ctx); err != nil {
		return nil, err
	}
	if req.Key != nil && e.HasEffects {
		if err := req.Key.CheckFree(ctx); err != nil {
			return nil, err
		}
	}
	w := e.NewWorker()
	defer w.Release()
	w.key = req.Key
	w.Reserve = req.Reserve
	return w.runAlone(ctx, template, req.Input)
}
