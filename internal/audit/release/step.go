package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// KindRelease is the kind of a registry's records.
const KindRelease = "release"

// A step is one change to a registry, as its record stores it. Writers and readers check a step with the same
// code, so a record that was added by hand cannot do what a [Writer] would refuse.
type step struct {
	Action       Action        `json:"action"`
	RuleID       string        `json:"rule_id"`
	RuleVersion  string        `json:"rule_version"`
	ArtifactHash ledger.Digest `json:"artifact_sha256"`
	EvidenceHash ledger.Digest `json:"evidence_sha256"`
	By           string        `json:"by,omitzero"`
	Replaces     []string      `json:"replaces,omitempty"` // the versions that a publication retires
	// Ends has the new last day of each version whose dates the step moves, or "" for the one in its header.
	Ends      map[string]string `json:"ends,omitempty"`
	Signature string            `json:"signature,omitzero"`

	Artifact jsontext.Value `json:"artifact,omitzero"` // of a proposal
	Evidence jsontext.Value `json:"evidence,omitzero"`

	canBeReadAgain bool // it was read from a file that is not a pipe
}

// supersede is how the action of a publication with Ends is stored. A build of reprise that predates Ends
// then reports a newer format, instead of reporting the overlapping dates as damage.
const supersede Action = "supersede"

func (s *step) action() Action {
	if s.Action == supersede {
		return Publish
	}
	return s.Action
}

func (s *step) identity() Identity { return Identity{s.RuleID, s.RuleVersion} }

func (s *step) purpose() string { return "release " + string(s.Action) }

// statement returns the bytes that a signature covers. They include prev, and with it the registry's
// whole history, so the signature is not valid at any other position or in any other registry.
func (s *step) statement(prev ledger.Digest, at time.Time) []byte {
	fields := []value.Field{{Key: "timestamp", Value: value.Int(at.Unix())}}
	for key, text := range map[string]string{
		"artifact_sha256": s.ArtifactHash.String(), "by": s.By, "evidence_sha256": s.EvidenceHash.String(),
		"prev_sha256": prev.String(), "rule_id": s.RuleID, "rule_version": s.RuleVersion,
	} {
		fields = append(fields, value.Field{Key: key, Value: value.Text(text)})
	}
	if len(s.Ends) > 0 {
		var ends []value.Field
		for version, day := range s.Ends {
			ends = append(ends, value.Field{Key: version, Value: value.Text(day)})
		}
		fields = append(fields, value.Field{Key: "ends", Value: value.Record(ends...)})
	}
	return value.AppendJSON(nil, value.Record(fields...))
}

// applyRecord applies a record that was read.
func (r *Registry) applyRecord(record *ledger.Record) error {
	if !record.IsKind(KindRelease) {
		return fmt.Errorf("%w: line %d is a record of kind %.40q", ErrNotRegistry, record.Line, record.Kind())
	}
	var s step
	if err := json.Unmarshal(record.Raw, &s); err != nil {
		return &InvalidError{record.Line, "it is not a well-formed record of a release"}
	}
	s.canBeReadAgain = r.file.Mode().IsRegular()
	_, err := r.apply(&s, Event{Line: record.Line, Hash: record.Hash, Time: record.Time().UTC()})
	if err != nil {
		return errorAtLine(record.Line, err)
	}
	r.Head = record.Position
	r.lines[record.Hash] = record.Line
	return nil
}

