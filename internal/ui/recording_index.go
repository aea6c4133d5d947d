package ui

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/inspect"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// recordingIndex lists the operations of a verified recording, without their values.
type recordingIndex struct {
	*inspect.Report
	operations []operation // by when they began
	protocols  []string    // the first maxProtocols
	stamps     [2]stamp    // of its file and of the audit log
	id         string
	hashed     time.Time
}

const maxProtocols = 20

// operation is kept small, because the index has one for each of a recording's operations.
type operation struct {
	Path     string // empty for a statement
	Duration time.Duration
	Seq      int32
	// Request is the seq of the request that a call was made for, if that is known. Calls is the reverse: it counts a
	// request's calls, apart from routine statements.
	Request, Calls int32
	// These are for a statement.
	Rows, Connection, Transaction int32

	start    int64 // in Unix microseconds
	kind     unique.Handle[operationKind]
	endpoint *inspect.EndpointCount
	offset   int64
	sum      [16]byte // of its line
}

// operationKind is what many operations have in common.
type operationKind struct {
	inspect.Endpoint     // without its route
	Status           int // 0 if there was no response
	Reason           string
	Protocol         string
	Basis            inspect.Basis
	Background       bool

	// These are for a statement.
	IsStatement, Routine, Answered, Failed bool
	Text, Error                            string
	Purpose                                inspect.Purpose
}

func (o *operation) Kind() operationKind { return o.kind.Value() }
func (o *operation) Start() time.Time    { return time.UnixMicro(o.start).UTC() }
func (o *operation) Inbound() bool       { return o.Kind().Direction == recording.In }
func (o *operation) end() int64          { return o.start + o.Duration.Microseconds() }

// maxIndexedText is how much the index keeps of a path or a statement.
const maxIndexedText = 300

func lineHash(line string) [16]byte {
	sum := sha256.Sum256([]byte(line))
	return [16]byte(sum[:])
}

func operationOf(o inspect.Operation) operation {
	kind := operationKind{
		Reason:     o.Reason,
		Protocol:   o.Protocol,
		Basis:      o.Basis,
		Background: o.Background,
		Endpoint: inspect.Endpoint{
			Direction:   o.Direction,
			Destination: o.Destination,
			Method:      o.Method,
			State:       o.State,
			Class:       o.Class,
			Replay:      o.Replay,
		},
	}
	if o.Status != nil {
		kind.Status = *o.Status
	}
	indexed := operation{
		Seq:      int32(o.Seq),
		Request:  int32(o.Request),
		Duration: o.Duration.Duration(),
		start:    o.Start.UnixMicro(),
		endpoint: o.Endpoint,
		offset:   o.Line.Offset,
		sum:      lineHash(o.Line.Text),
	}
	// The strings share the line's memory. unique.Make copies them too.
	if s := o.Statement; s != nil {
		kind.IsStatement = true
		kind.Routine = o.Routine()
		kind.Answered = s.Answered
		kind.Failed = s.Failed
		kind.Text = text.Shorten(s.Text, maxIndexedText)
		kind.Error = s.Error
		kind.Purpose = s.Purpose
		indexed.Rows = int32(min(s.Rows, math.MaxInt32))
		indexed.Connection = int32(s.Connection)
		indexed.Transaction = int32(s.Transaction)
	} else {
		indexed.Path = strings.Clone(text.Shorten(o.Path, maxIndexedText))
	}
	indexed.kind = unique.Make(kind)
	return indexed
}

// recordingCache keeps the index of the last recording that was viewed.
type recordingCache struct {
	mu   sync.Mutex
	last *recordingIndex
}

// openRecording opens the recording that a request names, for the caller to close, and verifies it unless that was
// just done.
func (s *Site) openRecording(r *http.Request) (*recording.Recording, *recordingIndex, error) {
	opened, err := s.config.Catalog.Open(r.URL.Query().Get("name"))
	if errors.Is(err, catalog.ErrNotFound) || errors.Is(err, catalog.ErrBadName) {
		return nil, nil, &problem{
			Status: http.StatusNotFound,
			Title:  "There is no such recording",
			Text:   "Choose one under Recordings.",
		}
	} else if err != nil {
		return nil, nil, err
	}
	found, err := s.indexRecording(r.Context(), opened)
	if err != nil {
		return nil, nil, errors.Join(err, opened.Close())
	}
	return opened, found, nil
}

