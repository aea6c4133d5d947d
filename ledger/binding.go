package ledger

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// Binding a store to a log protects against a lost tail. A chain whose last records were cut off, by logrotate or
// by a restore from backup, is still a valid chain. A writer that trusted it would use the same line numbers for
// new records. So the log's head is remembered in two other places, and each commit first checks, while it holds
// the log's lock, that the log still has those records:
//
//   - A [Log] remembers the last head that this process saw.
//   - A bound store, which outlives the process, keeps two marks. "log-ID" says that the store belongs to the log
//     whose first record has the hash ID. "head-ID" holds the last head of that log.
//
// The head mark is written after the commit and is not synced, so it may be behind the log but is never ahead of
// it. A stale mark only weakens the check; it cannot cause a false alarm.
const (
	logMarkPrefix  = "log-"
	headMarkPrefix = "head-"
)

var (
	// ErrCut is matched by the error for a log that no longer has a record which was seen in it.
	ErrCut = errors.New("the log has lost records")
	// ErrOtherLog is matched by the error for a store that is bound to another log.
	ErrOtherLog = errors.New("the store belongs to another log")
)

// IsBindingMark reports whether name is one of the marks that bind a store to its logs and record their heads.
func IsBindingMark(name string) bool {
	return strings.HasPrefix(name, logMarkPrefix) || strings.HasPrefix(name, headMarkPrefix)
}

// headMarkName returns the name of the mark that holds the head of the log with the given [Log.ID].
func headMarkName(id Digest) string { return headMarkPrefix + id.String() }

// ID returns the hash of the log's first record, which its copies share. It is zero while the log is empty.
func (l *Log) ID(ctx context.Context) (Digest, error) {
	summary, err := l.Scan(ctx, ScanOptions{To: 1}, nil)
	return summary.Head.Hash, err
}

// BoundLogs returns the IDs of the logs that a store is bound to, each with the last head that the store recorded,
// or zero. Only a store that was shared before it was bound has more than one.
func BoundLogs(ctx context.Context, marks MarkStore) (map[Digest]Position, error) {
	heads := map[Digest]Position{}
	err := marks.EachMark(ctx, logMarkPrefix, func(name string) error {
		id, err := ParseDigest(strings.TrimPrefix(name, logMarkPrefix))
		if err != nil {
			return nil //nolint:nilerr // The name only happens to have the prefix.
		}
		heads[id], err = readHeadMark(ctx, marks, id)
		return err
	})
	return heads, err
}