// errorAtLine returns the error for a record that cannot be applied.
func errorAtLine(line int64, err error) error {
	if errors.Is(err, ledger.ErrNewerFormat) {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return &InvalidError{line, err.Error()}
}

// apply checks a step and applies it to the registry. e has the position and time of the step's record.
func (r *Registry) apply(s *step, e Event) (v *Version, err error) {
	e.Action = s.action()
	e.By = s.By
	e.Signed = s.Signature != ""
	if e.Signed {
		e.statement = s.statement(r.Head.Hash, e.Time)
		e.signature = s.Signature
		if key, err := seal.Signer(r.keys, s.purpose(), e.statement, s.Signature); err == nil {
			e.key = key
			e.Signer = key.ID()
		}
	}
	if s.Action == Propose {
		v, err = r.addProposal(s)
	} else if v, err = r.Find(s.identity()); err == nil {
		err = r.advance(v, s, e)
	}
	if err != nil {
		return nil, err
	}
	if e.Action == Publish {
		e.Rollback = v.Status != Approved
		e.mustSign = e.Signed || r.signsPublications(v.ID)
	}
	v.Status = e.Action.status()
	v.History = append(v.History, e)
	if r.HasKeys() {
		v.Untrusted = v.untrustedAt(e.Line)
		for version := range s.Ends {
			if moved := r.Version(Identity{v.ID, version}); moved != nil {
				moved.Untrusted = moved.untrustedAt(e.Line)
			}
		}
	}
	return v, nil
}

// signsPublications reports whether a publication of the rule has been signed. From then on each must be.
func (r *Registry) signsPublications(id string) bool {
	return slices.ContainsFunc(r.rules[id], func(v *Version) bool {
		return slices.ContainsFunc(v.History, func(e Event) bool { return e.mustSign })
	})
}

// addProposal adds the version that a step proposes.
func (r *Registry) addProposal(s *step) (*Version, error) {
	if old := r.Version(s.identity()); old != nil {
		return nil, refuse("%v is already in the registry (%s), and a version never changes; "+
			"give the rule a new version", old.Identity, old.Status)
	}
	v, err := r.proposedVersion(s)
	if err != nil {
		return nil, err
	}
	r.rules[v.ID] = append(r.rules[v.ID], v)
	slices.SortFunc(r.rules[v.ID], func(a, b *Version) int { return compareIdentities(a.Identity, b.Identity) })
	return v, nil
}

// proposedVersion returns the version that a step proposes, after the checks that do not depend on other steps.
func (r *Registry) proposedVersion(s *step) (*Version, error) {
	if err := CheckName(s.By); err != nil {
		return nil, err
	}
	if ledger.Sum(s.Artifact) != s.ArtifactHash {
		return nil, refuse("its artifact does not have its artifact_sha256")
	}
	artifact, err := r.readArtifact(s)
	if err != nil {
		return nil, err
	}
	evidence, err := ParseEvidence(s.Evidence)
	if err != nil {
		return nil, err
	}
	h := artifact.Header
	id := s.identity()
	switch {
	case h.ID == "" || id != Identity{h.ID, h.Version}:
		return nil, refuse("it proposes %v, but its artifact is %s@%s", id, h.ID, h.Version)
	case evidence.Hash != s.EvidenceHash || evidence.Artifact != s.ArtifactHash || evidence.Rule != id:
		return nil, refuse("the evidence is not that of this artifact")
	case !evidence.Passed():
		return nil, refuse("a proposal needs passing evidence, but %d of %d cases failed", evidence.Totals.Failed,
			evidence.Totals.Total)
	}
	return &Version{
		Identity:      s.identity(),
		From:          h.From,
		Until:         h.Until,
		DeclaredUntil: h.Until,
		Author:        s.By,
		Artifact:      s.ArtifactHash,
		Evidence:      evidence,
		artifact:      artifact,
	}, nil
}

// advance checks and applies any step but a proposal. The caller changes v's status.
func (r *Registry) advance(v *Version, s *step, e Event) error {
	if s.ArtifactHash != v.Artifact || s.EvidenceHash != v.Evidence.Hash {
		return refuse("it names another artifact or other evidence than the proposal of %v", v.Identity)
	}
	switch s.action() {
	case Approve:
		return v.approve(s.By)
	case Publish:
		return r.publish(v, s, e)
	case Retire:
		return r.retire(v, s, e)
	}
	return fmt.Errorf("its action %.40q was %w", s.Action, ledger.ErrNewerFormat)
}

func (v *Version) approve(approver string) error {
	name := foldName(approver)
	switch {
	case v.Status != Proposed:
		return refuse("%v is already %s; %s approved it", v.Identity, v.Status, v.Approver)
	case CheckName(approver) != nil:
		return CheckName(approver)
	case name == foldName(v.Author):
		return refuse("%s is the author of %v and cannot approve it; somebody else has to", v.Author, v.Identity)
	case name == foldName(v.artifact.Header.Author):
		return refuse("the header of %v names %s as its author, who cannot approve it; somebody else has to",
			v.Identity, approver)
	}
	v.Approver = approver
	return nil
}

// CheckName returns an error unless name is acceptable as a person's name.
func CheckName(name string) error {
	const longest = 200
	switch {
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || len(name) > longest:
		return fmt.Errorf("a name is one line of UTF-8 text, of at most %d bytes", longest)
	case foldName(name) == "":
		return errors.New("a name cannot be blank")
	}
	return nil
}

// foldName returns a form in which names are equal if they differ only in case, spacing or invisible characters.
func foldName(name string) string {
	dropInvisible := func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Variation_Selector,
			unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return r
	}
	folded := cases.Fold().String(norm.NFKD.String(name))
	return norm.NFKC.String(strings.Map(dropInvisible, folded))
}