func (s *Site) indexRecording(ctx context.Context, r *recording.Recording) (_ *recordingIndex, err error) {
	kept := &s.recordings
	kept.mu.Lock()
	defer kept.mu.Unlock()
	v := &recordingIndex{
		id:     r.ID,
		stamps: [2]stamp{{r.Size, stampOf(r.Path).modified}, stampOf(s.config.Catalog.AuditPath())},
	}
	if last := kept.last; last != nil && last.id == v.id && last.stamps == v.stamps {
		// A file's time can be set back, so it is hashed again unless that is slow and was just done.
		const quick = 4 << 20
		if r.Size > quick && time.Since(last.hashed) < freshFor {
			return last, nil
		}
		if checked, err := s.config.Catalog.Verify(ctx, r); err == nil && checked && last.Checked {
			last.hashed = time.Now()
			return last, nil
		}
	}
	kept.last = nil
	v.hashed = time.Now()
	classifier, err := replay.NewClassifier(s.config.Replay, s.config.Catalog.Names)
	if err != nil {
		return nil, err
	}
	opts := inspect.Options{Catalog: s.config.Catalog, Classifier: classifier, Names: s.config.Catalog.Names}
	const shortestLine = 100 // bounds what a damaged summary can make us allocate
	v.operations = make([]operation, 0, max(0, min(int64(r.Summary.Operations()), r.Size/shortestLine)))
	v.Report, err = inspect.Survey(ctx, r, opts, func(o inspect.Operation) error {
		v.operations = append(v.operations, operationOf(o))
		if !slices.Contains(v.protocols, o.Protocol) && len(v.protocols) < maxProtocols {
			v.protocols = append(v.protocols, strings.Clone(o.Protocol))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	v.countCalls()
	slices.Sort(v.protocols)
	slices.SortFunc(v.operations, func(a, b operation) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.Seq, b.Seq))
	})
	kept.last = v
	return v, nil
}

// countCalls sets each request's Calls. The operations must still be in recorded order.
func (v *recordingIndex) countCalls() {
	for i := range v.operations {
		o := &v.operations[i]
		if at := int(o.Request) - 1; at >= 0 && at < len(v.operations) && !o.Kind().Routine {
			v.operations[at].Calls++
		}
	}
}

// read returns an operation with its values, unless it has changed since it was verified.
func (o *operation) read(r *recording.Recording) (*recording.Operation, error) {
	text, err := r.TextAt(o.offset)
	if err != nil {
		return nil, err
	}
	if lineHash(text) != o.sum {
		return nil, fmt.Errorf("%w: operation %d was changed after the viewer had verified it", recording.ErrDamaged,
			o.Seq)
	}
	return r.Parse(recording.Line{Text: text, Seq: int(o.Seq)})
}

// calls returns the outbound operations that the inbound one at i made, or may have made.
func (v *recordingIndex) calls(i int) (calls []*operation) {
	in := &v.operations[i]
	first, _ := slices.BinarySearchFunc(v.operations, in.start, func(o operation, t int64) int {
		return cmp.Compare(o.start, t)
	})
	for j := first; j < len(v.operations) && v.operations[j].start <= in.end(); j++ {
		o := &v.operations[j]
		if o.Request == in.Seq || o.Request == 0 && !o.Inbound() && o.Kind().Purpose != inspect.Push {
			calls = append(calls, o)
		}
	}
	return calls
}

// overlapping returns the other inbound operations that overlap a stretch of time.
func (v *recordingIndex) overlapping(from, to int64, except *operation) (found []*operation) {
	for i := 0; i < len(v.operations) && v.operations[i].start <= to; i++ {
		if o := &v.operations[i]; o != except && o.end() >= from && o.Inbound() {
			found = append(found, o)
		}
	}
	return found
}
