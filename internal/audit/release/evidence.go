package release

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

const (
	evidenceFormat = 1
	// leftOutFormat is for a bundle with members that a reader of format 1 would report as tampering.
	leftOutFormat = 2
	// tablesFormat is likewise for a bundle with the coverage of tables, or a backtest of changed types, rows or files.
	tablesFormat = 3

	evidenceKind = "evidence"
	ownHashKey   = "report_sha256"
)

// Evidence is a bundle that records an artifact's results on its cases. It holds
// their names and hashes, and none of their inputs or outputs.
type Evidence struct {
	Format    int           `json:"format"`
	Kind      string        `json:"kind"`
	Rule      Identity      `json:"rule"`
	Artifact  ledger.Digest `json:"artifact_sha256"`
	Compiler  string        `json:"compiler_version"`
	Generated int64         `json:"generated_at"` // Unix seconds

	Cases    []CaseVerdict    `json:"cases"`
	Totals   Totals           `json:"totals"`
	Coverage Coverage         `json:"coverage"`
	Backtest *BacktestSummary `json:"backtest,omitzero"`

	// Hash is that of the canonical JSON of all the other members.
	Hash ledger.Digest `json:"report_sha256"`
}

// Identity names a version of a rule.
type Identity struct {
	ID      string `json:"id"`
	Version string `json:"version"`
}

func (i Identity) String() string { return i.ID + "@" + i.Version }

// CaseVerdict is the verdict on one case. Each hash is of canonical JSON.
type CaseVerdict struct {
	Name     string        `json:"name"`
	Passed   bool          `json:"passed"`
	Expects  Expectation   `json:"expects"`
	Input    ledger.Digest `json:"input_sha256"`
	Expected ledger.Digest `json:"expected_sha256"`
	Effects  ledger.Digest `json:"effects_sha256,omitzero"`
	Output   ledger.Digest `json:"output_sha256,omitzero"` // as in a run's record; zero if the run was stopped
}

// Totals counts cases.
type Totals struct {
	Total  int `json:"total"`
	Passed int `json:"passed"`
	Failed int `json:"failed"`
}

func totalsOf(cases []CaseVerdict) Totals {
	t := Totals{Total: len(cases)}
	for _, c := range cases {
		if c.Passed {
			t.Passed++
		}
	}
	t.Failed = t.Total - t.Passed
	return t
}

// Passed reports whether there are cases and all of them passed.
func (e *Evidence) Passed() bool { return e.Totals.Total > 0 && e.Totals.Failed == 0 }

// JSON returns the bundle as indented JSON. [ParseEvidence] takes it in any layout.
func (e *Evidence) JSON() []byte { return append(value.AppendIndented(nil, e.value()), '\n') }

func (e *Evidence) value() value.Value {
	text, err := json.Marshal(e)
	if err != nil {
		panic(err) // all its text came from JSON or from a rule's source
	}
	v, _ := value.Parse(text)
	return v
}

// rehash sets the format and the hash, which follow from the other members.
func (e *Evidence) rehash() {
	e.Format = e.lowestFormat()
	e.Hash = hashOfBundle(e.value())
}

// lowestFormat returns the lowest format that can hold e.
func (e *Evidence) lowestFormat() int {
	if len(e.Coverage.Tables) > 0 {
		return tablesFormat
	}
	return e.Backtest.format()
}

func hashOfBundle(bundle value.Value) ledger.Digest {
	var fields []value.Field
	for i, key := range bundle.Keys() {
		if key != ownHashKey {
			fields = append(fields, value.Field{Key: key, Value: bundle.At(i)})
		}
	}
	return ledger.Sum(value.AppendJSON(nil, value.Record(fields...)))
}

// ParseEvidence reads a bundle, and verifies it against its own hash and totals. If it was
// altered the error is an [*InvalidError]. Anyone can compute a hash, so this shows only
// that the bundle is the one that the hash identifies, not that its cases were run.
func ParseEvidence(text []byte) (*Evidence, error) {
	bundle, err := value.Parse(text)
	if err != nil {
		return nil, err
	}
	stated, hasHash := bundle.Get(ownHashKey)
	format, _ := bundle.Field("format").Int64()
	isOurs := bundle.Field("kind").Text() == evidenceKind
	switch {
	case !isOurs && !hasHash:
		return nil, errors.New("it is not a bundle of evidence")
	case isOurs && format > tablesFormat:
		return nil, fmt.Errorf("the evidence was %w", ledger.ErrNewerFormat)
	}
	if hash := hashOfBundle(bundle); hash.String() != stated.Text() {
		return nil, invalid("the evidence was altered: its contents have the hash %v, but its %s is %.80v", hash,
			ownHashKey, stated)
	}
	e := new(Evidence)
	err = json.Unmarshal(text, e)
	switch {
	case err != nil || e.Kind != evidenceKind || e.Format != e.lowestFormat() || !value.Equal(e.value(), bundle):
		return nil, invalid("the evidence has its hash, but is not a bundle as reprise writes them")
	case len(e.Cases) == 0 || e.Totals != totalsOf(e.Cases):
		return nil, invalid("the totals of the evidence are not those of its cases")
	}
	return e, nil
}

// Repeats returns an [*InvalidError] unless fresh, which was made just now, is about
// the same artifact and the same cases as e, and has the same results.
func (e *Evidence) Repeats(fresh *Evidence) error {
	switch {
	case e.Rule != fresh.Rule:
		return invalid("the evidence is for %v, not for %v", e.Rule, fresh.Rule)
	case e.Artifact != fresh.Artifact:
		return invalid("the evidence is for the artifact %v, but the rule compiles to %v", e.Artifact, fresh.Artifact)
	case len(e.Cases) != len(fresh.Cases):
		return invalid("the evidence has %d cases, but the cases file has %d", len(e.Cases), len(fresh.Cases))
	}
	stated := map[CaseVerdict]bool{}
	for _, c := range e.Cases {
		stated[c] = true
	}
	for _, c := range fresh.Cases {
		if !stated[c] {
			return invalid("the case %q is not as the evidence has it", c.Name)
		}
	}
	if !value.Equal(e.value().Field("coverage"), fresh.value().Field("coverage")) {
		return invalid("the cases do not give the coverage that the evidence claims")
	}
	return nil
}

// Err returns an [*InvalidError] that counts the failed cases, or nil if all passed.
func (e *Evidence) Err() error {
	if e.Passed() {
		return nil
	}
	return invalid("%d of %s failed", e.Totals.Failed, text.Count(e.Totals.Total, "case"))
}

// Verify returns an [*InvalidError] unless the evidence says that all cases passed and, if fresh is not nil,
// that new run of the cases gave the same results.
func (e *Evidence) Verify(fresh *Evidence) error {
	if fresh != nil {
		if err := e.Repeats(fresh); err != nil {
			return err
		}
	}
	if err := e.Err(); err != nil {
		return invalid("the evidence is intact, and says that %v", err)
	}
	return nil
}
