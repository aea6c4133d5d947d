package engine

import (
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// CommitBytes is about how much one commit should carry. Buffers that grow far beyond it are not kept.
const CommitBytes = 4 << 20

// Pending holds finished runs that wait to be recorded together. The zero value is empty.
type Pending struct {
	attachments ledger.Batch
	members     []byte // the records' members, concatenated
	ends        []int  // where each record ends in members
	drafts      []ledger.Draft
	markers     []string      // the markers and key locks to remove once the records are durable
	key         ledger.Digest // the idempotency key's hash; a run with a key is committed alone
	journals    journal.Writer
	random      record.Random
}

// Size returns the bytes of the runs' attachments.
func (p *Pending) Size() int { return p.attachments.Size() }

// Wrote reports whether any of the runs has had a write effect.
func (p *Pending) Wrote() bool { return len(p.markers) > 0 }

// Reset empties the Pending, and keeps its buffers unless they are very large.
func (p *Pending) Reset() {
	if p.attachments.Size() > 2*CommitBytes {
		p.attachments = ledger.Batch{}
	}
	p.attachments.Reset()
	p.key = ledger.Digest{}
	p.members = p.members[:0]
	p.ends = p.ends[:0]
	p.markers = p.markers[:0]
}

func (p *Pending) records() []ledger.Draft {
	p.drafts = p.drafts[:0]
	start := 0
	for _, end := range p.ends {
		p.drafts = append(p.drafts, ledger.Draft{Kind: record.KindRun, Members: p.members[start:end], Key: p.key})
		start = end
	}
	return p.drafts
}

// A finishedRun is all that goes into a record and its journal.
type finishedRun struct {
	record.RunFields
	header        journal.Header
	input, output []byte
	entries       []tape.Entry
	lock          string // the lock on its idempotency key, if it wrote
}

func (c *Committer) add(p *Pending, template *record.Template, run *finishedRun) (err error) {
	run.InputHash = run.header.Hash(run.input)
	run.OutputHash = run.header.Hash(run.output)
	if c.Store != nil {
		run.JournalHash, err = p.journals.Add(&p.attachments, &run.header, run.input, run.entries, run.output)
		if err != nil {
			return &StorageError{err}
		}
	} else {
		run.Marker = run.header.Marker
	}
	if !template.Salted {
		run.Nonce = p.random.Nonce()
	}
	p.members = template.AppendMembers(p.members, &run.RunFields)
	p.ends = append(p.ends, len(p.members))
	if run.header.Marker != "" {
		p.markers = append(p.markers, run.header.Marker)
	}
	if run.lock != "" {
		p.markers = append(p.markers, run.lock)
	}
	return nil
}

// Reuse returns an empty buffer with the same memory, or nil if a large run has made it too large to keep.
func Reuse(buffer []byte) []byte {
	if cap(buffer) > 2*CommitBytes {
		return nil
	}
	return buffer[:0]
}
