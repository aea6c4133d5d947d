package logcopy

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/ledger"
)

// filter is a Bloom filter of hashes. In fixed memory it rules out most of what
// a store lacks, which is slow to learn by asking. With 10 million hashes about
// one in 600 others gets through.
type filter []uint64

const filterBits = 1 << 27

func (f *filter) add(hash ledger.Digest) {
	if *f == nil {
		*f = make(filter, filterBits/64)
	}
	for part := range slices.Chunk(hash[:], 4) {
		bit := binary.LittleEndian.Uint32(part) % filterBits
		(*f)[bit/64] |= 1 << (bit % 64)
	}
}

func (f filter) mayHave(hash ledger.Digest) bool {
	for part := range slices.Chunk(hash[:], 4) {
		if bit := binary.LittleEndian.Uint32(part) % filterBits; f == nil || f[bit/64]>>(bit%64)&1 == 0 {
			return false
		}
	}
	return true
}

// reusable returns what need not be copied. During an erasure there that is nothing, since any of it may yet go.
func (c *copier) reusable(ctx context.Context, w ledger.Writer) (present filter, err error) {
	if w.DuringRemoval() {
		return nil, nil
	}
	err = c.to.Store.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		if data != nil {
			present.add(hash)
		}
		return nil
	})
	return present, err
}

// copyAttachments keeps the source's order, in which they are then quickest to read.
func (c *copier) copyAttachments(ctx context.Context, w ledger.Writer) error {
	present, err := c.reusable(ctx, w)
	if err != nil {
		return writing(err)
	}
	var batch ledger.Batch
	flush := func() error {
		if err := w.PutBatch(ctx, &batch); err != nil {
			return writing(err)
		}
		c.report.Attachments += int64(batch.Len())
		batch.Reset()
		return nil
	}
	add := func(data []byte) error {
		batch.Add(data)
		if batch.Size() < flushAt {
			return nil
		}
		return flush()
	}
	destination := c.to.Store.NewReader()
	var parts []ledger.Digest // that are no journals, and so wait until it is known whose they are
	err = c.from.Store.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		c.progress(1)
		if data == nil {
			// This copy is damaged. If another is sound, the walk comes to that too.
			_, err := c.from.Store.Get(ctx, hash)
			return err
		}
		isJournal, own := c.sorter.noteJournal(hash, data)
		if isJournal && !own {
			return nil
		}
		if present.mayHave(hash) {
			if _, err := destination.Get(ctx, hash); !errors.Is(err, ledger.ErrMissing) && !errors.Is(err, ledger.ErrDamaged) {
				return writing(err)
			}
		}
		if !isJournal {
			parts = append(parts, hash)
			return nil
		}
		return add(data)
	})
	if err == nil {
		err = c.readParts(ctx, parts, add)
	}
	if err != nil {
		return fmt.Errorf("copying the attachments of %s: %w", c.from.Store, err)
	}
	return flush()
}

func (c *copier) readParts(ctx context.Context, parts []ledger.Digest, add func([]byte) error) error {
	source := c.from.Store.NewReader()
	for _, hash := range parts {
		if !c.sorter.wants(hash) {
			continue
		}
		data, err := source.Get(ctx, hash)
		if errors.Is(err, ledger.ErrMissing) {
			return ErrErasedMeanwhile
		} else if err != nil {
			return err
		}
		if err := add(data); err != nil {
			return err
		}
	}
	return nil
}
