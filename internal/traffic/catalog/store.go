package catalog

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

func (w *Writer) store(op *recording.Operation) {
	if op.Weight() >= largeWeight {
		w.out.flush() // so that what is buffered does not wait for it
	}
	exchange, ok := op.Exchange.(proto.Exchange)
	if !ok {
		w.out.reject(fmt.Errorf("an operation with the ability %q cannot be redacted", op.Ability()))
		return
	}
	if w.out.failure == nil {
		w.out.signers.outbound = op.Direction == recording.Out
		w.redactor.SetInbound(op.Direction == recording.In)
		exchange.Redact(w.redactor)
		w.redactEnvelope(op)
		op.Secrets = w.out.signers.appendLate(w.redactor.TakeSecrets())
		w.out.sweeper.collect(w.redactor, op.Start)
	}
	w.out.add(op)
}

func (w *Writer) redactEnvelope(op *recording.Operation) {
	if op.Reason != "" {
		op.Reason = w.redactor.Text(op.Reason)
	}
	if at := strings.LastIndexByte(op.Destination, '@'); at >= 0 {
		scheme, _, _ := strings.Cut(op.Destination, ":")
		op.Destination = scheme + "://" + op.Destination[at+1:]
	}
}

// Ending holds what the recorder knows at the end and the Writer does not.
type Ending struct {
	Bypassed  []string           // see [recording.Summary]
	Network   *recording.Network // see [recording.Summary]
	Ended     time.Time          // see [recording.Summary]
	SetAside  map[string]int     // see [recording.Summary]
	Sanitized bool               // see [recording.Summary]
	Lost      int                // operations that never reached Add
	CutShort  bool               // the source was interrupted, so keep any recording that this was to overwrite
}

// Finish stores what is left, closes the recording and appends its record to
// the audit log. With an error, the summary still says what was stored and lost,
// and what was stored can be opened.
func (w *Writer) Finish(end Ending) (recording.Summary, error) {
	w.stop()
	defer w.dir.release()
	out := w.out
	unswept := out.sweeper.finish()
	out.summary.Lost += w.dropped + end.Lost
	out.summary.Bypassed = end.Bypassed
	out.summary.Network = end.Network
	out.summary.SetAside = end.SetAside
	out.summary.Sanitized = end.Sanitized
	out.summary.Ended = end.Ended.UTC().Truncate(time.Microsecond)
	if w.dropped > 0 {
		out.fail(errStalled)
	}
	var lost error
	if out.failure != nil {
		lost = fmt.Errorf("%d of %d operations were lost: %w",
			out.summary.Lost, out.summary.Lost+out.summary.Operations(), out.failure)
	}
	lost = errors.Join(lost, unswept)
	if err := errors.Join(out.end(), out.file.Close()); err != nil {
		err = fmt.Errorf("the recording could not be finished and will be listed as interrupted: %w", err)
		return out.summary, errors.Join(lost, err)
	}
	rec := auditRecord{
		ID:      w.Header.ID,
		SHA256:  recording.Digest(out.hash.Sum(nil)).String(),
		Name:    w.Name,
		Created: w.Header.Created,
		Source:  w.Header.Source,
		Bytes:   out.size.Load(),
		Summary: out.summary,
	}
	if err := w.dir.catalog.appendAuditRecord(rec); err != nil {
		err = fmt.Errorf("the recording has no record in the audit log and will replay as unchecked: %w", err)
		return out.summary, errors.Join(lost, err)
	}
	if lost != nil || end.CutShort || out.summary.States[recording.Complete] == 0 {
		return out.summary, lost
	}
	return out.summary, w.dir.removeReplaced()
}

// UnusedPaths lists, after Finish, the redaction paths that matched nothing.
func (w *Writer) UnusedPaths() []string { return w.redactor.Unused() }

// Warnings lists, after Finish, what the user should know of how the recording's secrets were stored.
func (w *Writer) Warnings() []string { return w.out.warnings }

// Discard removes the recording, and restores one that it was to overwrite.
func (w *Writer) Discard() error {
	w.stop()
	w.out.sweeper.cancel()
	return errors.Join(w.out.file.Close(), w.dir.abandon())
}
