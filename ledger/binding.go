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

// A chain cannot show that its tail was cut, so a writer that trusted the log alone would number its
// records again from wherever logrotate or a restore had left it. Two witnesses prevent that. A [Log]
// remembers the last head that it saw. A store, which outlives the process, remembers it in two marks:
// one says which log it serves, by the hash of that log's first record, and one how far that log has got.
const (
	logMarkPrefix  = "log-"
	headMarkPrefix = "head-"
)

var (
	// ErrCut is matched by the error for a log that no longer has a record which was seen in it.
	ErrCut = errors.New("the log has lost records")
	// ErrOtherLog is matched by the error for a store that serves another log.
	ErrOtherLog = errors.New("the store belongs to another log")
)

// SharedMark is the mark of a store that had journals before it was bound, when nobody has yet said whose they
// are. Such a store may serve logs that [BoundLogs] does not list.
const SharedMark = "maybe-shared"

// IsBindingMark reports whether a mark tells which logs a store serves, or how far they have got.
func IsBindingMark(name string) bool {
	return name == SharedMark || strings.HasPrefix(name, logMarkPrefix) || strings.HasPrefix(name, headMarkPrefix)
}

// HeadMark returns the name of the mark that says how far the log with an [Log.ID] has got.
func HeadMark(id Digest) string { return headMarkPrefix + id.String() }

// ID returns the hash of the log's first record, which its copies share. It is zero while the log is empty.
func (l *Log) ID(ctx context.Context) (Digest, error) {
	summary, err := l.Scan(ctx, ScanOptions{To: 1}, nil)
	return summary.Head.Hash, err
}

// BoundLogs returns the IDs of the logs that a store serves, each with the last head that the
// store saw, or zero. Only a store that was shared before it was bound has more than one.
func BoundLogs(ctx context.Context, marks MarkStore) (map[Digest]Position, error) {
	heads := map[Digest]Position{}
	err := marks.EachMark(ctx, logMarkPrefix, func(name string) error {
		id, err := ParseDigest(strings.TrimPrefix(name, logMarkPrefix))
		if err != nil {
			return nil //nolint:nilerr // It is not ours.
		}
		heads[id], err = readHeadMark(ctx, marks, id)
		return err
	})
	return heads, err
}

