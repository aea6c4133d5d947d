package engine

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

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// Func is a Go function whose runs are recorded. The root package's Func documents the fields.
type Func[I, O any] struct {
	ID, Version string
	Do          func(ctx context.Context, deck tape.Deck, input I) (O, error)
	Concurrent  bool
}

// Run calls Do with live effects, and returns once the run's record would survive a power cut. If Do
// fails, the error is a [*FuncError] and the run has a record. With any other error it has none.
func (f *Func[I, O]) Run(ctx context.Context, input I, to Recording) (O, ledger.Position, error) {
	var none O
	template, err := f.template(to)
	if err != nil {
		return none, ledger.Position{}, err
	}
	given, err := tape.Marshal(input)
	if err != nil {
		return none, ledger.Position{}, fmt.Errorf("the input of %s has no JSON form: %w", f.ID, err)
	}
	// Do gets the input after a round trip through JSON, exactly as a replay will.
	if input, err = tape.As[I](given); err != nil {
		return none, ledger.Position{}, fmt.Errorf("the input of %s cannot be read back from JSON: %w", f.ID, err)
	}
	committer := &Committer{Storage: to.Storage, packed: to.Packed}
	if err := committer.Bind(ctx); err != nil {
		return none, ledger.Position{}, err
	}

	var pending Pending
	run := &finishedRun{
		header: journal.NewHeader(&template.Record, rule.Limits{}, &pending.random),
		input:  []byte(given.String()),
	}
	// Which of a function's effects are writes is not known, so every run leaves a marker.
	run.header.Marker = marks.NewMarkerName()
	marker := marks.NewUnrecorded(run.header.Marker, &template.Record, run.input)
	if _, err := committer.beginWriting(ctx, marker, nil, nil); err != nil {
		return none, ledger.Position{}, err
	}
	recorder := tape.NewRecorder(tape.AsStored)
	output, envelope, failure := f.call(ctx, recorder, input)
	recorder.Stop()
	run.Success = failure == nil
	run.output = envelope
	run.entries = recorder.Entries()

	if err := committer.add(&pending, template, run); err != nil {
		return none, ledger.Position{}, err
	}
	positions, err := committer.commit(ctx, &pending)
	switch {
	case err != nil:
		return none, ledger.Position{}, err
	case failure != nil:
		return none, positions[0], &FuncError{failure}
	}
	return output, positions[0], nil
}

func (f *Func[I, O]) template(to Recording) (*record.Template, error) {
	if f.ID == "" || f.Version == "" || !utf8.ValidString(f.ID+f.Version) || f.Do == nil || to.Log == nil {
		return nil, errors.New("an audited function needs an ID, a Version, a Do and a Log")
	}
	executable, err := executableHash()
	if err != nil {
		return nil, fmt.Errorf("hashing this executable: %w", err)
	}
	return record.NewTemplate(record.Record{
		RuleID:      f.ID,
		RuleVersion: f.Version,
		Runtime:     record.RuntimeGo,
		Artifact:    executable,
		Salted:      to.Salted,
	}, to.Labels)
}

// Replay calls Do on a recorded run's input, and answers its effects from the journal.
func (f *Func[I, O]) Replay(ctx context.Context, rec *record.Record, j *journal.Journal) (archive.Verdict, error) {
	given, err := tape.JSON(j.Input)
	var input I
	if err == nil {
		input, err = tape.As[I](given)
	}
	if err != nil {
		return archive.Failf("the recorded input does not fit the function: %v", err), nil
	}
	var order []tape.PlayOption
	if f.Concurrent {
		order = append(order, tape.ByRequest)
	}
	playback := j.Tape.Play(order...)
	_, output, failure := f.call(ctx, playback, input)
	if ctx.Err() != nil {
		return archive.Verdict{}, context.Cause(ctx)
	}
	if err := playback.Stop(); err != nil {
		return archive.PlaybackVerdict(err), nil
	}
	return archive.CompareOutput(rec, j, output, failure == nil, false), nil
}

// FuncError is the error that a [Func] returned, or its panic. The run is recorded as failed.
type FuncError struct{ Err error }

func (e *FuncError) Error() string { return e.Err.Error() }

func (e *FuncError) Unwrap() error { return e.Err }

// executableHash takes the place of the artifact's hash in a Go function's record.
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

// call returns Do's output, and the same output in the JSON envelope that a rule's output has.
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
