package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

// job is one range of a log. It holds no credentials: a worker opens the log and the store with its own.
type job struct {
	Version string `json:"version"`           // of reprise; another version might give different verdicts
	Store   string `json:"journal,omitempty"` // the store that the worker must be using
	From    int64  `json:"from"`
	To      int64  `json:"to"`
	// Draft and Filter are set for a backtest. They are bytes, since the database rewrites JSON.
	// Draft is a compressed artifact, because each job has a copy and one with tables can be tens of megabytes.
	Draft  []byte `json:"draft,omitempty"`
	Filter []byte `json:"filter,omitempty"`
}

// Kind implements river.JobArgs.
func (job) Kind() string { return "reprise_range" }

func compressDraft(artifact []byte) []byte {
	zip, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // the options are valid
	return zip.EncodeAll(artifact, nil)
}

// draftArtifact returns the artifact of a backtest's draft.
func (j *job) draftArtifact() ([]byte, error) {
	unzip, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(ledger.MaxAttachmentSize))
	if err != nil {
		return nil, err
	}
	defer unzip.Close()
	return unzip.DecodeAll(j.Draft, nil)
}

// findings is the result of a range. A transient failure is not a finding: it is the job's error, and is retried.
type findings struct {
	Replay   reprise.ReplaySummary   `json:"replay"`
	Backtest *reprise.BacktestReport `json:"backtest,omitzero"`
	// Items is the verdicts or the runs that were reported, as compressed JSON Lines.
	Items []byte `json:"items"`

	// At most one of these says why the range was not finished.
	Broken *ledger.BrokenError `json:"broken,omitzero"`
	Fault  *fault              `json:"fault,omitzero"`
	Newer  string              `json:"newer,omitzero"`
}

// head returns the hash of the range's last record.
func (f *findings) head() ledger.Digest {
	if f.Backtest != nil {
		return f.Backtest.Head
	}
	return f.Replay.Log.Head.Hash
}

type fault struct {
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
}

// noteError saves an error that would recur on any worker, and returns nil. It returns any other error unchanged.
func (f *findings) noteError(err error) error {
	if e, ok := errors.AsType[*reprise.VerifyError](err); ok {
		f.Fault = &fault{e.Line, e.Err.Error()}
	} else if e, ok := errors.AsType[*ledger.BrokenError](err); ok {
		f.Broken = e
	} else if errors.Is(err, ledger.ErrNewerFormat) {
		f.Newer = err.Error()
	} else {
		return err
	}
	return nil
}

// err returns the error that noteError saved, if any.
func (f *findings) err() error {
	switch {
	case f.Fault != nil:
		return &reprise.VerifyError{Line: f.Fault.Line, Err: errors.New(f.Fault.Reason)}
	case f.Broken != nil:
		return f.Broken
	case f.Newer != "":
		return newerError(f.Newer)
	}
	return nil
}

// newerError is a worker's message for [ledger.ErrNewerFormat].
type newerError string

func (e newerError) Error() string      { return string(e) }
func (newerError) Is(target error) bool { return target == ledger.ErrNewerFormat }

var allowInvalidUTF8 = jsontext.AllowInvalidUTF8(true)

// River keeps 32 MiB of a job's output, and these bytes pass through base64 twice.
const maxItemBytes = 16 << 20

// maxFindingsBytes bounds the whole of a job's output, which passes through base64 once.
const maxFindingsBytes = 23 << 20

var errReportTooLarge = fmt.Errorf("a range has more than %d MiB to report; use a smaller --range-size", maxItemBytes>>20)

// itemWriter encodes and compresses findings.Items, one item at a time.
type itemWriter struct {
	buffer bytes.Buffer
	zip    *zstd.Encoder
	out    *jsontext.Encoder
}

func newItemWriter() *itemWriter {
	w := new(itemWriter)
	// This cannot fail, because the options are valid.
	w.zip, _ = zstd.NewWriter(&w.buffer, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	w.out = jsontext.NewEncoder(w.zip, allowInvalidUTF8)
	return w
}

func (w *itemWriter) add(item any) error {
	if w.buffer.Len() > maxItemBytes {
		return errReportTooLarge
	}
	return json.MarshalEncode(w.out, item)
}

func (w *itemWriter) finish() ([]byte, error) {
	err := w.zip.Close()
	return w.buffer.Bytes(), err
}

// eachItem calls visit with each item that an itemWriter wrote.
func eachItem[T any](items []byte, visit func(*T) error) error {
	unzip, err := zstd.NewReader(bytes.NewReader(items), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer unzip.Close()
	in := jsontext.NewDecoder(unzip)
	for {
		item := new(T)
		err := json.UnmarshalDecode(in, item)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("a worker's report cannot be read: %w", err)
		}
		if err := visit(item); err != nil {
			return err
		}
	}
}
