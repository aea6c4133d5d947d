package release

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Writer changes a registry. Each method adds one record, and returns the version once
// that would survive a power cut. Any number of processes may write at once: a step is
// checked against the same head that it is appended to.
//
// A step that is not allowed gives a [*RefusalError], and changes nothing. A failure to
// write is a [*WriteError]. Other errors are those of [Read].
type Writer struct {
	Path string
	// Key, if set, signs the step. Once one publication of a rule is signed, each later one must be.
	Key *seal.Key
	// Trusted, if set, are the keys that must sign: a version needs two of them to be approved and published.
	Trusted []seal.PublicKey
	// OnTorn is called when a torn last line has been moved to the file at path.
	OnTorn func(path string)
	// Now dates each step. The default is [time.Now].
	Now func() time.Time
}

// WriteError is a registry that could not be written.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return "the registry could not be written: " + e.Err.Error() }
func (e *WriteError) Unwrap() error { return e.Err }

// Propose adds a new version with its evidence, which must pass. Only Propose creates a registry.
func (w Writer) Propose(
	ctx context.Context,
	program *rule.Program,
	evidence *Evidence,
	author string,
) (*Version, error) {
	s := step{
		Action: Propose, RuleID: evidence.Rule.ID, RuleVersion: evidence.Rule.Version, By: strings.TrimSpace(author),
		ArtifactHash: program.Hash(), Artifact: compiled.Of(program).Encoded,
		EvidenceHash: evidence.Hash, Evidence: value.AppendJSON(nil, evidence.value()),
	}
	if err := checkSize(len(s.Artifact), len(s.Evidence)); err != nil {
		return nil, err
	}
	if _, err := os.Stat(w.Path); errors.Is(err, fs.ErrNotExist) {
		// A proposal that is refused leaves no file behind.
		unsaved := s
		empty := &Registry{keys: w.Trusted, rules: map[string][]*Version{}}
		if _, err := w.signAndApply(empty, &unsaved, w.now()); err != nil {
			return nil, err
		}
		log, err := ledger.OpenFile(ctx, w.Path, ledger.Options{Write: true})
		if err == nil {
			err = log.Close()
		}
		if err != nil {
			return nil, &WriteError{err}
		}
	}
	return w.writeStep(ctx, func(*Registry, string) (step, error) { return s, nil })
}

// CheckSize returns a [*RefusalError] if a program is too large to propose, whatever its evidence.
func CheckSize(program *rule.Program) error { return checkSize(len(compiled.Of(program).Encoded), 0) }

// checkSize refuses an artifact and evidence that would not fit in one record.
func checkSize(artifact, evidence int) error {
	const most = ledger.MaxRecordSize - 64<<10 // the rest is for the record's other members
	if artifact+evidence <= most {
		return nil
	}
	return refuse("the artifact is %.1f MiB, and a registry takes less than %d MiB for a version with its evidence\n"+
		"hint: split the rule, or drop the columns of its tables and files that it does not use",
		float64(artifact)/(1<<20), ledger.MaxRecordSize>>20)
}

// Approve approves a proposed version. The approver must not be its author, nor sign with the author's key,
// and the artifact must be what this compiler makes of the source inside it.
func (w Writer) Approve(ctx context.Context, id Identity, approver string) (*Version, error) {
	return w.writeStepOn(ctx, id, Approve, approver, func(_ *Registry, v *Version, _ *step, _ string) error {
		if w.Key != nil && v.Status == Proposed && signedBy(w.Key, v.History[0]) {
			return refuse("this key signed the proposal of %v, and so cannot approve it; "+
				"the approver needs a key of their own", id)
		}
		if v.Status == Proposed {
			return checkIsCompiledFromItsSource(v)
		}
		return nil
	})
}

// Publish publishes an approved version, or one that was retired or has been ended early, which is a rollback.
// A published version that starts earlier ends the day before it. With replace, the same record retires the other
// published versions whose dates overlap, so there is no moment with neither; those are returned. by may be empty.
func (w Writer) Publish(ctx context.Context, id Identity, by string, replace bool) (*Version, []string, error) {
	var replaced []string
	v, err := w.writeStepOn(ctx, id, Publish, by, func(r *Registry, v *Version, s *step, today string) error {
		s.Replaces, s.Ends = r.planPublication(v, replace, today)
		if len(s.Ends) > 0 {
			s.Action = supersede
		}
		replaced = s.Replaces
		return nil
	})
	return v, replaced, err
}

// Retire stops a published version from running. If it has not started yet, the version that it
// would have ended gets those days back. by may be empty.
func (w Writer) Retire(ctx context.Context, id Identity, by string) (*Version, error) {
	return w.writeStepOn(ctx, id, Retire, by, func(r *Registry, v *Version, s *step, today string) error {
		s.Ends = r.planRetirement(v, today)
		if len(s.Ends) > 0 && w.Key == nil && r.signsPublications(v.ID) {
			return refuse("retiring %v keeps the version before it in force for longer, "+
				"and a publication of %s is signed, so this must be\nhint: add --key", id, v.ID)
		}
		return nil
	})
}

