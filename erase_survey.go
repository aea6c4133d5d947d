package reprise

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// A survey is what an erasure learns of a log and its store before it decides anything.
//
// A run's origin is its journal or, if it resumes another, that run's origin. Runs with
// one origin hold one input, and are erased together.
type survey struct {
	*EraseOptions
	log    *ledger.Log
	store  ledger.Store
	erased *erasures
	marks  map[string]bool // in the store

	head        int64
	recorded    []uint64                        // how the hash of each journal with a record starts, sorted
	needed      map[ledger.Digest]int64         // artifacts, and whatever records of other kinds name, with a line that does
	origins     map[ledger.Digest]ledger.Digest // of each paused run, by its record's hash
	resumed     map[ledger.Digest]bool
	runs        []surveyedRun // those that matter to the erasure, in order
	unjournaled int64
	anySeen     atomic.Bool // a journal was read
	pathSeen    []atomic.Bool

	picked map[ledger.Digest]*surveyedRun // by origin
	inputs map[ledger.Digest]bool         // the unsalted hashes of their inputs

	orphans []orphan
	strays  []ledger.Digest
	damage  error // the first that was found
}

// holdings is what a journal refers to.
type holdings struct {
	journal, input ledger.Digest // input is hashed without salt, and only where it is needed
	bodies         []ledger.Digest
	marker         string
}

type surveyedRun struct {
	holdings
	line            int64
	resumes, origin ledger.Digest
	picked, gone    bool
	fault           error
}

// An orphan is a journal that no record names.
type orphan struct {
	holdings
	resumes ledger.Digest
	picked  bool
}

