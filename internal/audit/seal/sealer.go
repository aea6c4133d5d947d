package seal

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reprise/reprise/ledger"
)

// ErrEmpty means that a log has no record to seal.
var ErrEmpty = errors.New("the log has no records, so there is nothing to seal")

// Sealer seals one log repeatedly, reading only what is new each time. It
// never signs a log that does not extend the one it sealed before. It is not
// safe for concurrent use.
type Sealer struct {
	log    *ledger.Log
	key    Key
	origin string

	tree span
	head ledger.Position
}

// NewSealer returns a sealer. origin is the log's name in its seals, and defaults to the key's name.
func NewSealer(log *ledger.Log, key Key, origin string) (*Sealer, error) {
	origin = cmp.Or(origin, key.Name())
	if err := checkName("an origin", origin); err != nil {
		return nil, err
	}
	return &Sealer{log: log, key: key, origin: origin}, nil
}

// Seal verifies the chain and signs all of its records that are durable. progress may be nil.
func (s *Sealer) Seal(ctx context.Context, progress func(done, total int64)) (Claim, error) {
	head, err := s.log.Head(ctx)
	switch {
	case err != nil:
		return Claim{}, err
	case head.Line < s.head.Line || head.Line == s.head.Line && head != s.head:
		return Claim{}, s.rewritten()
	case head.Line == 0:
		return Claim{}, ErrEmpty
	case head.Line > s.head.Line:
		if err := s.advance(ctx, head, progress); err != nil {
			return Claim{}, err
		}
	}
	return sign(s.key, s.origin, s.head.Line, rootOf(s.tree.nodes))
}

func (s *Sealer) rewritten() error {
	return proofErrorf("the log no longer has the %d records that were sealed before: it was cut or rewritten",
		s.head.Line)
}

// advance adds the records after s.head, up to head, to the tree. It changes s only if they all verify.
func (s *Sealer) advance(ctx context.Context, head ledger.Position, progress func(done, total int64)) error {
	tree := span{s.tree.end, slices.Clone(s.tree.nodes)}
	opts := ledger.ScanOptions{From: s.head.Line + 1, To: head.Line, Progress: progress}
	summary, err := s.log.ScanParallel(ctx, opts, func() ledger.Worker {
		w := hashingWorker(nil, tree.extend)
		add := w.Visit
		w.Visit = func(records []ledger.Record) error {
			if records[0].Line == opts.From && records[0].Prev() != s.head.Hash {
				return s.rewritten()
			}
			return add(records)
		}
		return w
	})
	if err != nil {
		return err
	}
	if summary.Head != head {
		return proofErrorf("the log changed while it was being sealed: record %d is no longer %s", head.Line, head.Hash)
	}
	s.tree = tree
	s.head = head
	return nil
}
