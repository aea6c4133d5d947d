// Package receipt creates and verifies receipts. A receipt is a file that lets a third party verify one
// record of an audit log. Package seal proves that the record is under a seal; this
// one adds what was archived for a run, and replays it. Start with [Create] and [Verify].
package receipt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// Options are the settings of [Create].
type Options struct {
	// Store, if set, is the store from which the run's artifact, journal and bodies are copied into the receipt.
	Store ledger.Store
	// Disclose must name each of the run's [Sources], and nothing else, or the error is a [*DisclosureError].
	Disclose []string
	Progress func(done, total int64)
}

// Create returns the receipt for a line of a log, as one line of JSON. It reveals only hashes of other records.
// If the log is not the sealed one, the error is a [*seal.ProofError]. Asking for the journal
// of an erased run gives [runs.ErrErased].
func Create(ctx context.Context, log *ledger.Log, claim seal.Claim, line int64, opts Options) ([]byte, error) {
	proof, err := seal.Prove(ctx, log, claim, line, opts.Progress)
	if err != nil {
		return nil, err
	}
	var attachments [][]byte
	if opts.Store != nil {
		if attachments, err = gather(ctx, log, &proof.Record, opts); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	return proof.Receipt(attachments...)
}

// gather returns exactly what a replay of the run reads.
func gather(ctx context.Context, log *ledger.Log, line *ledger.Record, opts Options) ([][]byte, error) {
	var run record.Record
	if err := run.Read(line); err != nil {
		return nil, err
	}
	// Erasure is checked first, because the journal may not have been removed yet, or a later run may have stored
	// it again.
	if by, err := runs.ErasedBy(ctx, log, line.Line); err != nil {
		return nil, err
	} else if by != 0 {
		return nil, fmt.Errorf("%w, as line %d records", runs.ErrErased, by)
	}
	read := newRecordingReader(opts.Store)
	contents, err := archive.New(read).Open(ctx, &run)
	if err != nil {
		return nil, err
	}
	if err := checkDisclosure(Sources(&run, contents.Program, contents.Journal), opts.Disclose); err != nil {
		return nil, err
	}
	return slices.Collect(maps.Values(read.got)), nil
}

// recordingReader keeps a copy of every attachment that is read through it.
type recordingReader struct {
	from ledger.Reader
	got  map[ledger.Digest][]byte
}

func newRecordingReader(from ledger.Reader) *recordingReader {
	return &recordingReader{from, map[ledger.Digest][]byte{}}
}

func (r *recordingReader) Get(ctx context.Context, hash ledger.Digest) ([]byte, error) {
	data, err := r.from.Get(ctx, hash)
	if err == nil {
		r.got[hash] = bytes.Clone(data)
	}
	return data, err
}

// Checked is a receipt whose record is under a trusted seal, and whose attachments match that record.
type Checked struct {
	Record ledger.Record
	Seal   seal.Seal
	Run    *record.Record // nil for a record of another kind

	// These are nil unless the journal is inside. The replay may have failed. If it is inconclusive, Journal is nil.
	Journal *journal.Journal
	Replay  *archive.Verdict
	Files   []Source // the [RuleFiles] of the artifact that is inside
}

// Verify checks a receipt against trusted keys, with no log and no network, and replays
// the run if its journal is inside. A check that fails gives a [*seal.ProofError].
func Verify(ctx context.Context, file io.Reader, keys []seal.PublicKey) (*Checked, error) {
	opened, err := seal.OpenReceipt(file, keys)
	if err != nil {
		return nil, err
	}
	c := &Checked{Record: opened.Record, Seal: opened.Seal}
	if opened.Record.IsKind(record.KindRun) {
		c.Run = new(record.Record)
		if err := c.Run.Read(&opened.Record); err != nil {
			return nil, &seal.ProofError{Reason: fmt.Sprintf("the sealed record is %v", err)}
		}
	}
	inside := opened.Attachments()
	read := newRecordingReader(opened)
	if len(inside) > 0 && c.Run != nil && !c.Run.Journal.IsZero() {
		err := c.replay(ctx, read)
		if errors.Is(err, ledger.ErrNewerFormat) {
			// It is not known which attachments such a run names, so none is shown or reported as unexpected.
			c.Replay = &archive.Verdict{Line: c.Record.Line, Outcome: outcome.Inconclusive, Reason: err.Error()}
			return c, nil
		}
		if err != nil {
			return nil, err
		}
	}
	for _, hash := range inside {
		if _, named := read.got[hash]; !named {
			return nil, &seal.ProofError{
				Reason: fmt.Sprintf("the receipt holds attachment %v, which its record does not name", hash),
			}
		}
	}
	return c, nil
}

func (c *Checked) replay(ctx context.Context, attachments ledger.Reader) (err error) {
	contents, err := archive.New(attachments).Open(ctx, c.Run)
	c.Journal = contents.Journal
	if errors.Is(err, ledger.ErrNewerFormat) {
		return err
	} else if err != nil { // the attachments are in memory, so this is not an I/O error
		return &seal.ProofError{Reason: fmt.Sprintf("the run does not match what is inside the receipt: %v", err)}
	}
	c.Files = RuleFiles(contents.Program)
	verdict, err := archive.New(attachments).Replay(ctx, c.Run)
	c.Replay = &verdict
	return err
}

// Verdict returns the verdict on the receipt, and the reason if it did not pass. A receipt passes without a replay
// if it has no journal, or if its run is of a Go function; [Checked.NotChecked] then says so.
func (c *Checked) Verdict() (verdict outcome.Outcome, reason string) {
	switch {
	case c.Replay == nil, c.Replay.Outcome == outcome.Passed, c.Replay.Outcome == outcome.Unsupported:
		return outcome.Passed, ""
	case c.Replay.Outcome == outcome.Inconclusive:
		return outcome.Inconclusive, "the record is under the seal, but its run could not be checked: " + c.Replay.Reason
	}
	return outcome.Failed, "the record is under the seal, but its run does not replay: " + c.Replay.Reason
}

// NotChecked lists what a receipt that passed does not prove.
func (c *Checked) NotChecked() []string {
	var list []string
	switch {
	case c.Run == nil:
	case c.Replay == nil:
		list = append(list, "the run's input and output, and that it replays: its journal is not inside")
	case c.Replay.Outcome == outcome.Unsupported:
		list = append(list, "that the run replays: "+c.Replay.Reason)
	}
	return append(list,
		"that the signer shows everyone the same log",
		"that the host recorded truthful inputs, answers and times")
}