// writeStepOn writes a step on a version that is in the registry. finish may add to the step, or refuse it.
func (w Writer) writeStepOn(
	ctx context.Context,
	id Identity,
	action Action,
	by string,
	finish func(r *Registry, v *Version, s *step, today string) error,
) (*Version, error) {
	by = strings.TrimSpace(by)
	if err := CheckName(by); err != nil && by != "" {
		return nil, err
	}
	return w.writeStep(ctx, func(r *Registry, today string) (step, error) {
		v, err := r.Find(id)
		if err != nil {
			return step{}, err
		}
		if _, err := v.Program(); err != nil { // no step is taken on a malformed artifact
			return step{}, err
		}
		s := step{
			Action:       action,
			RuleID:       id.ID,
			RuleVersion:  id.Version,
			ArtifactHash: v.Artifact,
			EvidenceHash: v.Evidence.Hash,
			By:           by,
		}
		err = finish(r, v, &s, today)
		return s, err
	})
}

func (w Writer) now() time.Time {
	clock := w.Now
	if clock == nil {
		clock = time.Now
	}
	return clock().UTC().Truncate(time.Second)
}

// writeStep appends the step that plan makes, and plans it again if another writer appended first.
func (w Writer) writeStep(ctx context.Context, plan func(r *Registry, today string) (step, error)) (*Version, error) {
	for {
		r, err := Open(ctx, w.Path, w.Trusted)
		if err != nil {
			return nil, err
		}
		now := w.now()
		s, err := plan(r, effective.Day(now))
		if err != nil {
			return nil, err
		}
		v, err := w.signAndApply(r, &s, now)
		if err != nil {
			return nil, err
		}
		e := &v.History[len(v.History)-1]
		at, err := w.append(ctx, r.Head.Hash, &s, e.Time)
		if errors.Is(err, ledger.ErrHeadMoved) {
			continue
		} else if err != nil {
			return nil, &WriteError{err}
		}
		e.Hash = at.Hash
		return v, nil
	}
}

// signAndApply signs a step and applies it to r. The caller must then discard r, since the step is not stored yet.
func (w Writer) signAndApply(r *Registry, s *step, now time.Time) (v *Version, err error) {
	if w.Key != nil {
		if s.Signature, err = w.Key.Sign(s.purpose(), s.statement(r.Head.Hash, now)); err != nil {
			return nil, err
		}
	}
	if v, err = r.apply(s, Event{Line: r.Head.Line + 1, Time: now}); err != nil {
		return nil, err
	}
	for _, moved := range r.Versions(v.ID) {
		if n := len(moved.EndChanges); n > 0 && r.HasKeys() {
			if last := moved.EndChanges[n-1]; last.Line > r.Head.Line && last.signatureFault != "" {
				return nil, moved.trusted()
			}
		}
	}
	e := v.History[len(v.History)-1]
	switch {
	case e.mustSign && !e.Signed:
		return nil, refuse("an earlier publication of %s is signed, so this one must be\nhint: add --key", v.ID)
	case s.Action == Retire, s.Action == Propose && e.Signer != "": // stopping a version needs no key
		return v, nil
	}
	return v, v.trusted()
}

func (w Writer) append(ctx context.Context, head ledger.Digest, s *step, at time.Time) (ledger.Position, error) {
	members, err := json.Marshal(s)
	if err == nil {
		members, err = value.Canonical(members)
	}
	if err != nil {
		return ledger.Position{}, err
	}
	log, err := ledger.OpenFile(ctx, w.Path, ledger.Options{
		Write:     true,
		MustExist: true,
		OnTorn:    w.OnTorn,
		Now:       func() time.Time { return at },
	})
	if err != nil {
		return ledger.Position{}, err
	}
	defer log.Close()
	positions, err := log.AppendAfter(ctx, head, ledger.Draft{Kind: KindRelease, Members: members})
	if err != nil {
		return ledger.Position{}, err
	}
	return positions[0], nil
}

// signedBy reports whether key signed a proposal, under any name. It needs no public key:
// Ed25519 is deterministic, so signing the proposal again gives the same signature.
func signedBy(key *seal.Key, proposal Event) bool {
	rawSignature := func(signature string) []byte {
		_, encoded, _ := strings.Cut(signature, " ")
		raw, _ := base64.StdEncoding.DecodeString(encoded)
		return raw[max(0, len(raw)-ed25519.SignatureSize):]
	}
	again, err := key.Sign((&step{Action: Propose}).purpose(), proposal.statement)
	return err == nil && proposal.Signed && bytes.Equal(rawSignature(again), rawSignature(proposal.signature))
}
