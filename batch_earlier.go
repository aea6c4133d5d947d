package reprise

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// attemptLifetime is how long an unfinished attempt is remembered after its last heartbeat.
const attemptLifetime = 30 * 24 * time.Hour

// pastAttempts are the other unfinished attempts at batches of one rule.
type pastAttempts struct {
	engine  *Engine
	own     string        // the id of this process's attempt
	terms   ledger.Digest // and its terms
	archive *Archive      // nil if there is no journal
	erased  *erasures
	// sawErased says that a run was found erased. Looking for the journals of more would read every pack's index.
	sawErased bool
	all       []*earlierAttempt // the oldest first
}

type earlierAttempt struct {
	attemptMark
	attemptRecords
	marks   ledger.MarkStore
	beat    heartbeat // the latest that has been read
	seenAt  time.Time // when that heartbeat was first read
	adopted bool      // it is dead, and was at this same batch
}

func newPastAttempts(e *Engine, own string, terms ledger.Digest) *pastAttempts {
	p := &pastAttempts{engine: e, own: own, terms: terms, erased: newErasures(e.trail.log)}
	if e.trail.store != nil {
		p.archive = NewArchive(e.trail.store.NewReader())
	}
	return p
}

// list adds the attempts that it has not seen yet, and clears away those that have expired.
func (p *pastAttempts) list(ctx context.Context) error {
	for _, marks := range p.engine.trail.allMarks() {
		names, err := ledger.ListMarks(ctx, marks, attemptPrefix)
		if err != nil {
			return err
		}
		for _, name := range names {
			id := strings.TrimPrefix(name, attemptPrefix)
			if id == p.own || strings.Contains(id, ".") {
				continue
			}
			if err := p.read(ctx, marks, id); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(p.all, func(a, b *earlierAttempt) int { return cmp.Compare(a.FromLine, b.FromLine) })
	return nil
}

func (p *pastAttempts) find(id string) *earlierAttempt {
	if i := slices.IndexFunc(p.all, func(e *earlierAttempt) bool { return e.id == id }); i >= 0 {
		return p.all[i]
	}
	return nil
}

func (p *pastAttempts) read(ctx context.Context, marks ledger.MarkStore, id string) error {
	if known := p.find(id); known != nil {
		return known.readBeat(ctx)
	}
	text, err := marks.ReadMark(ctx, attemptPrefix+id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	earlier := &earlierAttempt{marks: marks}
	if json.Unmarshal(text, &earlier.attemptMark) != nil {
		return nil //nolint:nilerr // It is not ours.
	}
	earlier.attemptRecords = attemptRecords{log: p.engine.trail.log, id: id, from: earlier.FromLine}
	if err := earlier.readBeat(ctx); err != nil {
		return err
	}
	if earlier.age() > attemptLifetime {
		return removeAttempt(ctx, marks, id)
	}
	if earlier.RuleID == p.engine.stamp.RuleID {
		p.all = append(p.all, earlier)
	}
	return nil
}

// age is the time since the attempt is known to have been alive.
func (e *earlierAttempt) age() time.Duration {
	return min(time.Since(e.Started), time.Since(e.beat.at))
}

// diedIdle reports whether an attempt, all of whose records have been read, ended without any.
func (e *earlierAttempt) diedIdle() bool { return e.count == 0 && e.beat.showsDeath() }

// errInputUnknown is for a salted run whose journal is erased or not at hand.
var errInputUnknown = errors.New("its input cannot be compared")

// inputOf returns the unsalted hash of a run's input and, if it had to be read, the input, which lasts until the next call.
func (p *pastAttempts) inputOf(ctx context.Context, run *Record) (hash ledger.Digest, input []byte, err error) {
	if !run.Salted {
		return run.Input, nil, nil
	}
	_, j, err := p.open(ctx, run)
	if errors.Is(err, ErrErased) || errors.Is(err, ErrNoJournal) {
		return hash, nil, errInputUnknown
	} else if err != nil {
		return hash, nil, err
	}
	return ledger.Sum(j.Input), j.Input, nil
}

func (p *pastAttempts) open(ctx context.Context, run *Record) (*archived, *Journal, error) {
	if p.archive == nil {
		return nil, nil, ErrNoJournal
	}
	isErased := func() bool {
		by, _ := p.erased.of(ctx, run.Line) // if the log cannot be read, the journal is just missing
		return by != 0
	}
	if p.sawErased && isErased() {
		return nil, nil, ErrErased
	}
	program, j, err := p.archive.open(ctx, run)
	if erasable(err) && isErased() {
		p.sawErased = true
		return nil, nil, ErrErased
	}
	if err == nil && program == nil {
		err = ErrNoJournal // a batch runs only rules
	}
	if err != nil {
		return nil, nil, fmt.Errorf("line %d, of an interrupted batch: %w", run.Line, err)
	}
	return program, j, nil
}

// answerFrom gives an input the answer of an earlier run. It leaves the output out if running the rule again gives that.
func (p *pastAttempts) answerFrom(ctx context.Context, run *Record, answer *Answer) error {
	var output []byte
	program, j, err := p.open(ctx, run)
	switch {
	case err == nil:
		output = bytes.Clone(program.program.ForCaller(j.Output))
	case errors.Is(err, ErrErased):
		output = lostOutput(run, ErrErased.Error())
	case !errors.Is(err, ErrNoJournal):
		return err
	case p.engine.hasEffects:
		output = lostOutput(run, "the run has no journal")
	}
	answer.Earlier, answer.Record, answer.Output, answer.Status = true, run.Position, output, statusOf(output)
	return nil
}

// canonical returns an input in canonical form, or refuses it and returns nil.
func (p *pastAttempts) canonical(answer *Answer, raw []byte) []byte {
	if answer.Refused != nil {
		return nil
	}
	parsed, err := rule.ParseInput(raw, p.engine.limits)
	answer.Refused = err
	if err != nil {
		return nil
	}
	return parsed.JSON()
}
