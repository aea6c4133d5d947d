package marks

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// The prefixes of the names of the marks that stand for a run with no record.
const (
	// A marker is created before a run's first write effect, and removed once the run has its record.
	MarkerPrefix = "run-"
	// A claim is created before a paused run is resumed, and is permanent. The paused record's hash follows.
	ClaimPrefix = "resume-"
	// A tombstone replaces a marker that is erased, and is permanent. The marker's name follows.
	TombstonePrefix = "erased-"
)

// Unrecorded is a run that may have changed the outside world and has no record: it was
// killed, it could not be recorded, or it is still running.
type Unrecorded struct {
	Mark    string    `json:"mark"` // its name in the store, or among the log's own marks
	Started time.Time `json:"started"`

	RuleID      string            `json:"rule_id"`
	RuleVersion string            `json:"rule_version"`
	Labels      map[string]string `json:"labels,omitempty"`
	// Input is the hash of its input, unless the run is salted.
	Input ledger.Digest `json:"input_sha256,omitzero"`
	// Effect is its first write, such as "http.request". It is empty for a claim and for a Go function.
	Effect string `json:"effect,omitzero"`
	// Resumes is the line of the paused run that it continues, or 0.
	Resumes int64 `json:"resumes_line,omitzero"`
	// BatchID and BatchInput identify its attempt at a batch, and its input's position there, from 1.
	BatchID    string `json:"batch_id,omitzero"`
	BatchInput int64  `json:"batch_input,omitzero"`

	// CanonicalInput is set for a salted run of a batch, since a rerun of the batch must recognize the input
	// in order not to repeat it. The input is kept instead of its hash so that an erasure can search it.
	CanonicalInput []byte        `json:"-"`
	KeyHash        ledger.Digest `json:"-"` // of a claim: the hash of the resume's idempotency key
}

// InputHash returns the unsalted hash of the run's input, or zero if the mark does not tell it.
func (u *Unrecorded) InputHash() ledger.Digest {
	if u.CanonicalInput != nil {
		return ledger.Sum(u.CanonicalInput)
	}
	return u.Input
}

type storedMark struct {
	Format int `json:"format"`
	Unrecorded
	WholeInput jsontext.Value `json:"input,omitzero"`
	Key        ledger.Digest  `json:"idempotency_sha256,omitzero"`
}

// NewMarkerName returns a random name for a marker.
func NewMarkerName() string { return MarkerPrefix + strings.ToLower(rand.Text()) }

// ListUnrecorded returns the sorted names of the markers and the claims.
func ListUnrecorded(ctx context.Context, marks ledger.MarkStore) ([]string, error) {
	claims, err := ledger.ListMarks(ctx, marks, ClaimPrefix)
	if err != nil {
		return nil, err
	}
	markers, err := ledger.ListMarks(ctx, marks, MarkerPrefix)
	return slices.Concat(claims, markers), err
}

// ReadUnrecorded reads a marker, a claim or a tombstone. It reports false if the mark does not exist.
// For a mark that cannot be decoded, only the name is set.
func ReadUnrecorded(ctx context.Context, marks ledger.MarkStore, name string) (Unrecorded, bool, error) {
	text, err := marks.ReadMark(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return Unrecorded{}, false, nil
	} else if err != nil {
		return Unrecorded{}, false, err
	}
	var m storedMark
	if json.Unmarshal(text, &m) != nil {
		m = storedMark{}
	}
	m.Mark = name
	m.CanonicalInput = m.WholeInput
	m.KeyHash = m.Key
	return m.Unrecorded, true, nil
}

// ClaimName returns the name of the claim on the paused run whose record has the given hash.
func ClaimName(paused ledger.Digest) string { return ClaimPrefix + paused.String() }

// NewUnrecorded describes a run that starts now, for the mark with the given name. run is what its record will say.
func NewUnrecorded(name string, run *record.Record, input []byte) Unrecorded {
	u := Unrecorded{
		Mark:        name,
		Started:     time.Now().UTC().Truncate(time.Second),
		RuleID:      run.RuleID,
		RuleVersion: run.RuleVersion,
		Labels:      run.Labels,
	}
	if !run.Salted {
		u.Input = ledger.Sum(input)
	}
	return u
}

// WriteUnrecorded stores u durably. If its name is taken, the error matches [fs.ErrExist].
func WriteUnrecorded(ctx context.Context, marks ledger.MarkStore, u Unrecorded) error {
	stored := storedMark{Format: 1, Unrecorded: u, WholeInput: u.CanonicalInput, Key: u.KeyHash}
	text, err := json.Marshal(stored, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return err
	}
	return marks.Mark(ctx, u.Mark, text)
}

// WriteTombstone stores the tombstone of a marker, unless it exists. A tombstone keeps enough to stop a retry
// or a batch from running the marker's input again, but nothing about the input itself.
func WriteTombstone(ctx context.Context, marks ledger.MarkStore, marker Unrecorded) error {
	err := WriteUnrecorded(ctx, marks, Unrecorded{
		Mark:        TombstonePrefix + marker.Mark,
		Started:     marker.Started,
		RuleID:      marker.RuleID,
		RuleVersion: marker.RuleVersion,
		BatchID:     marker.BatchID,
		BatchInput:  marker.BatchInput,
	})
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
