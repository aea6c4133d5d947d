package reprise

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

	"github.com/reprise/reprise/ledger"
)

// The prefixes of the names of the marks that stand for a run with no record.
const (
	// A marker is made before a run's first write effect, and removed once the run has its record.
	markerPrefix = "run-"
	// A claim is made before a paused run is resumed, and stays. The paused record's hash follows.
	claimPrefix = "resume-"
	// A tombstone takes the place of a marker that is erased, and stays. The marker's name follows.
	tombstonePrefix = "erased-"
)

// Unrecorded is a run that may have changed the outside and has no record: it was
// killed, it could not be recorded, or it is still going.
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
	// Resumes is the line of the paused run that it carries on, or 0.
	Resumes int64 `json:"resumes_line,omitzero"`
	// BatchID and BatchInput are its attempt at a batch, and its input's place there, from 1.
	BatchID    string `json:"batch_id,omitzero"`
	BatchInput int64  `json:"batch_input,omitzero"`

	// input is the canonical input of a salted run of a batch, which must know that input again so as
	// not to repeat it. Unlike a hash, an erasure can search it.
	input []byte
	key   ledger.Digest // of a claim: the hash of the resume's idempotency key
}

// inputHash returns the unsalted hash of the run's input, or zero if the mark does not tell it.
func (u *Unrecorded) inputHash() ledger.Digest {
	if u.input != nil {
		return ledger.Sum(u.input)
	}
	return u.Input
}

type storedMark struct {
	Format int `json:"format"`
	Unrecorded
	WholeInput jsontext.Value `json:"input,omitzero"`
	Key        ledger.Digest  `json:"idempotency_sha256,omitzero"`
}

func newMarker() string { return markerPrefix + strings.ToLower(rand.Text()) }

func (s *stamp) unrecorded(name string, input []byte) Unrecorded {
	u := Unrecorded{Mark: name, Started: time.Now().UTC().Truncate(time.Second), RuleID: s.RuleID, RuleVersion: s.RuleVersion, Labels: s.Labels}
	if !s.Salted {
		u.Input = ledger.Sum(input)
	}
	return u
}

// mark stores u durably. If its name is taken, the error matches [fs.ErrExist].
func (t *trail) mark(ctx context.Context, u Unrecorded) error {
	text, err := json.Marshal(storedMark{1, u, u.input, u.key}, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return err
	}
	return storageError(t.marks().Mark(ctx, u.Mark, text))
}

// listUnrecorded returns the sorted names of the markers and the claims.
func listUnrecorded(ctx context.Context, marks ledger.MarkStore) ([]string, error) {
	claims, err := ledger.ListMarks(ctx, marks, claimPrefix)
	if err != nil {
		return nil, err
	}
	markers, err := ledger.ListMarks(ctx, marks, markerPrefix)
	return slices.Concat(claims, markers), err
}

// readMark reports false for a mark that has been removed. One that cannot be read still has its name.
func readMark(ctx context.Context, marks ledger.MarkStore, name string) (Unrecorded, bool, error) {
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
	m.Mark, m.input, m.key = name, m.WholeInput, m.Key
	return m.Unrecorded, true, nil
}

// beginWriting makes a run's marker, and then makes sure that the run may write: the log would take
// its record, no other run has its key, and no other attempt has taken its batch over. It returns
// the name of the key's lock. key and batch may be nil.
func (t *trail) beginWriting(ctx context.Context, u Unrecorded, key *Key, batch *attempt) (lock string, err error) {
	if err := t.mark(ctx, u); err != nil {
		return "", err
	}
	if key == nil {
		err = storageError(t.log.Check(ctx))
	} else if lock, err = key.lock(ctx, u.Mark); err == nil {
		err = key.checkUnrecorded(ctx)
	}
	if err == nil && batch != nil {
		err = batch.checkCurrent(ctx)
	}
	if err != nil {
		// Nothing was written. If the marker stays all the same, that errs on the safe side.
		_ = t.marks().Unmark(context.WithoutCancel(ctx), u.Mark)
	} else if batch != nil {
		batch.settled(ctx, true)
	}
	return lock, err
}
