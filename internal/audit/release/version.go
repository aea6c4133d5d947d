package release

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

// Status is a version's stage in the release process.
type Status string

// The statuses, in order. A retired version can be published again.
const (
	Proposed  Status = "proposed"
	Approved  Status = "approved"
	Published Status = "published"
	Retired   Status = "retired"
)

// Action is what a record of a registry does to a version.
type Action string

// The actions.
const (
	Propose Action = "propose"
	Approve Action = "approve"
	Publish Action = "publish"
	Retire  Action = "retire"
)

// Version is a version of a rule, as a registry has it.
type Version struct {
	Identity
	Status Status `json:"status"`
	// From and Until are YYYY-MM-DD and inclusive, or empty for an open end. Until is DeclaredUntil,
	// which is the header's, unless a version that starts later has ended this one early.
	From          string      `json:"effective_from,omitzero"`
	Until         string      `json:"effective_until,omitzero"`
	DeclaredUntil string      `json:"declared_until,omitzero"`
	EndChanges    []EndChange `json:"end_changes,omitempty"`

	Author   string `json:"author"`
	Approver string `json:"approver,omitzero"`

	Artifact ledger.Digest `json:"artifact_sha256"`
	Evidence *Evidence     `json:"evidence"`
	History  []Event       `json:"history"` // the proposal, the approval, then publications and retirements

	// Untrusted says which trusted signatures the version lacks, worded to follow its name in a message.
	// It is empty if it has them, or if the registry was read with no keys.
	Untrusted string `json:"untrusted,omitzero"`

	artifact *proposedArtifact
}

// Event is one step in a version's history.
type Event struct {
	Action Action        `json:"action"`
	Line   int64         `json:"line"`
	Hash   ledger.Digest `json:"sha256"`
	Time   time.Time     `json:"time"`
	By     string        `json:"by,omitzero"` // a label, which anyone can type

	Rollback   bool   `json:"rollback,omitzero"`    // it publishes a retired version
	ReplacedBy string `json:"replaced_by,omitzero"` // the version whose publication retired this one

	Signed bool   `json:"signed,omitzero"` // it has a signature, which may not be valid
	Signer string `json:"signer,omitzero"` // the ID of the trusted key that made it

	mustSign  bool   // it is a publication, and it or an earlier one of its rule is signed
	statement []byte // what a signature covers
	signature string
	key       seal.PublicKey
}

// EndChange is a change of a version's last day.
type EndChange struct {
	Line  int64     `json:"line"`
	Time  time.Time `json:"time"`
	Until string    `json:"effective_until,omitzero"` // from then on
	// Action and Version are the step that moved it: the publication or the retirement of a version of the same rule.
	Action  Action `json:"action"`
	Version string `json:"version"`

	// signatureFault is set if the step extended the version without the trusted signature that a publication
	// would need.
	signatureFault string
}

// Dates returns the days on which the version is in force while it is published.
func (v *Version) Dates() effective.Dates { return effective.Dates{From: v.From, Until: v.Until} }

// DeclaredDates returns the effective dates in the version's header.
func (v *Version) DeclaredDates() effective.Dates {
	return effective.Dates{From: v.From, Until: v.DeclaredUntil}
}

// DatesAt returns the dates that the version had when its registry ended at a line.
func (v *Version) DatesAt(line int64) effective.Dates {
	dates := v.DeclaredDates()
	for i := range v.EndChanges {
		if change := &v.EndChanges[i]; change.Line <= line {
			dates.Until = change.Until
		}
	}
	return dates
}

// StatusAt returns the status that the version had when its registry ended at a line, or "" if it was not there yet.
func (v *Version) StatusAt(line int64) Status {
	if n := v.eventsUpTo(line); n > 0 {
		return v.History[n-1].Action.status()
	}
	return ""
}

// eventsUpTo counts the events up to a line.
func (v *Version) eventsUpTo(line int64) int {
	return sort.Search(len(v.History), func(i int) bool { return v.History[i].Line > line })
}

// status returns the status that a version has after the action.
func (a Action) status() Status {
	switch a {
	case Propose:
		return Proposed
	case Approve:
		return Approved
	case Publish:
		return Published
	}
	return Retired
}

// Runnable returns a [*RefusalError] unless the version is published and, if there are trusted keys, has their
// signatures.
func (v *Version) Runnable() error {
	if v.Status != Published {
		return refuse("%v is %s, not published", v.Identity, v.Status)
	}
	return v.trusted()
}

func (v *Version) trusted() error {
	if v.Untrusted != "" {
		return refuse("%v %s", v.Identity, v.Untrusted)
	}
	return nil
}

// untrustedAt returns the value that Untrusted had when the registry ended at a line. It assumes trusted keys.
func (v *Version) untrustedAt(line int64) string {
	n := v.eventsUpTo(line)
	const notByTwo = "is not signed by two different trusted keys: "
	for i, name := range []string{"proposal", "approval"}[:min(n, 2)] {
		if fault := v.History[i].signatureFault(name); fault != "" {
			return notByTwo + fault
		}
	}
	if n < 2 {
		return notByTwo + "it has no approval yet"
	} else if v.History[0].key.Same(v.History[1].key) {
		return notByTwo + "one key signed both its proposal and its approval"
	}
	for _, e := range slices.Backward(v.History[:n]) {
		if e.Action != Publish {
			continue
		}
		if fault := e.signatureFault("publication"); e.mustSign && fault != "" {
			return "was not published by a trusted key, " +
				"as this rule's versions must be once one publication is signed: " + fault
		}
		for _, change := range v.EndChanges {
			if e.Line < change.Line && change.Line <= line && change.signatureFault != "" {
				return fmt.Sprintf("had its dates extended at line %d without a trusted key: %s", change.Line,
					change.signatureFault)
			}
		}
		break
	}
	return ""
}

func (e *Event) signatureFault(name string) string {
	switch {
	case !e.Signed:
		return fmt.Sprintf("its %s is not signed", name)
	case e.Signer == "":
		return fmt.Sprintf("the signature on its %s is not a trusted key's, or is for something else", name)
	}
	return ""
}

// ParseIdentity reads ID@VERSION.
func ParseIdentity(s string) (Identity, error) {
	id, version, _ := strings.Cut(strings.TrimSpace(s), "@")
	if id == "" || version == "" {
		return Identity{}, errors.New("a version is named ID@VERSION, such as shop.pricing@1.0.0; " +
			"\"reprise release list\" shows them")
	}
	return Identity{id, version}, nil
}

// compareIdentities orders by id and then by version, number by number.
func compareIdentities(a, b Identity) int {
	byNumber := func(x, y string) int { return cmp.Or(len(x)-len(y), strings.Compare(x, y)) }
	byVersion := slices.CompareFunc(strings.Split(a.Version, "."), strings.Split(b.Version, "."), byNumber)
	return cmp.Or(strings.Compare(a.ID, b.ID), byVersion)
}
