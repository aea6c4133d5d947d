package reprise

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/ledger"
)

// EraseOptions says which runs [Erase] is to erase, and why.
type EraseOptions struct {
	// Lines or Where, and not both, pick the runs. A run must meet every Where.
	Lines []int64
	Where []Where
	// AllOrphans removes every journal that no record names, and not only those that go with the runs.
	AllOrphans bool
	// Reason goes in the log for good, so it must not repeat the value of a Where.
	Reason string

	// Execute makes the changes. Without it Erase only says what would go.
	Execute bool
	// DespiteDamage goes on when attachments are missing or damaged. A run among
	// them that is erased still fails verification and replay afterwards.
	DespiteDamage bool
	Progress      func(done, total int64)
}

// Check reports what is wrong with the options themselves.
func (o *EraseOptions) Check() error {
	const longestReason = 4096
	switch {
	case len(o.Lines) > 0 && len(o.Where) > 0:
		return errors.New("runs are picked by their lines or by conditions, not both")
	case len(o.Lines)+len(o.Where) == 0 && !o.AllOrphans:
		return errors.New("nothing is picked to be erased")
	case slices.ContainsFunc(o.Lines, func(line int64) bool { return line < 1 }):
		return errors.New("lines count from 1")
	case o.Execute && strings.TrimSpace(o.Reason) == "":
		return errors.New("an erasure needs a reason")
	case len(o.Reason) > longestReason || !utf8.ValidString(o.Reason):
		return fmt.Errorf("a reason is at most %d bytes of UTF-8", longestReason)
	case slices.ContainsFunc(o.Where, func(w Where) bool { return w.isRepeatedIn(o.Reason) }):
		return errors.New("the reason repeats the value to be erased, and would keep it in the log for good; give a case number instead")
	}
	return nil
}

// Erasure is what [Erase] removed, or would remove.
type Erasure struct {
	// Records are the erasure records that were appended. Runs that one lists already get no other.
	Records []ledger.Position `json:"-"`
	// Runs are the runs that go, in order, without those that an earlier record lists.
	Runs []ErasedRun `json:"runs"`
	// Earlier are the picked runs that an earlier record lists.
	Earlier []int64 `json:"erased_earlier"`

	Journals int `json:"journals"` // of those runs, and those that an interrupted erasure left
	Bodies   int `json:"bodies"`
	Orphans  int `json:"orphans"` // journals of runs that never got a record
	Strays   int `json:"strays"`  // other attachments that nothing names
	// Markers are those of runs with the same input that have no record. Such a run may still be going.
	Markers []Unrecorded `json:"markers"`

	// The rest is what stays, or could not be looked at.

	Shared       []SharedAttachment `json:"shared"`
	OtherOrphans int                `json:"other_orphans"`
	// Claims are of resumes of these runs that have no record. One that is still going will store the input again.
	Claims      []Unrecorded `json:"claims"`
	Damaged     []int64      `json:"damaged"`      // other runs, whose journals could not be read
	Unjournaled int64        `json:"unjournaled"`  // runs that a Where could not be held against
	UnseenPaths []string     `json:"unseen_paths"` // of a Where, at which none of the journals has a value
}

// ErasedRun is one run of an [Erasure].
type ErasedRun struct {
	Line        int64  `json:"line"`
	RuleID      string `json:"rule_id"`
	RuleVersion string `json:"rule_version"`

	// A run that was not picked has the journal of the run at line SharesWith, or
	// is the same decision as the run at line ResumedWith, before or after a pause.
	SharesWith  int64 `json:"shares_journal_with,omitzero"`
	ResumedWith int64 `json:"resumed_with,omitzero"`

	// Its record stays, with these labels, and with hashes that confirm a guess unless it is salted.
	Labels  map[string]string `json:"labels,omitempty"`
	Salted  bool              `json:"salted"`
	Damaged bool              `json:"damaged,omitzero"`
}

// SharedAttachment is a part of an erased run that stays, because the run at Line has it too.
type SharedAttachment struct {
	Hash ledger.Digest `json:"sha256"`
	Line int64         `json:"line"`
}

