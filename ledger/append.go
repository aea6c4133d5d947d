package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// Draft is a record before it has its place in a log.
type Draft struct {
	Kind string
	// Members is a canonical JSON object with the writer's own members. It may be empty.
	Members []byte
	// Key, if set, is the hash in the draft's [KeyMember]. The draft is refused, with a [*DuplicateError],
	// if a recent record has that key. It must be appended alone, after [Log.IndexKeys].
	Key Digest
}

// Append adds a record for each draft, in order and next to each other, and
// returns their positions once they would survive a power cut. Concurrent calls
// share one sync. The drafts are not retained.
//
// A call that is cancelled while it waits its turn adds nothing. After a crash,
// or an error that storage would not let it undo, some of the records may be in
// the log although they were never acknowledged.
func (l *Log) Append(ctx context.Context, drafts ...Draft) ([]Position, error) {
	return l.appendDrafts(ctx, nil, drafts)
}

// AppendAfter is [Log.Append] on the condition that the last record has the
// hash head, or that the log is empty if head is zero. Otherwise the error
// matches [ErrHeadMoved].
func (l *Log) AppendAfter(ctx context.Context, head Digest, drafts ...Draft) ([]Position, error) {
	return l.appendDrafts(ctx, &head, drafts)
}

// AppendRecords adds consecutive records of another log, byte for byte. Unless
// the first links to this log's head, the error matches [ErrHeadMoved].
func (l *Log) AppendRecords(ctx context.Context, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	// A caller can change a Record's fields, so they are checked afresh.
	var p parser
	checked := make([]Record, len(records))
	for i := range records {
		r := &checked[i]
		f := p.record(r, records[i].Raw)
		if f == nil && i == 0 {
			_, f = r.claimedPrev()
		} else if f == nil && !r.follows(&checked[i-1].Hash) {
			f = r.badLink(checked[i-1].Hash)
		}
		if f != nil {
			return f.at(records[i].Line)
		}
	}
	head := checked[0].Prev()
	return l.submit(ctx, &request{after: &head, copies: checked})
}

// checkedDraft knows where this package's own members go among the writer's.
type checkedDraft struct {
	Draft
	cuts [len(ownKeys)]uint32 // offsets of the brace or comma before which each belongs
}

var draftParsers = sync.Pool{New: func() any { return new(parser) }}

func (l *Log) appendDrafts(ctx context.Context, after *Digest, drafts []Draft) ([]Position, error) {
	if len(drafts) == 0 {
		return nil, nil
	}
	checked, err := checkDrafts(drafts)
	if err != nil {
		return nil, err
	}
	req := newRequest(checked)
	req.after = after
	if err := l.submit(ctx, req); err != nil {
		return nil, err
	}
	return req.positions, nil
}

func newRequest(drafts []checkedDraft) *request {
	return &request{drafts: drafts, positions: make([]Position, len(drafts))}
}

func checkDrafts(drafts []Draft) ([]checkedDraft, error) {
	checked := make([]checkedDraft, len(drafts))
	p := draftParsers.Get().(*parser)
	defer draftParsers.Put(p)
	defer p.reset()
	for i, d := range drafts {
		if !d.Key.IsZero() && len(drafts) > 1 {
			return nil, errors.New("a record with a key must be appended alone")
		}
		if err := checked[i].check(p, d); err != nil {
			return nil, fmt.Errorf("cannot append a record of kind %.40q: %w", d.Kind, err)
		}
	}
	return checked, nil
}

func (c *checkedDraft) check(p *parser, d Draft) error {
	const (
		maxKind = 128
		ownSize = 1024 // more than our members take, with the longest kind escaped
	)
	if d.Kind == "" || len(d.Kind) > maxKind || !utf8.ValidString(d.Kind) {
		return fmt.Errorf("a kind is 1 to %d bytes of UTF-8", maxKind)
	}
	if len(d.Members) > MaxRecordSize-ownSize {
		return fmt.Errorf("it would be longer than %d MiB", MaxRecordSize>>20)
	}
	if len(d.Members) == 0 || string(d.Members) == "{}" {
		c.Kind = d.Kind
		return nil
	}
	o, ok := p.object(d.Members)
	if !ok {
		return errors.New("its members are not a canonical JSON object (compact, with sorted keys)")
	}
	c.Draft = d
	for i, key := range ownKeys {
		if o.shape.has[i] {
			return fmt.Errorf("the member %q is the log's to set", key)
		}
		c.cuts[i] = uint32(o.before(o.shape.own[i]))
	}
	return nil
}

// appendLine appends the record's line, without its end.
func (c *checkedDraft) appendLine(dst []byte, prev *Digest, timestamp []byte) []byte {
	// Every member is written after a comma, and the first comma then becomes the brace.
	start, at := len(dst), uint32(0)
	theirs := func(end uint32) {
		if end > at {
			dst = append(append(dst, ','), c.Members[at+1:end]...)
			at = end
		}
	}
	theirs(c.cuts[ownFormat])
	dst = append(dst, `,"format":1`...)
	theirs(c.cuts[ownKind])
	dst = value.AppendString(append(dst, `,"kind":`...), c.Kind)
	theirs(c.cuts[ownPrev])
	if prev.IsZero() {
		dst = append(dst, `,"prev_sha256":null`...)
	} else {
		dst, _ = prev.AppendText(append(dst, `,"prev_sha256":"`...))
		dst = append(dst, '"')
	}
	theirs(c.cuts[ownTimestamp])
	dst = append(append(dst, `,"timestamp":`...), timestamp...)
	theirs(uint32(max(len(c.Members)-1, 0)))
	dst[start] = '{'
	return append(dst, '}')
}
