package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

const recordKind = "recording"

// auditRecord holds the members of a finished recording's record in the audit log.
type auditRecord struct {
	ID      string           `json:"recording_id"`
	SHA256  string           `json:"recording_sha256"`
	Name    string           `json:"name"`
	Created time.Time        `json:"created"`
	Source  recording.Source `json:"source"`
	Bytes   int64            `json:"bytes"`
	recording.Summary
}

// AuditPath returns the path of the data directory's audit log.
func (c Catalog) AuditPath() string { return filepath.Join(c.Dir, "audit.jsonl") }

// OpenAudit opens the audit log for appending, and creates it if there is none.
func (c Catalog) OpenAudit(ctx context.Context) (*ledger.Log, error) {
	if err := durable.MkdirAll(c.Dir); err != nil {
		return nil, err
	}
	return ledger.OpenFile(ctx, c.AuditPath(), ledger.Options{Write: true})
}

// appendAuditRecord appends a finished recording's record. It takes no context, since an
// interrupt is the usual way to finish a recording.
func (c Catalog) appendAuditRecord(rec auditRecord) error {
	rec.Bypassed = nil // the audit log holds only hashes and counts, never addresses
	rec.Ended = time.Time{}
	text, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	members, err := value.Canonical(text)
	if err != nil {
		return err
	}
	log, err := c.OpenAudit(context.Background())
	if err != nil {
		return err
	}
	_, err = log.Append(context.Background(), ledger.Draft{Kind: recordKind, Members: members})
	return errors.Join(err, log.Close())
}

// Check verifies a recording's digest against its record in the audit log. The digest comes from a [recording.Scanner]
// that has read the whole recording. checked is false if there is no record, as when the recording was interrupted or
// copied here. The error wraps [recording.ErrDamaged] if the digests differ or the log's hash chain is broken.
func (c Catalog) Check(ctx context.Context, r *recording.Recording, digest recording.Digest) (checked bool, err error) {
	log, err := ledger.OpenFile(ctx, c.AuditPath(), ledger.Options{})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer log.Close()
	_, err = log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			if !records[i].IsKind(recordKind) {
				continue
			}
			var rec auditRecord
			if err := json.Unmarshal(records[i].Raw, &rec); err != nil {
				return &ledger.BrokenError{Line: records[i].Line, Reason: "is not the record of a recording"}
			}
			// Matching by name and time as well finds the record of a recording whose id was edited.
			if rec.ID != r.ID && (rec.Name != r.Name || !rec.Created.Equal(r.Created)) {
				continue
			}
			checked = true
			if rec.SHA256 != digest.String() {
				return fmt.Errorf(
					"%w: %q has changed since it was recorded: its SHA-256 is %s, and line %d of %s has %.64s",
					recording.ErrDamaged, r.Name, digest, records[i].Line, c.AuditPath(), rec.SHA256)
			}
		}
		return nil
	})
	if _, broken := errors.AsType[*ledger.BrokenError](err); broken {
		err = brokenLog{fmt.Errorf("cannot check %q against %s: %w", r.Name, c.AuditPath(), err)}
	}
	return checked && err == nil, err
}

// brokenLog matches recording.ErrDamaged, but its message does not say that the recording is at fault.
type brokenLog struct{ error }

func (e brokenLog) Unwrap() []error { return []error{e.error, recording.ErrDamaged} }

// Verify is [Catalog.Check] for a caller that has not read the recording. It
// hashes the lines and does not parse them.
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
