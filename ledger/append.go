package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// Draft is a record that has not been appended yet, and so has no position, link or timestamp.
type Draft struct {
	Kind string
	// Members is a canonical JSON object with the writer's own members. It may be empty.
	Members []byte
	// Key, if set, is the hash in the draft's [KeyMember]. The draft is refused, with a [*DuplicateError],
	// if a recent record has that key. It must be appended alone, after [Log.IndexKeys].
	Key Digest
}

// Append adds a record for each draft, in order and next to each other, and returns their positions once they would
// survive a power cut. Concurrent calls share one sync. The drafts are not retained.
//
// A call that is cancelled before its commit begins adds nothing. After a crash, or a failed write that could not
// be rolled back, some of the records may be in the log although they were never acknowledged.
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
	// A caller can change a Record's fields, so each line is parsed again.
	var p parser
	checked := make([]Record, len(records))
	for i := range records {
		r := &checked[i]
		f := p.record(r, records[i].Raw)
		switch {
		case f != nil:
		case i == 0:
			// Only its form can be checked here. The commit compares it with the head.
			_, f = r.claimedPrev()
		case !r.follows(&checked[i-1].Hash):
			f = r.badLink(checked[i-1].Hash)
		}
		if f != nil {
			return f.at(records[i].Line)
		}
	}
	head := checked[0].Prev()
	return l.submit(ctx, &request{after: &head, copies: checked})
}

// checkedDraft is a valid draft, with the places among its members where the log's own members must be inserted.
type checkedDraft struct {
	Draft
	insertAt [len(ownKeys)]uint32 // for each of ownKeys, the offset in Members at which it is inserted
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
		ownSize = 1024 // an upper bound on the log's own members, with the longest kind escaped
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
			return fmt.Errorf("the member %q is reserved: the log sets it", key)
		}
		c.insertAt[i] = uint32(o.before(o.shape.own[i]))
	}
	return nil
}

// appendLine appends the record's line, without a line end.
//
// It splices the log's own members into the draft's text, which is already canonical. Decoding and encoding the
// object would be simpler, but this runs for every record while the log is locked; bench/audit measures it.
func (c *checkedDraft) appendLine(dst []byte, prev *Digest, timestamp []byte) []byte {
	// Every member is written after a comma, and the first comma then becomes the opening brace.
	start := len(dst)
	var copied uint32
	copyMembers := func(end uint32) {
		if end > copied {
			dst = append(dst, ',')
			dst = append(dst, c.Members[copied+1:end]...)
			copied = end
		}
	}
	copyMembers(c.insertAt[ownFormat])
	dst = append(dst, `,"format":1`...)

	copyMembers(c.insertAt[ownKind])
	dst = append(dst, `,"kind":`...)
	dst = value.AppendString(dst, c.Kind)

	copyMembers(c.insertAt[ownPrev])
	if prev.IsZero() {
		dst = append(dst, `,"prev_sha256":null`...)
	} else {
		dst = append(dst, `,"prev_sha256":"`...)
		dst, _ = prev.AppendText(dst)
		dst = append(dst, '"')
	}

	copyMembers(c.insertAt[ownTimestamp])
	dst = append(dst, `,"timestamp":`...)
	dst = append(dst, timestamp...)

	copyMembers(uint32(max(len(c.Members)-1, 0)))
	dst[start] = '{'
	return append(dst, '}')
}
