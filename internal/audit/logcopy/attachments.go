package logcopy

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/ledger"
)

// bloomFilter is a set of hashes in fixed memory. It rules out most of what a store lacks, which is
// slow to find out by reading. With 10 million hashes, about one lookup in 600 is a false positive.
type bloomFilter []uint64

const filterBits = 1 << 27

func (f *bloomFilter) add(hash ledger.Digest) {
	if *f == nil {
		*f = make(bloomFilter, filterBits/64)
	}
	for part := range slices.Chunk(hash[:], 4) {
		bit := binary.LittleEndian.Uint32(part) % filterBits
		(*f)[bit/64] |= 1 << (bit % 64)
	}
}

func (f bloomFilter) mayHave(hash ledger.Digest) bool {
	for part := range slices.Chunk(hash[:], 4) {
		if bit := binary.LittleEndian.Uint32(part) % filterBits; f == nil || f[bit/64]>>(bit%64)&1 == 0 {
			return false
		}
	}
	return true
}

// listPresent returns the attachments that the destination already has. During an
// erasure there it returns none, since any of them may be about to be removed.
func (c *copier) listPresent(ctx context.Context, w ledger.Writer) (present bloomFilter, err error) {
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

// copyAttachments copies the journals in the source's order, in which they are quickest to read,
// and then the artifacts and bodies.
func (c *copier) copyAttachments(ctx context.Context, w ledger.Writer) error {
	present, err := c.listPresent(ctx, w)
	if err != nil {
		return atDestination(err)
	}
	var batch ledger.Batch
	flush := func() error {
		if err := w.PutBatch(ctx, &batch); err != nil {
			return atDestination(err)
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
	var parts []ledger.Digest // the other attachments, which must wait until all journals have been seen
	err = c.from.Store.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		c.progress(1)
		if data == nil {
			// These bytes are damaged. If the store also has them intact, the walk will visit those too.
			_, err := c.from.Store.Get(ctx, hash)
			return err
		}
		isJournal, own := c.ownership.noteAttachment(hash, data)
		if isJournal && !own {
			return nil
		}
		if present.mayHave(hash) {
			_, err := destination.Get(ctx, hash)
			if !errors.Is(err, ledger.ErrMissing) && !errors.Is(err, ledger.ErrDamaged) {
				return atDestination(err)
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
		if !c.ownership.shouldCopy(hash) {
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
