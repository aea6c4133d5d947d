package erase

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// removalChecker is a store that may be unable to remove data permanently, and can check that beforehand.
type removalChecker interface {
	CheckRemoval(ctx context.Context) error
}

// preview makes the plan for a dry run, from the live store.
func (p *plan) preview(ctx context.Context) error {
	if err := p.decide(ctx, p.store); err != nil {
		return err
	}
	return p.listClaims(ctx)
}

// execute makes the plan, records it and carries it out, all within one [ledger.Removal].
func (p *plan) execute(ctx context.Context) (err error) {
	removal, err := p.store.BeginRemoval(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removal.Close()) }()
	if err := p.decide(ctx, removal); err != nil {
		return err
	}
	// Bind only now, so that a refused erasure does not leave a store from an earlier release bound to the wrong log.
	if err := marks.Bind(ctx, p.own().Log, p.store); err != nil {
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
	// The journals name everything else, so they are removed last: after an interruption the next try finds the rest.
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

// appendRecords makes the erasure's records durable. It appends them one at a time, so as not to block other writers.
func (p *plan) appendRecords(ctx context.Context) error {
	const maxLinesPerRecord = 100_000
	if p.alreadyRecorded {
		for line := range p.runs.All() {
			return fmt.Errorf("line %d would be erased too, and no erasure record lists it yet", line)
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
		if len(members.Lines) == maxLinesPerRecord {
			if err := p.appendRecord(ctx, members); err != nil {
				return err
			}
			members = erasureMembers{}
		}
	}
	// Removing a marker or an orphan is recorded too, even if no run is listed.
	if len(members.Lines)+members.Markers+members.Orphans > 0 {
		return p.appendRecord(ctx, members)
	}
	_, err := p.own().Head(ctx) // an earlier try may have died between writing its record and syncing it
	return err
}

func (p *plan) appendRecord(ctx context.Context, members erasureMembers) error {
	nonce := new(record.Random).Nonce()
	members.Nonce = hex.EncodeToString(nonce[:])
	members.Reason = p.Reason
	text, err := json.Marshal(members)
	if err != nil {
		return err
	}
	at, err := p.own().Append(ctx, ledger.Draft{Kind: record.KindErasure, Members: text})
	p.result.Records = append(p.result.Records, at...)
	return err
}
