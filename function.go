package reprise

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// Func is a Go function whose runs are recorded and replayed as a rule's are. Its input
// and output must survive a round trip through JSON.
type Func[I, O any] struct {
	ID, Version string

	// Do must reach the outside only through deck, by the adapters under package tape or
	// by [tape.Func]. Nothing can enforce that: any other call is made again in a replay.
	Do func(ctx context.Context, deck tape.Deck, input I) (O, error)

	// Concurrent replays its effects by request and not in strict order, for a Do whose goroutines race.
	Concurrent bool
}

// Function is a [*Func] of any types.
type Function interface {
	identity() (id, version string)
	replay(ctx context.Context, record *Record, j *Journal) (Verdict, error)
}

// FuncError is the error that a [Func] returned, or its panic. The run is recorded as failed.
type FuncError struct{ Err error }

func (e *FuncError) Error() string { return e.Err.Error() }
func (e *FuncError) Unwrap() error { return e.Err }

// executableHash stands in a Go function's record for an artifact's.
var executableHash = sync.OnceValues(func() (d ledger.Digest, err error) {
	// Linux keeps this name for the running program even after a deploy has replaced the file.
	path := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		if path, err = os.Executable(); err != nil {
			return d, err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	hash.Sum(d[:0])
	return d, err
})

// Run calls Do with live effects, and returns once the run's record would survive a power
// cut. Of opts it uses Log, which it needs, Journal, Packed, Salted, Unsalted and Labels.
//
// If Do fails, the error is a [*FuncError] and the run has a record. With any other
// error it has none, and no output is returned.
func (f *Func[I, O]) Run(ctx context.Context, input I, opts Options) (output O, record ledger.Position, err error) {
	var none O
	s, err := f.stamp(&opts)
	if err != nil {
		return none, record, err
	}
	given, err := tape.Marshal(input)
	if err != nil {
		return none, record, fmt.Errorf("the input of %s has no JSON form: %w", f.ID, err)
	}
	// Do gets what a replay will get, without the parts that JSON drops.
	if input, err = tape.As[I](given); err != nil {
		return none, record, fmt.Errorf("the input of %s cannot be read back from JSON: %w", f.ID, err)
	}
	t := &trail{log: opts.Log, store: opts.Journal, packed: opts.Packed}
	if err := t.bind(ctx); err != nil {
		return none, record, err
	}
	var l lot
	c := &completed{header: s.newHeader(journalLimits{}, &l.nonces), input: []byte(given.String())}
	// Which of a function's effects are writes is not known, so every run leaves a marker.
	c.header.Marker = newMarker()
	if _, err := t.beginWriting(ctx, s.unrecorded(c.header.Marker, c.input), nil, nil); err != nil {
		return none, record, err
	}
	recorder := tape.NewRecorder(tape.AsStored)
	output, text, failure := f.call(ctx, recorder, input)
	recorder.Stop()
	c.facts, c.output, c.entries = facts{instructions: -1, success: failure == nil}, text, recorder.Entries()

	if err := t.add(&l, s, c); err != nil {
		return none, record, err
	}
	positions, err := t.commit(ctx, &l)
	switch {
	case err != nil:
		return none, record, err
	case failure != nil:
		return none, positions[0], &FuncError{failure}
	}
	return output, positions[0], nil
}

func (f *Func[I, O]) stamp(opts *Options) (*stamp, error) {
	if f.ID == "" || f.Version == "" || !utf8.ValidString(f.ID+f.Version) || f.Do == nil || opts.Log == nil {
		return nil, errors.New("an audited function needs an ID, a Version, a Do and a Log")
	}
	if err := opts.check(); err != nil {
		return nil, err
	}
	executable, err := executableHash()
	if err != nil {
		return nil, fmt.Errorf("hashing this executable: %w", err)
	}
	return newStamp(Record{RuleID: f.ID, RuleVersion: f.Version, Runtime: RuntimeGo, Artifact: executable, Salted: opts.salts()}, opts.Labels)
}

// call returns Do's output, and the envelope that a rule would have for it.
func (f *Func[I, O]) call(ctx context.Context, deck tape.Deck, input I) (output O, envelope []byte, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
		if err != nil {
			message := strings.ToValidUTF8(err.Error(), "\uFFFD")
			envelope = append(value.AppendString([]byte(`{"error":`), message), `,"success":false}`...)
		}
	}()
	if output, err = f.Do(ctx, deck, input); err != nil {
		return output, nil, err
	}
	response, err := tape.Marshal(output)
	return output, fmt.Appendf(nil, `{"responded":true,"response":%v,"success":true}`, response), err
}

func (f *Func[I, O]) identity() (id, version string) { return f.ID, f.Version }

func (f *Func[I, O]) replay(ctx context.Context, record *Record, j *Journal) (Verdict, error) {
	given, err := tape.JSON(j.Input)
	var input I
	if err == nil {
		input, err = tape.As[I](given)
	}
	if err != nil {
		return failed("the recorded input does not fit the function: %v", err), nil
	}
	var order []tape.PlayOption
	if f.Concurrent {
		order = append(order, tape.ByRequest)
	}
	playback := j.Tape.Play(order...)
	_, output, failure := f.call(ctx, playback, input)
	if ctx.Err() != nil {
		return Verdict{}, context.Cause(ctx)
	}
	if err := playback.Stop(); err != nil {
		return divergence(err), nil
	}
	return compare(record, j, output, failure == nil, false), nil
}

func replayFunction(ctx context.Context, record *Record, j *Journal, functions []Function) (Verdict, error) {
	for _, f := range functions {
		if id, version := f.identity(); id == record.RuleID && version == record.RuleVersion {
			return f.replay(ctx, record, j)
		}
	}
	return Verdict{Outcome: Unsupported, Reason: fmt.Sprintf(
		"%s@%s is a Go function, which only a program that has it can replay", record.RuleID, record.RuleVersion)}, nil
}
