// Package keytable maps hashes to lines for a limited time, in bounded memory. Start with [New].
//
// A table is a list of generations, each an open-addressed hash table of a fixed size. Keys go into the
// newest until it is half full, and the next is made large enough to double the capacity. A generation is
// dropped whole once its last key has expired, so nothing is ever moved or deleted singly. The first is
// in memory and the others are temporary files.
package keytable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"time"
)

// A slot holds the start of a key, a line and a time in Unix seconds. An empty slot has the line 0.
const (
	keySize  = 16
	slotSize = keySize + 8 + 8
	// readSlots is how many slots are read at once. A search seldom needs more.
	readSlots = 16
)

// firstSlots is the size of a generation in memory.
var firstSlots int64 = 1 << 17

// Table is not safe for concurrent use.
type Table struct {
	lifetime    time.Duration
	now         func() time.Time
	generations []*generation // the oldest first
	buffer      [readSlots * slotSize]byte
}

type generation struct {
	storage
	slots, used int64
	newest      time.Time
}

type storage interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// New returns an empty table whose keys last for lifetime.
func New(lifetime time.Duration, now func() time.Time) *Table {
	return &Table{lifetime: lifetime, now: now}
}

// expired adds a second to the lifetime, because times are rounded down to whole seconds.
func (t *Table) expired(at time.Time) bool { return t.now().Sub(at) >= t.lifetime+time.Second }

// Add records that key was used at the given line and time. line must not be 0.
func (t *Table) Add(key [32]byte, line int64, at time.Time) error {
	if t.expired(at) {
		return nil
	}
	g, err := t.writableGeneration()
	if err != nil {
		return err
	}
	index, _, err := t.search(g, key)
	if err != nil {
		return err
	}
	slot := binary.BigEndian.AppendUint64(key[:keySize], uint64(line))
	slot = binary.BigEndian.AppendUint64(slot, uint64(at.Unix()))
	if _, err := g.WriteAt(slot, index*slotSize); err != nil {
		return err
	}
	g.used++
	if at.After(g.newest) {
		g.newest = at
	}
	return nil
}

// Find returns the last line that used key, or 0 if there is none or it has expired.
func (t *Table) Find(key [32]byte) (int64, error) {
	for _, g := range slices.Backward(t.generations) {
		_, slot, err := t.search(g, key)
		if err != nil {
			return 0, err
		}
		line := int64(binary.BigEndian.Uint64(slot[keySize:]))
		at := time.Unix(int64(binary.BigEndian.Uint64(slot[keySize+8:])), 0)
		if line != 0 && !t.expired(at) {
			return line, nil
		}
	}
	return 0, nil
}

// search returns the slot that has a key, or else the empty one where it belongs.
func (t *Table) search(g *generation, key [32]byte) (index int64, slot []byte, err error) {
	index = int64(binary.BigEndian.Uint64(key[:]) % uint64(g.slots))
	for {
		slots := t.buffer[:min(readSlots, g.slots-index)*slotSize]
		if _, err := g.ReadAt(slots, index*slotSize); err != nil {
			return 0, nil, err
		}
		for slot := range slices.Chunk(slots, slotSize) {
			if binary.BigEndian.Uint64(slot[keySize:]) == 0 || bytes.Equal(slot[:keySize], key[:keySize]) {
				return index, slot, nil
			}
			index++
		}
		index %= g.slots
	}
}

// writableGeneration drops the generations that have expired, and returns one that can take another key.
func (t *Table) writableGeneration() (*generation, error) {
	for len(t.generations) > 0 && t.expired(t.generations[0].newest) {
		_ = t.generations[0].Close() // all its keys have expired
		t.generations = slices.Delete(t.generations, 0, 1)
	}
	if len(t.generations) == 0 {
		t.generations = append(t.generations, &generation{storage: make(memory, firstSlots*slotSize), slots: firstSlots})
	}
	last := t.generations[len(t.generations)-1]
	if last.used < last.slots/2 {
		return last, nil
	}
	// Under a steady load the oldest generation is mostly expired keys, which must not count towards the next.
	g := &generation{slots: 2 * firstSlots}
	for _, older := range t.generations[1:] {
		g.slots += older.slots
	}
	var err error
	if g.storage, err = newTempFile(g.slots * slotSize); err != nil {
		return nil, err
	}
	t.generations = append(t.generations, g)
	return g, nil
}

// Close empties the table and deletes its temporary files.
func (t *Table) Close() (err error) {
	for _, g := range t.generations {
		err = errors.Join(err, g.Close())
	}
	t.generations = nil
	return err
}

type memory []byte

func (m memory) ReadAt(p []byte, offset int64) (int, error)  { return copy(p, m[offset:]), nil }
func (m memory) WriteAt(p []byte, offset int64) (int, error) { return copy(m[offset:], p), nil }
func (memory) Close() error                                  { return nil }

type tempFile struct {
	*os.File
	named bool // the file still has a name, because Windows cannot unlink an open file
}

func newTempFile(size int64) (storage, error) {
	f, err := os.CreateTemp("", "reprise-keys-")
	if err != nil {
		return nil, err
	}
	file := tempFile{f, os.Remove(f.Name()) != nil}
	if err := f.Truncate(size); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (f tempFile) Close() error {
	err := f.File.Close()
	if f.named {
		err = errors.Join(err, os.Remove(f.Name()))
	}
	return err
}
