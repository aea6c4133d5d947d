package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/ledger"
)

// Whoever edits a recording can edit its header too, so its id is not enough to find its record. The name is what the
// user asks for, so once the log has a hash for a name, whatever has that name must be accounted for by the log.
//
// A recording that is interrupted never gets a hash, and under a name that was used before it would look like an edit
// of the earlier one. So a recording that reuses a name puts its id in the log when it starts, and withdraws it if it
// is discarded. A name's first recording needs neither record.

// Check verifies a recording's digest against the audit log. The digest comes from a [recording.Scanner] that has read
// the whole recording. checked is false if there is no record, as when the recording was interrupted or copied here.
// The error wraps [recording.ErrDamaged] if the log has another digest for its id or its name, if the log's hash
// chain is broken, or if a snapshot has changed.
func (c Catalog) Check(ctx context.Context, r *recording.Recording, digest recording.Digest) (checked bool, err error) {
	h := history{catalog: c, recording: r, digest: digest.String()}
	err = c.visitRecordingEvents(ctx, h.add)
	if _, broken := errors.AsType[*ledger.BrokenError](err); broken {
		return false, brokenLog{fmt.Errorf("cannot check %q against %s: %w", r.Name, c.AuditPath(), err)}
	}
	if err != nil {
		return false, err
	}
	if h.lastOfName != nil && !h.finishedUnderName && !h.startedUnderName {
		return false, h.nameTaken()
	}
	return h.finishedAs != "", r.VerifySnapshots()
}

// history is what the audit log says about one recording and about its name.
type history struct {
	catalog   Catalog
	recording *recording.Recording
	digest    string

	lastOfName        *recordingEvent // the last finished recording that had the name
	finishedAs        string          // the name under which this recording finished, if it did
	finishedUnderName bool
	startedUnderName  bool // since lastOfName, and it was not discarded
}

func (h *history) add(e recordingEvent) error {
	r := h.recording
	if e.kind != recordKind {
		if e.ID == r.ID && h.catalog.holds(e, r.Name) {
			h.startedUnderName = e.kind == startedKind
		}
		return nil
	}
	same := e.SHA256 == h.digest
	if !same && (e.ID == r.ID || e.Name == r.Name && e.Created.Equal(r.Created)) {
		return fmt.Errorf("%w: %q has changed since it was recorded: %s", recording.ErrDamaged, r.Name, h.hashes(e))
	}
	if same {
		h.finishedAs = e.Name
	}
	if h.catalog.holds(e, r.Name) {
		h.lastOfName = &e
		h.finishedUnderName = h.finishedUnderName || same
		h.startedUnderName = false
	}
	return nil
}

func (h *history) hashes(e recordingEvent) string {
	return fmt.Sprintf("its SHA-256 is %s, and line %d of %s has %.64s",
		h.digest, e.line, h.catalog.AuditPath(), e.SHA256)
}

func (h *history) nameTaken() error {
	name := h.recording.Name
	hint := fmt.Sprintf("if you copied or moved it here, rename %s to a name that no recording here has had",
		h.catalog.dirOf(name))
	if h.finishedAs != "" {
		hint = fmt.Sprintf("it was recorded as %q; rename %s to that, or to a name that no recording here has had",
			h.finishedAs, h.catalog.dirOf(name))
	}
	return fmt.Errorf("%w: %q has changed or been replaced since it was recorded: %s\nhint: %s",
		recording.ErrDamaged, name, h.hashes(*h.lastOfName), hint)
}

// holds reports whether a directory's name is that of the event's recording, or the one it gets when it is overwritten.
func (c Catalog) holds(e recordingEvent, name string) bool {
	return c.sameName(e.Name, name) || c.sameName(e.Name+"."+e.ID, name)
}

// sameName allows for a file system that ignores letter case.
func (c Catalog) sameName(a, b string) bool {
	if a == b || !strings.EqualFold(a, b) {
		return a == b
	}
	dirA, errA := os.Stat(c.dirOf(a))
	dirB, errB := os.Stat(c.dirOf(b))
	return errA == nil && errB == nil && os.SameFile(dirA, dirB)
}

// logStart records the start of the recording with the given id, if the log has a hash for its name.
func (d *directory) logStart(id string) error {
	reused := false
	err := d.catalog.visitRecordingEvents(context.Background(), func(e recordingEvent) error {
		reused = reused || e.kind == recordKind && d.catalog.holds(e, d.name)
		return nil
	})
	// A log that cannot be read to its end may have the name. That is no reason to miss the traffic.
	if err == nil && !reused {
		return nil
	}
	d.started = &nameRecord{ID: id, Name: d.name}
	return d.catalog.appendRecord(startedKind, d.started)
}

// logDiscard withdraws what logStart recorded.
func (d *directory) logDiscard() error {
	if d.started == nil {
		return nil
	}
	return d.catalog.appendRecord(discardedKind, d.started)
}

// brokenLog matches recording.ErrDamaged, but its message does not say that the recording is at fault.
type brokenLog struct{ error }

func (e brokenLog) Unwrap() []error { return []error{e.error, recording.ErrDamaged} }

// Verify is [Catalog.Check] for a caller that has not read the recording. It hashes the lines and does not parse them.
func (c Catalog) Verify(ctx context.Context, r *recording.Recording) (checked bool, err error) {
	s := r.Scan()
	for s.Next() {
		if err := ctx.Err(); err != nil {
			return false, err
		}
	}
	if err := s.Err(); err != nil {
		return false, err
	}
	return c.Check(ctx, r, s.Digest())
}