// AddBoundLog lets a store serve the log with an [Log.ID], whatever others it serves.
func AddBoundLog(ctx context.Context, marks MarkStore, id Digest) error {
	if err := marks.Mark(ctx, logMarkPrefix+id.String(), nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// SetBoundHead tells a store how far the log with an [Log.ID] has got, unless it has seen it get further.
func SetBoundHead(ctx context.Context, marks MarkStore, id Digest, head Position) error {
	stored, err := readHeadMark(ctx, marks, id)
	if err != nil || stored.Line >= head.Line {
		return err
	}
	// A new mark is durable, which one that is written over would not be.
	if err := marks.Unmark(ctx, HeadMark(id)); err != nil {
		return err
	}
	return marks.Mark(ctx, HeadMark(id), landmark{head: head}.text())
}

// readHeadMark returns zero for a mark that is absent, or that a power cut garbled.
func readHeadMark(ctx context.Context, marks MarkStore, id Digest) (Position, error) {
	text, err := marks.ReadMark(ctx, HeadMark(id))
	if err != nil {
		return Position{}, ignoreAbsent(err)
	}
	return parseLandmark(text).head, nil
}

// Bind ties a store, or the log's own marks, to the log. From then on the store remembers how far the
// log has got, and no process that binds it appends to a log that falls short of that. The error
// matches [ErrCut] or [ErrOtherLog], or else is a failure of storage. Binding again costs nothing.
//
// A store on this machine learns of each commit before it is acknowledged. One across a network learns
// of the first at once, of later ones within a second, and of the last when the log is closed.
//
// So that adding or dropping a store is no way round this, the log's own marks are bound too. For a file
// that holds if they are in use, and also for a store in PATH.attachments.
func (l *Log) Bind(ctx context.Context, marks MarkStore) error {
	if l.IsBound(marks) {
		return nil
	}
	others, err := l.otherWitnesses(ctx, marks)
	if err != nil {
		return fmt.Errorf("cannot append to %s: %w", l, err)
	}
	// The one that was asked for goes last, since it is by that one that IsBound knows of success.
	for _, witness := range append(others, marks) {
		if err := l.bind(ctx, witness); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) otherWitnesses(ctx context.Context, marks MarkStore) ([]MarkStore, error) {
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
	if !slices.ContainsFunc(l.bindings, b.isOfSameStore) {
		l.bindings = append(slices.Clip(l.bindings), b)
	}
	return nil
}

// IsBound reports whether [Log.Bind] has succeeded for marks on this Log.
func (l *Log) IsBound(marks MarkStore) bool {
	return slices.ContainsFunc(l.boundStores(), (&binding{marks: marks}).isOfSameStore)
}

func (l *Log) boundStores() []*binding {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bindings
}

// Check goes as far towards appending as it can without adding a record. It fails if the log cannot
// be locked and read, or has lost records that this process or a bound store has seen.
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
	lag   time.Duration // the least time between two updates of the head's mark

	mu      sync.Mutex
	id      Digest   // of the log; zero while it is empty
	listed  bool     // the store has the log's mark
	stored  Position // what the head's mark was last seen to say
	newest  Position // what it should say
	updated time.Time
	timer   *time.Timer // set while an update is put off
}

func (b *binding) isOfSameStore(other *binding) bool {
	return reflect.ValueOf(b.marks).Comparable() && b.marks == other.marks
}

// refresh reads what the store remembers.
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

// identify finds the log among those that the store serves. It reads the marks before the log, so
// that it cannot see the mark of another process's first record and miss the record.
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
	b.id, b.listed, b.stored = id, listed, stored
	return nil
}

func (b *binding) otherLogError(id Digest) error {
	how := "begins with another record"
	if id.IsZero() {
		how = "is empty"
	}
	anew := "give it a new name and a journal of its own"
	if areSameMarks(b.marks, b.log.Marks()) {
		anew = "give it a new name, or delete those marks too"
	}
	return fmt.Errorf("%w: %s serves a log that has records, and this one %s\n"+
		"hint: if the log was rotated or emptied, put its records back under this name; to start a new log, %s", ErrOtherLog, b.marks, how, anew)
}

// beforeCommit returns the head that the log must have reached.
func (b *binding) beforeCommit(ctx context.Context) (Position, error) {
	b.mu.Lock()
	unnamed := b.id.IsZero()
	b.mu.Unlock()
	if unnamed || b.lag == 0 {
		if err := b.refresh(ctx); err != nil {
			return Position{}, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stored, nil
}

// afterCommit tells the store of a head that is durable. The records are safe whatever becomes of
// that, so a failure is not theirs: the next commit tries again.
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

// flush makes an update that was put off.
func (b *binding) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
		b.update()
	}
}

// update is called with b.mu held.
func (b *binding) update() {
	if b.newest.Line == 0 || b.listed && b.newest.Line <= b.stored.Line {
		return
	}
	// Commits wait for this, so a store that does not answer is soon given up.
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
	if b.marks.SetMark(ctx, HeadMark(b.id), landmark{head: b.newest}.text()) == nil {
		b.stored = b.newest
	}
}

// A sighting is a record that someone saw in the log, and that must still be there.
type sighting struct {
	Position
	by *binding // nil for this process
}

// check is called while other writers are shut out.
func (s sighting) check(ctx context.Context, tail Tail) error {
	head := tail.Head()
	switch {
	case s.Line == 0 || s.Position == head:
		return nil
	case s.Line > head.Line:
		return s.lost(fmt.Sprintf("it has %d now", head.Line))
	case s.Line < head.Line:
		hash, err := hashAt(ctx, tail, s.Line)
		if err != nil || hash == s.Hash {
			return err
		}
	}
	return s.lost("that line is another record now")
}

func (s sighting) lost(now string) error {
	who, accept := "this process", "restart"
	if s.by != nil {
		s.by.mu.Lock()
		defer s.by.mu.Unlock()
		who = s.by.marks.String()
		accept = fmt.Sprintf("stop its writers and delete the mark %s there, and wherever else the log has it", HeadMark(s.by.id))
	}
	return fmt.Errorf("%w: %s has seen it reach line %d, and %s; going on would give out line numbers twice\n"+
		"hint: if it was rotated, cut or restored, put the records back under this name, or start a log with a new name and a new journal; "+
		"to give those records up for good, %s", ErrCut, who, s.Line, now, accept)
}

func hashAt(ctx context.Context, tail Tail, line int64) (Digest, error) {
	lines, err := tail.Lines(ctx, line)
	if err != nil {
		return Digest{}, err
	}
	for r := bufio.NewReaderSize(lines, 1<<10); ; {
		text, err := r.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return Digest{}, err
		}
		if raw := content(text); raw != nil || errors.Is(err, io.EOF) {
			return Sum(raw), nil
		}
	}
}