// AddBoundLog binds a store to the log with the given [Log.ID], even if it is already bound to others.
func AddBoundLog(ctx context.Context, marks MarkStore, id Digest) error {
	if err := marks.Mark(ctx, logMarkPrefix+id.String(), nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// SetBoundHead records in a store the head of the log with the given [Log.ID], unless it has a later one.
func SetBoundHead(ctx context.Context, marks MarkStore, id Digest, head Position) error {
	stored, err := readHeadMark(ctx, marks, id)
	if err != nil || stored.Line >= head.Line {
		return err
	}
	// Delete and create the mark, because SetMark is not durable.
	if err := marks.Unmark(ctx, headMarkName(id)); err != nil {
		return err
	}
	return marks.Mark(ctx, headMarkName(id), seekPoint{head: head}.encode())
}

// readHeadMark returns zero for a mark that is absent, or that a power cut garbled.
func readHeadMark(ctx context.Context, marks MarkStore, id Digest) (Position, error) {
	text, err := marks.ReadMark(ctx, headMarkName(id))
	if err != nil {
		return Position{}, ignoreAbsent(err)
	}
	return parseSeekPoint(text).head, nil
}

// Bind ties a store, or the log's own marks, to the log. From then on the store records the log's head, and no
// process that binds the store appends to a log that lacks that record. The error matches [ErrCut] or
// [ErrOtherLog], or else is a failure of storage. Binding again costs nothing.
//
// A store on this machine is updated before each commit is acknowledged. A remote store is updated at the first
// commit, within a second of later ones, and when the log is closed.
//
// The log's own marks are bound too, so that adding or dropping a store does not bypass the check. For a log in a
// file, they are bound only if they are already in use, and so is a store in PATH.attachments.
func (l *Log) Bind(ctx context.Context, marks MarkStore) error {
	if l.IsBound(marks) {
		return nil
	}
	others, err := l.otherMarkStores(ctx, marks)
	if err != nil {
		return fmt.Errorf("cannot append to %s: %w", l, err)
	}
	// The requested store goes last, so that IsBound is true only if all succeeded.
	for _, store := range append(others, marks) {
		if err := l.bind(ctx, store); err != nil {
			return err
		}
	}
	return nil
}

// otherMarkStores returns the places besides marks that Bind must also bind.
func (l *Log) otherMarkStores(ctx context.Context, marks MarkStore) ([]MarkStore, error) {
	file, isFile := l.backend.(*fileLog)
	if !isFile {
		return []MarkStore{l.Marks()}, nil
	}
	var others []MarkStore
	for _, neighbour := range file.neighbours() {
		if areSameMarks(neighbour, marks) {
			continue
		}
		heads, err := BoundLogs(ctx, neighbour)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		id, err := l.ID(ctx)
		if err != nil {
			return nil, err
		}
		// A store that several logs have shared may not list this one yet.
		if _, listed := heads[id]; listed || id.IsZero() && len(heads) > 0 {
			others = append(others, neighbour)
		}
	}
	return others, nil
}

// BoundMarks returns marks, and after them any others that are bound to the log.
func (l *Log) BoundMarks(marks MarkStore) []MarkStore {
	all := []MarkStore{marks}
	for _, b := range l.boundStores() {
		if !slices.ContainsFunc(all, func(other MarkStore) bool { return areSameMarks(other, b.marks) }) {
			all = append(all, b.marks)
		}
	}
	return all
}

func (l *Log) bind(ctx context.Context, marks MarkStore) error {
	if l.IsBound(marks) {
		return nil
	}
	b := &binding{log: l, marks: marks}
	if _, local := marks.(localMarks); !local {
		b.lag = time.Second
	}
	if err := b.refresh(ctx); err != nil {
		return fmt.Errorf("cannot append to %s: %w", l, err)
	}
	if err := l.submit(ctx, &request{binding: b}); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.ContainsFunc(l.bindings, b.hasSameStore) {
		l.bindings = append(slices.Clip(l.bindings), b)
	}
	return nil
}

// IsBound reports whether [Log.Bind] has succeeded for marks on this Log.
func (l *Log) IsBound(marks MarkStore) bool {
	return slices.ContainsFunc(l.boundStores(), (&binding{marks: marks}).hasSameStore)
}

func (l *Log) boundStores() []*binding {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bindings
}

// Check does all that an append does except add a record. It fails if the log cannot be locked and read, or has
// lost records that this process or a bound store has seen.
func (l *Log) Check(ctx context.Context) error {
	for _, b := range l.boundStores() {
		if err := b.refresh(ctx); err != nil {
			return fmt.Errorf("cannot append to %s: %w", l, err)
		}
	}
	return l.submit(ctx, new(request))
}

// A binding keeps one store's marks in step with the log.
type binding struct {
	log   *Log
	marks MarkStore
	lag   time.Duration // the least time between two writes of the head mark

	mu      sync.Mutex
	id      Digest   // of the log; zero while it is empty
	listed  bool     // the store has the "log-ID" mark
	stored  Position // the head mark, as last read or written
	newest  Position // the head that the mark should hold
	updated time.Time
	timer   *time.Timer // set while an update is delayed
}

func (b *binding) hasSameStore(other *binding) bool {
	return reflect.ValueOf(b.marks).Comparable() && b.marks == other.marks
}

// refresh reads the head mark again.
func (b *binding) refresh(ctx context.Context) error {
	b.mu.Lock()
	id := b.id
	b.mu.Unlock()
	if id.IsZero() {
		return b.identify(ctx)
	}
	stored, err := readHeadMark(ctx, b.marks, id)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stored = stored
	return nil
}

// identify finds the log among those that the store is bound to. It reads the marks before the log. In the other
// order it could see an empty log, and then the mark that another process made for its first record.
func (b *binding) identify(ctx context.Context) error {
	heads, err := BoundLogs(ctx, b.marks)
	if err != nil {
		return err
	}
	id, err := b.log.ID(ctx)
	if err != nil {
		return err
	}
	stored, listed := heads[id]
	if !listed && len(heads) > 0 {
		return b.otherLogError(id)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.id = id
	b.listed = listed
	b.stored = stored
	return nil
}

func (b *binding) otherLogError(id Digest) error {
	difference := "begins with another record"
	if id.IsZero() {
		difference = "is empty"
	}
	advice := "give it a new name and a store of its own"
	if areSameMarks(b.marks, b.log.Marks()) {
		advice = "give it a new name, or delete those marks too"
	}
	return fmt.Errorf("%w: %s is bound to a log that has records, and this log %s\n"+
		"hint: if the log was rotated or emptied, put its records back under this name; to start a new log, %s",
		ErrOtherLog, b.marks, difference, advice)
}

// beforeCommit returns the head that the log must have reached.
func (b *binding) beforeCommit(ctx context.Context) (Position, error) {
	b.mu.Lock()
	unidentified := b.id.IsZero()
	b.mu.Unlock()
	if unidentified || b.lag == 0 {
		if err := b.refresh(ctx); err != nil {
			return Position{}, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stored, nil
}

// afterCommit records a durable head in the store, now or after b.lag. A failure is not reported: the records are
// already safe, and the next commit tries again.
func (b *binding) afterCommit(head Position) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.newest = head
	wait := b.lag - time.Since(b.updated)
	if wait <= 0 {
		b.update()
	} else if b.timer == nil {
		b.timer = time.AfterFunc(wait, b.flush)
	}
}

// flush makes a delayed update now.
func (b *binding) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
		b.update()
	}
}

// update writes the head mark, and the log's mark if the store lacks it. The caller holds b.mu.
func (b *binding) update() {
	if b.newest.Line == 0 || b.listed && b.newest.Line <= b.stored.Line {
		return
	}
	// Commits wait for this update, so the timeout is short.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	defer func() { b.updated = time.Now() }()
	if b.id.IsZero() {
		id, err := b.log.ID(ctx)
		if err != nil || id.IsZero() {
			return
		}
		b.id = id
	}
	if !b.listed && AddBoundLog(ctx, b.marks, b.id) != nil {
		return
	}
	b.listed = true
	if b.marks.SetMark(ctx, headMarkName(b.id), seekPoint{head: b.newest}.encode()) == nil {
		b.stored = b.newest
	}
}

// A seenRecord is a record that this process or a bound store has seen in the log. The log must still have it.
type seenRecord struct {
	Position
	by *binding // nil for this process
}

// check returns an error that matches [ErrCut] if the log no longer has the record. The caller holds the log's
// lock.
func (s seenRecord) check(ctx context.Context, tail Tail) error {
	head := tail.Head()
	switch {
	case s.Line == 0 || s.Position == head:
		return nil
	case s.Line > head.Line:
		return s.lostError(fmt.Sprintf("it has %d now", head.Line))
	case s.Line < head.Line:
		hash, err := hashAt(ctx, tail, s.Line)
		if err != nil || hash == s.Hash {
			return err
		}
	}
	return s.lostError("that line is another record now")
}

func (s seenRecord) lostError(now string) error {
	who := "this process"
	accept := "restart"
	if s.by != nil {
		s.by.mu.Lock()
		defer s.by.mu.Unlock()
		who = s.by.marks.String()
		accept = fmt.Sprintf("stop its writers and delete the mark %s there, and wherever else the log has it",
			headMarkName(s.by.id))
	}
	return fmt.Errorf("%w: %s has seen it reach line %d, and %s; appending would reuse line numbers\n"+
		"hint: if it was rotated, cut or restored, put the records back under this name, "+
		"or start a log with a new name and a new store; to give those records up for good, %s",
		ErrCut, who, s.Line, now, accept)
}

func hashAt(ctx context.Context, tail Tail, line int64) (Digest, error) {
	lines, err := tail.Lines(ctx, line)
	if err != nil {
		return Digest{}, err
	}
	r := bufio.NewReaderSize(lines, 1<<10)
	for {
		text, err := r.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return Digest{}, err
		}
		if raw := content(text); raw != nil || errors.Is(err, io.EOF) {
			return Sum(raw), nil
		}
	}
}
