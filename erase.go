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

	"github.com/reprise/reprise/internal/audit/compact"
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

	// OtherLogs are all the other logs that use the store. What they name is kept. NoOtherLogs says that there
	// are none. One of the two is needed only where Erase otherwise gives [ErrSharedStore].
	OtherLogs   []*ledger.Log
	NoOtherLogs bool

	// Execute makes the changes. Without it Erase only says what would go.
	Execute bool
	// DespiteDamage goes on when attachments are missing or damaged. A run among
	// them that is erased still fails verification and replay afterwards.
	DespiteDamage bool
	// Progress is called while the store is held, so it must not block.
	Progress func(done, total int64)
	// Report and ReportHolder, if set, are given the Runs and then the Holders, which the result
	// then lacks, so that millions take no memory. They are called once the store has been let go.
	Report       func(ErasedRun) error
	ReportHolder func(Holder) error

	onRecord bool // the log has the erasure's record, and must get no other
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
	case o.NoOtherLogs && len(o.OtherLogs) > 0:
		return errors.New("either there are other logs or there are none, not both")
	case len(o.OtherLogs) >= maxLogs:
		return fmt.Errorf("a store can be shared by at most %d logs", maxLogs)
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

	// Holders are other runs that have the values of the Where.
	Holders []Holder `json:"holders"`
	// Later are runs that would have gone, had they not been recorded after the erasure began.
	Later []int64 `json:"later"`
	// Kept are picked runs whose journals stay, because a later run or another log has the very same.
	Kept []int64 `json:"kept"`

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
	Log  string        `json:"log,omitzero"` // if it is one of the OtherLogs
}

// Erase removes the journals of runs from the store, so that their bytes are in none
// of its files. The chain, its seals and all other runs still verify, and [Replay]
// skips the erased ones. To execute, log and journal must be open for writing.
//
// With a run go all that hold its input: the runs that share its journal, those that it
// resumes or that resume it, and the journals and markers of runs with that input that
// never got a record. A large body goes unless another run has it. Artifacts stay.
//
// Writers never wait for Erase. It waits for those that are open, appends a record that lists the
// lines, and only then removes anything. If it is interrupted, call it again with the same options.
// A run that is recorded after Erase was called is not erased.
//
// It refuses, as [Bind] does, a log that has lost records or is not the store's, and gives
// [ErrSharedStore] if it could take what another log needs.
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
	if err := checkBinding(ctx, log, journal); err != nil {
		// A log that was edited does not fit its store either, and the break in its chain says more.
		if _, broken := log.Scan(ctx, ledger.ScanOptions{}, nil); broken != nil {
			return Erasure{}, broken
		}
		return Erasure{}, err
	}
	unvouched, err := checkOtherLogs(ctx, log, journal, &opts)
	if err != nil {
		return Erasure{}, err
	}
	// The head is read before the snapshot is taken, so that has the attachments of all runs up to it.
	head, err := log.Head(ctx)
	if err != nil {
		return Erasure{}, err
	}
	if len(opts.Lines) > 0 && slices.Max(opts.Lines) > head.Line {
		return Erasure{}, fmt.Errorf("%w: line %d is past the end of %s, which is line %d",
			ledger.ErrNoRecord, slices.Max(opts.Lines), log, head.Line)
	}
	p := &erasurePlan{survey: newSurvey(log, journal, head.Line, &opts), unvouched: unvouched}
	if opts.Execute {
		err = p.execute(ctx)
	} else {
		err = p.preview(ctx)
	}
	if err == nil {
		err = p.report(ctx)
	}
	return p.result, err
}

// FinishErasures removes from a store what its log's erasure records list and it still has, as a copy
// that was made before them does. Journals that no record names go with them. It adds
// nothing to the log, and returns the lines of those runs.
func FinishErasures(ctx context.Context, log *ledger.Log, journal ledger.Store) ([]int64, error) {
	lines, err := newErasures(log).unfinished(ctx, journal)
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	_, err = Erase(ctx, log, journal, EraseOptions{Lines: lines, AllOrphans: true, Execute: true, Reason: "it is on record", onRecord: true})
	return lines, err
}