// Erase removes the journals of runs from the store, so that their bytes are in none
// of its files. The chain, its seals and all other runs still verify, and [Replay]
// skips the erased ones. To execute, log and journal must be open for writing.
//
// With a run go all that hold its input: the runs that share its journal, those that it
// resumes or that resume it, and the journals and markers of runs with that input that
// never got a record. A large body goes unless another run has it. Artifacts stay.
//
// Erase shuts writers out, appends a record that lists the lines, and only then removes
// anything. If it is interrupted, call it again with the same options. A run that is
// still going when Erase looks is not erased.
//
// Unless opts.DespiteDamage is set, a missing or damaged attachment gives a
// [*VerifyError] and nothing is changed. With any error, the Records of the result
// tell whether the erasure was recorded.
func Erase(ctx context.Context, log *ledger.Log, journal ledger.Store, opts EraseOptions) (Erasure, error) {
	if err := opts.Check(); err != nil {
		return Erasure{}, err
	}
	if journal == nil {
		return Erasure{}, errors.New("erasing needs the journal")
	}
	if store, ok := journal.(removalChecker); ok {
		if err := store.CheckRemoval(ctx); err != nil {
			return Erasure{}, err
		}
	}
	if !opts.Execute {
		plan, err := planErasure(ctx, log, journal, &opts)
		return plan.Erasure, err
	}
	// The journals show what else must go, so they go last: whenever this is
	// interrupted, the next try still finds the rest. That can take two rounds.
	var result Erasure
	for round, more := 1, true; more; round++ {
		err := journal.Remove(ctx, func() ([]ledger.Digest, error) {
			plan, err := planErasure(ctx, log, journal, &opts)
			if err != nil {
				return nil, err
			}
			err = plan.begin(ctx, log, journal, opts.Reason)
			if round == 1 {
				result = plan.Erasure
			} else { // writers had their turn in between
				result.Runs, result.Records = append(result.Runs, plan.Runs...), append(result.Records, plan.Records...)
				result.Journals = plan.Journals
			}
			if more = round == 1 && len(plan.dependents) > 0 && len(plan.journals) > 0; more {
				return plan.dependents, err
			}
			return append(plan.dependents, plan.journals...), err
		})
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

// removalChecker is a store that may be unable to remove for good, and can tell beforehand.
type removalChecker interface {
	CheckRemoval(ctx context.Context) error
}

// erasureMembers has its members in canonical order.
type erasureMembers struct {
	Damaged []int64 `json:"damaged,omitempty"`
	Lines   []int64 `json:"lines"`
	Markers int     `json:"markers,omitzero"`
	Nonce   string  `json:"nonce"`
	Orphans int     `json:"orphans,omitzero"`
	Reason  string  `json:"reason"`
}

// begin makes the erasure's record durable, and then removes the markers.
func (p *erasurePlan) begin(ctx context.Context, log *ledger.Log, store ledger.Store, reason string) (err error) {
	drafts, err := p.drafts(reason)
	if err != nil {
		return err
	}
	if drafts != nil {
		p.Records, err = log.Append(ctx, drafts...)
	} else {
		_, err = log.Head(ctx) // an earlier try may have died between writing its record and syncing it
	}
	if err != nil {
		return err
	}
	for _, name := range p.marks {
		if err := store.Unmark(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (p *erasurePlan) drafts(reason string) (drafts []ledger.Draft, err error) {
	const linesInRecord = 100_000
	groups := slices.Collect(slices.Chunk(p.Runs, linesInRecord))
	// A trace of a run that has no record never goes without a word in the log.
	if groups == nil && p.Orphans+len(p.Markers) > 0 {
		groups = append(groups, nil)
	}
	for i, runs := range groups {
		random := new(nonces).next()
		members := erasureMembers{Nonce: hex.EncodeToString(random[:]), Reason: reason}
		if i == 0 {
			members.Markers, members.Orphans = len(p.Markers), p.Orphans
		}
		for _, run := range runs {
			if members.Lines = append(members.Lines, run.Line); run.Damaged {
				members.Damaged = append(members.Damaged, run.Line)
			}
		}
		text, err := json.Marshal(members)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, ledger.Draft{Kind: KindErasure, Members: text})
	}
	return drafts, nil
}
