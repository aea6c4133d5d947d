package catalog

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// The kinds of record that this package appends. See check.go for why a start is recorded.
const (
	recordKind    = "recording"
	startedKind   = "recording_started"
	discardedKind = "recording_discarded"
)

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

// nameRecord holds the members of a record of startedKind or discardedKind.
type nameRecord struct {
	ID   string `json:"recording_id"`
	Name string `json:"name"`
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

// appendAuditRecord appends a finished recording's record.
func (c Catalog) appendAuditRecord(rec auditRecord) error {
	rec.Bypassed = nil // the audit log holds only hashes and counts, never addresses
	rec.Ended = time.Time{}
	return c.appendRecord(recordKind, rec)
}

// appendRecord appends a record with the members of a struct. It takes no context, since an interrupt is the usual way
// to finish a recording.
func (c Catalog) appendRecord(kind string, record any) error {
	text, err := json.Marshal(record)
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
	_, err = log.Append(context.Background(), ledger.Draft{Kind: kind, Members: members})
	return errors.Join(err, log.Close())
}

// recordingEvent is a record about a recording. Only one of recordKind has more than the id and the name.
type recordingEvent struct {
	kind string
	line int64
	auditRecord
}

// visitRecordingEvents verifies the audit log, if there is one, and visits its records about recordings in order.
func (c Catalog) visitRecordingEvents(ctx context.Context, visit func(recordingEvent) error) error {
	log, err := ledger.OpenFile(ctx, c.AuditPath(), ledger.Options{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer log.Close()
	kinds := []string{recordKind, startedKind, discardedKind}
	_, err = log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			kind := slices.IndexFunc(kinds, records[i].IsKind)
			if kind < 0 {
				continue
			}
			event := recordingEvent{kind: kinds[kind], line: records[i].Line}
			if err := json.Unmarshal(records[i].Raw, &event.auditRecord); err != nil {
				return &ledger.BrokenError{Line: event.line, Reason: "is not the record of a recording"}
			}
			if err := visit(event); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