func takeSurvey(ctx context.Context, log *ledger.Log, store ledger.Store, opts *EraseOptions) (*survey, error) {
	s := &survey{
		EraseOptions: opts, log: log, store: store, erased: newErasures(log), marks: map[string]bool{},
		needed: map[ledger.Digest]int64{}, resumed: map[ledger.Digest]bool{}, origins: map[ledger.Digest]ledger.Digest{}, pathSeen: make([]atomic.Bool, len(opts.Where)),
		picked: map[ledger.Digest]*surveyedRun{}, inputs: map[ledger.Digest]bool{},
	}
	names, err := listUnrecorded(ctx, store)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		s.marks[name] = true
	}
	if err := s.erased.catchUp(ctx); err != nil {
		return nil, err
	}
	lines := slices.Sorted(slices.Values(opts.Lines))
	if s.head = s.erased.read; len(lines) > 0 && lines[len(lines)-1] > s.head {
		return nil, fmt.Errorf("%w: line %d is past the end of %s, which is line %d", ledger.ErrNoRecord, lines[len(lines)-1], log, s.head)
	}
	_, err = log.ScanParallel(ctx, ledger.ScanOptions{To: s.head, Progress: opts.Progress}, func() ledger.Worker {
		w := &surveyor{survey: s, lines: lines, reader: store.NewReader()}
		return ledger.Worker{Prepare: func(records []ledger.Record) error { return w.prepare(ctx, records) }, Visit: w.visit}
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(s.recorded)
	return s, s.findUnnamed(ctx)
}

// A surveyor reads the journals of a batch of records.
type surveyor struct {
	*survey
	lines    []int64 // sorted
	reader   ledger.Reader
	journals journalReader
	record   Record
	found    []surveyedRun
}

func (w *surveyor) prepare(ctx context.Context, records []ledger.Record) error {
	w.found = w.found[:0]
	for i := range records {
		line := records[i].Line
		_, picked := slices.BinarySearch(w.lines, line)
		switch err := w.record.Read(&records[i]); {
		case err != nil && records[i].IsKind(KindRun):
			return &VerifyError{line, err}
		case err != nil && picked:
			return fmt.Errorf("line %d has nothing to erase: %w", line, err)
		case err == nil && w.record.Journal.IsZero() && picked:
			return fmt.Errorf("line %d has nothing to erase: %w", line, ErrNoJournal)
		case err != nil || w.record.Journal.IsZero():
			continue
		}
		run := surveyedRun{line: line, picked: picked, resumes: w.record.Resumes, holdings: holdings{journal: w.record.Journal}}
		if err := w.read(ctx, &run); isDisproof(err) {
			run.fault, run.gone = err, errors.Is(err, ledger.ErrMissing)
		} else if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		if run.picked && !w.record.Salted {
			run.input = w.record.Input
		}
		if run.picked || run.fault != nil || run.bodies != nil || w.marks[run.marker] || w.erased.by[line] != 0 {
			w.found = append(w.found, run)
		}
	}
	return nil
}

func (w *surveyor) read(ctx context.Context, run *surveyedRun) error {
	data, err := w.reader.Get(ctx, run.journal)
	if err != nil {
		return fmt.Errorf("its journal: %w", err)
	}
	entries, err := w.journals.split(&w.record, data)
	if err != nil {
		return err
	}
	if run.picked = run.picked || w.matches(&w.journals.Journal); run.picked {
		run.input = ledger.Sum(w.journals.Input)
	}
	run.marker = w.journals.header.Marker
	run.bodies, err = bodiesIn(entries)
	return err
}

func (s *survey) matches(j *Journal) bool {
	if !s.anySeen.Load() {
		s.anySeen.Store(true)
	}
	for i, where := range s.Where {
		if !s.pathSeen[i].Load() && where.isComparableIn(j) {
			s.pathSeen[i].Store(true)
		}
	}
	return len(s.Where) > 0 && (&Filter{Where: s.Where}).matchesJournal(j)
}

func bodiesIn(entries []byte) (bodies []ledger.Digest, err error) {
	for line := range bytes.Lines(entries) {
		entry, err := tape.ParseEntry(bytes.TrimSuffix(line, []byte("\n")))
		if err != nil {
			return nil, badJournal("an effect is malformed")
		}
		for _, a := range entry.Attachments {
			bodies = append(bodies, a.SHA256)
		}
	}
	return bodies, nil
}

var hexDigest = regexp.MustCompile(`[0-9a-f]{64}`)

func (w *surveyor) visit(records []ledger.Record) error {
	for i := range records {
		r := &records[i]
		if r.IsKind(KindErasure) { // its reason may quote a hash
			continue
		}
		if !r.IsKind(KindRun) {
			for _, text := range hexDigest.FindAll(r.Raw, -1) {
				hash, _ := ledger.ParseDigest(string(text)) // the pattern admits nothing else
				w.needed[hash] = r.Line
			}
			continue
		}
		artifact, _ := r.Digest("artifact_sha256")
		w.needed[artifact] = r.Line
		journal, ok := r.Digest("journal_sha256")
		if !ok {
			w.unjournaled++
			continue
		}
		w.recorded = append(w.recorded, binary.BigEndian.Uint64(journal[:]))
		resumes, ok := r.Digest("resumes")
		if ok {
			w.resumed[resumes] = true
		}
		if string(r.Member("paused")) == "true" {
			w.origins[r.Hash] = w.origin(journal, resumes)
		}
	}
	for _, run := range w.found {
		run.origin = w.origin(run.journal, run.resumes)
		if run.picked && w.picked[run.origin] == nil {
			w.picked[run.origin] = &run
		}
		if !run.input.IsZero() {
			w.inputs[run.input] = true
		}
		if run.fault != nil && w.erased.by[run.line] == 0 {
			w.noteDamage(run.line, run.fault)
		}
		w.runs = append(w.runs, run)
	}
	return nil
}

func (s *survey) origin(journal, resumes ledger.Digest) ledger.Digest {
	if origin, ok := s.origins[resumes]; ok {
		return origin
	}
	return journal
}

func (s *survey) noteDamage(line int64, err error) {
	if s.damage == nil {
		s.damage = &VerifyError{line, err}
	}
}

// findUnnamed sorts what no record names into orphans and strays.
func (s *survey) findUnnamed(ctx context.Context) error {
	known := map[ledger.Digest]bool{}
	for _, run := range s.runs {
		for _, body := range run.bodies {
			known[body] = true
		}
	}
	var journals journalReader
	return s.store.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		if _, recorded := slices.BinarySearch(s.recorded, binary.BigEndian.Uint64(hash[:])); recorded || known[hash] || s.needed[hash] != 0 {
			return nil
		}
		known[hash] = true
		if data == nil {
			s.noteDamage(0, fmt.Errorf("attachment %v is %w", hash, ledger.ErrDamaged))
		}
		bodies, err := journals.readUnrecorded(data)
		switch {
		case err == nil:
			o := orphan{holdings{hash, ledger.Sum(journals.Input), bodies, journals.header.Marker}, journals.header.Resumes, s.matches(&journals.Journal)}
			s.orphans = append(s.orphans, o)
		case errors.Is(err, ledger.ErrNewerFormat) && isJournalHeader(data):
			return fmt.Errorf("attachment %v: %w", hash, err)
		case !isArtifact(data): // an engine stores its artifact once, maybe long before a record names it
			s.strays = append(s.strays, hash)
		}
		return nil
	})
}

func isJournalHeader(data []byte) bool {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	header, _ := value.Parse(line)
	return header.Field("kind").Text() == journalKind
}

func isArtifact(data []byte) bool {
	_, err := rule.Load(data)
	return err == nil || errors.Is(err, rule.ErrNewer)
}

// readUnrecorded is split for a journal that has no record to be held against. It returns the bodies.
func (r *journalReader) readUnrecorded(data []byte) ([]ledger.Digest, error) {
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	if err := r.readHeader(header); err != nil {
		return nil, err
	}
	input, rest, _ := bytes.Cut(rest, []byte("\n"))
	rest = bytes.TrimSuffix(rest, []byte("\n"))
	last := bytes.LastIndexByte(rest, '\n') + 1
	r.Input, _ = unwrap(input, inputPrefix)
	r.Output, _ = unwrap(rest[last:], outputPrefix)
	return bodiesIn(rest[:last])
}