// removalChecker is a store that may be unable to remove for good, and can tell beforehand.
type removalChecker interface {
	CheckRemoval(ctx context.Context) error
}

// preview decides from the store as it is.
func (p *erasurePlan) preview(ctx context.Context) error {
	if err := p.decide(ctx, p.store); err != nil {
		return err
	}
	return p.listClaims(ctx)
}

// execute decides, records and removes, all within one removal.
func (p *erasurePlan) execute(ctx context.Context) (err error) {
	removal, err := p.store.BeginRemoval(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removal.Close()) }()
	if err := p.decide(ctx, removal); err != nil {
		return err
	}
	// Only now, so that a refusal does not leave an earlier release's store bound to the wrong log.
	if err := Bind(ctx, p.own().Log, p.store); err != nil {
		return err
	}
	if err := p.rememberLogs(ctx); err != nil {
		return err
	}
	if err := p.appendRecords(ctx); err != nil {
		return err
	}
	// A resume takes its claim and then looks for an erasure, so either it sees the record or this sees the claim.
	if err := p.listClaims(ctx); err != nil {
		return err
	}
	if err := p.removeMarkers(ctx); err != nil {
		return err
	}
	// The journals show what else must go, so they go last: whenever this is interrupted, the next try finds the rest.
	if p.bodies.Len()+p.orphanJournals.Len()+p.strays.Len() > 0 {
		err := removal.Remove(ctx, func(hash ledger.Digest) bool {
			key := compact.KeyOf(hash)
			return p.bodies.Has(key) || p.orphanJournals.Has(key) || p.strays.Has(key)
		})
		if err != nil || p.journals.Len() == 0 {
			return err
		}
	}
	return removal.Remove(ctx, func(hash ledger.Digest) bool { return p.journals.Has(compact.KeyOf(hash)) })
}

// erasureMembers has its members in canonical order.
type erasureMembers struct {
	Damaged []int64 `json:"damaged,omitempty"`
	Kept    []int64 `json:"kept,omitempty"`
	Lines   []int64 `json:"lines"`
	Markers int     `json:"markers,omitzero"`
	Nonce   string  `json:"nonce"`
	Orphans int     `json:"orphans,omitzero"`
	Reason  string  `json:"reason"`
}

// appendRecords makes the erasure's records durable. They go one at a time, so that other appends get in between.
func (p *erasurePlan) appendRecords(ctx context.Context) error {
	const linesInRecord = 100_000
	if p.onRecord {
		for line := range p.runs.All() {
			return fmt.Errorf("line %d would go too, and no erasure record lists it yet", line)
		}
		return nil
	}
	members := erasureMembers{Markers: len(p.result.Markers), Orphans: p.result.Orphans}
	for line := range p.runs.All() {
		members.Lines = append(members.Lines, line)
		if p.damaged.Has(line) {
			members.Damaged = append(members.Damaged, line)
		}
		if p.kept.Has(line) {
			members.Kept = append(members.Kept, line)
		}
		if len(members.Lines) == linesInRecord {
			if err := p.appendRecord(ctx, members); err != nil {
				return err
			}
			members = erasureMembers{}
		}
	}
	// A trace of a run that has no record never goes without a word in the log.
	if len(members.Lines)+members.Markers+members.Orphans > 0 {
		return p.appendRecord(ctx, members)
	}
	_, err := p.own().Head(ctx) // an earlier try may have died between writing its record and syncing it
	return err
}

func (p *erasurePlan) appendRecord(ctx context.Context, members erasureMembers) error {
	random := new(nonces).next()
	members.Nonce, members.Reason = hex.EncodeToString(random[:]), p.Reason
	text, err := json.Marshal(members)
	if err != nil {
		return err
	}
	at, err := p.own().Append(ctx, ledger.Draft{Kind: KindErasure, Members: text})
	p.result.Records = append(p.result.Records, at...)
	return err
}
