// Package logindex keeps what is needed to search, count and page an audit log without reading it
// again: eight bytes for each record and eight for each label. Start with [New] and [Index.CatchUp].
//
// It also keeps the hash of every 128th record. As each record holds the hash of the one before,
// that is enough to tell whether records that are read later are the ones that were verified.
package logindex

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"sync"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// ErrChanged is matched by the error for a log that no longer has the records that were indexed.
var ErrChanged = errors.New("the log was changed after the viewer had verified it")

// Class is what many records have in common. Only a well-formed run has more than a Kind.
type Class struct {
	Kind, RuleID, RuleVersion string
	Ending                    reprise.Ending
}

// IsRun reports whether the class is of well-formed runs.
func (c Class) IsRun() bool { return c.Ending != "" }

// Index is safe for concurrent use.
type Index struct {
	log  *ledger.Log
	seed maphash.Seed

	mu      sync.RWMutex
	head    ledger.Position
	blocks  []*block
	classes []Class
	numbers map[Class]uint32 // where each is in classes
}

const blockSize = 128

type block struct {
	rows []row
	// labels has the hash of each label of each row, with the row's index in its lowest byte.
	labels   []uint64
	lastHash ledger.Digest // the hash of the last row's record
}

type row struct {
	time  uint32 // in Unix seconds, which lasts until 2106
	class uint32
}

// New returns an empty index of a log.
func New(log *ledger.Log) *Index {
	return &Index{log: log, seed: maphash.MakeSeed(), numbers: map[Class]uint32{}}
}

// CatchUp verifies and adds the records that are new. If the chain is broken it adds those before
// the break, and returns a [*ledger.BrokenError]. progress may be nil.
func (x *Index) CatchUp(ctx context.Context, progress func(done, total int64)) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	known := x.head
	joined := known.Line == 0
	_, err := x.log.ScanParallel(ctx, ledger.ScanOptions{From: known.Line, Progress: progress}, func() ledger.Worker {
		b := &batch{index: x}
		return ledger.Worker{Prepare: b.prepare, Visit: func(records []ledger.Record) error {
			joined = joined || records[0].Position == known
			if !joined {
				return ErrChanged
			}
			b.add(records)
			return nil
		}}
	})
	if !joined && showsChange(err) {
		return fmt.Errorf("%w: line %d, which had the hash %v, is now different or gone", ErrChanged, known.Line,
			known.Hash)
	}
	return err
}

// showsChange reports whether a scan that did not find an indexed record shows that the log has changed,
// as opposed to an I/O error.
func showsChange(err error) bool {
	_, broken := errors.AsType[*ledger.BrokenError](err)
	return err == nil || broken || errors.Is(err, ErrChanged) || errors.Is(err, ledger.ErrNewerFormat)
}

// Head returns the last record that is indexed.
func (x *Index) Head() ledger.Position {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.head
}

// Classes returns every class that a record has.
func (x *Index) Classes() []Class {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.classes[:len(x.classes):len(x.classes)]
}

// batch is one worker's part of a scan.
type batch struct {
	index   *Index
	run     reprise.Record
	classes []Class
	labels  []uint64
	ends    []int // of each record's labels
}

func (b *batch) prepare(records []ledger.Record) error {
	b.classes = b.classes[:0]
	b.labels = b.labels[:0]
	b.ends = b.ends[:0]
	for i := range records {
		if b.run.Read(&records[i]) != nil {
			b.classes = append(b.classes, Class{Kind: records[i].Kind()})
		} else {
			b.classes = append(b.classes, Class{
				Kind:        record.KindRun,
				RuleID:      b.run.RuleID,
				RuleVersion: b.run.RuleVersion,
				Ending:      b.run.Ending(),
			})
			for key, text := range b.run.Labels {
				b.labels = append(b.labels, b.index.hashLabel(key, text))
			}
		}
		b.ends = append(b.ends, len(b.labels))
	}
	return nil
}

const rowBits = 0xff

func (x *Index) hashLabel(key, text string) uint64 {
	return maphash.Comparable(x.seed, [2]string{key, text}) &^ rowBits
}

func (b *batch) add(records []ledger.Record) {
	x := b.index
	start := 0
	for i := range records {
		labels := b.labels[start:b.ends[i]]
		start = b.ends[i]
		if records[i].Line <= x.head.Line {
			continue
		}
		if x.head.Line%blockSize == 0 {
			x.blocks = append(x.blocks, &block{rows: make([]row, 0, blockSize)})
		}
		last := x.blocks[len(x.blocks)-1]
		for _, label := range labels {
			last.labels = append(last.labels, label|uint64(len(last.rows)))
		}
		seconds := min(max(records[i].Time().Unix(), 0), math.MaxUint32)
		last.rows = append(last.rows, row{time: uint32(seconds), class: x.number(b.classes[i])})
		last.lastHash = records[i].Hash
		x.head = records[i].Position
	}
}

func (x *Index) number(c Class) uint32 {
	n, ok := x.numbers[c]
	if !ok {
		n = uint32(len(x.classes))
		x.classes = append(x.classes, c)
		x.numbers[c] = n
	}
	return n
}
