package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

const (
	baselineName = "baseline.json" // in a recording's directory
	baselineKind = "baseline"
	maxBaseline  = 64 << 20
)

// baselineRecord holds the members of a baseline's record in the audit log.
type baselineRecord struct {
	RecordingID     string `json:"recording_id"`
	RecordingSHA256 string `json:"recording_sha256"`
	SHA256          string `json:"baseline_sha256"`
	Entries         int    `json:"entries"`
	Skips           int    `json:"skips"`
}

// A StoredBaseline is a recording's baseline, with its file.
type StoredBaseline struct {
	*baseline.Baseline
	Path string
	// SHA256 is of the file as it was written, so an editor that changes only its spacing or encoding does not change it.
	SHA256 string
}

func newStoredBaseline(r *recording.Recording, b *baseline.Baseline) (_ *StoredBaseline, data []byte, err error) {
	data, err = b.Marshal()
	return &StoredBaseline{Baseline: b, Path: baselinePath(r), SHA256: ledger.Sum(data).String()}, data, err
}

func baselinePath(r *recording.Recording) string {
	return filepath.Join(filepath.Dir(r.Path), baselineName)
}

// SaveBaseline names a baseline in the audit log, and then stores it in place of any that the recording has.
func SaveBaseline(
	ctx context.Context, log *ledger.Log, r *recording.Recording, b *baseline.Baseline,
) (*StoredBaseline, error) {
	stored, data, err := newStoredBaseline(r, b)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(baselineRecord{
		RecordingID:     r.ID,
		RecordingSHA256: b.RecordingSHA256,
		SHA256:          stored.SHA256,
		Entries:         len(b.Entries),
		Skips:           len(b.Skips),
	})
	if err != nil {
		return nil, err
	}
	members, err := value.Canonical(text)
	if err != nil {
		return nil, err
	}
	if _, err := log.Append(ctx, ledger.Draft{Kind: baselineKind, Members: members}); err != nil {
		return nil, err
	}
	return stored, durable.WriteFile(stored.Path, data)
}

// ReadBaseline returns a recording's baseline, or nil if it has none. See [Catalog.CheckBaseline].
func (c Catalog) ReadBaseline(r *recording.Recording) (*StoredBaseline, error) {
	data, err := textfile.ReadFile(baselinePath(r), maxBaseline)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, outcome.Storage(err)
	}
	b, err := baseline.Parse(data)
	if err != nil {
		return nil, c.unusable(baselinePath(r), err.Error())
	}
	stored, _, err := newStoredBaseline(r, b)
	return stored, err
}

func (c Catalog) unusable(path, why string) error {
	return outcome.Exit(outcome.ExitVerifyFailed, c.Names.Errorf(
		"%s cannot be used: %s\nhint: %s against the recorded build makes a new one; or delete the file",
		path, why, option.Calibrate))
}

// CheckBaseline verifies that a baseline is that of the recording with the given digest. If the audit log has the
// recording, it must name the baseline too, since whoever can edit a baseline can make any replay pass.
func (c Catalog) CheckBaseline(ctx context.Context, b *StoredBaseline, digest recording.Digest, inLog bool) error {
	if b.RecordingSHA256 != digest.String() {
		return c.unusable(b.Path, "it was made for another recording")
	}
	if !inLog {
		return nil
	}
	log, err := ledger.OpenFile(ctx, c.AuditPath(), ledger.Options{})
	if err != nil {
		return outcome.Storage(err)
	}
	defer log.Close()
	named := false
	_, err = log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			var rec baselineRecord
			if records[i].IsKind(baselineKind) && json.Unmarshal(records[i].Raw, &rec) == nil && rec.SHA256 == b.SHA256 {
				named = true
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return outcome.Storage(err)
	case !named:
		return c.unusable(b.Path, fmt.Sprintf("no calibration in %s made it, so it was edited or copied", c.AuditPath()))
	}
	return nil
}
