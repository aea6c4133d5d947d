package catalog

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/tape"
)

// A rewrite makes a swept copy of a recording that is being written, on a goroutine of its own. The lines that are
// appended meanwhile are copied as they are, since their secrets were known when they were redacted.
type rewrite struct {
	path   string
	sweeps []*redact.Sweep
	length *atomic.Int64 // of the original's whole lines
	began  time.Time
	done   chan struct{} // once it is closed, the rest belongs to the storing goroutine

	original *os.File
	read     int64            // how much of the original has been copied
	copy     *durable.Pending // nil until a line changes
	out      *bufio.Writer    // to copy and hash
	hash     hash.Hash
	written  int64
	attached map[string]bool // the names of the attachments that the swept lines have
	err      error
}

// startRewrite must be called between two appends.
func startRewrite(path string, length *atomic.Int64, sweeps []*redact.Sweep) *rewrite {
	r := &rewrite{
		path:     path,
		sweeps:   sweeps,
		length:   length,
		began:    time.Now(),
		done:     make(chan struct{}),
		hash:     sha256.New(),
		attached: map[string]bool{},
	}
	end := length.Load()
	go func() {
		defer close(r.done)
		r.err = r.run(end)
	}()
	return r
}

func (r *rewrite) run(end int64) (err error) {
	r.original, err = os.Open(r.path)
	if err != nil {
		return err
	}
	if err := r.sweepLines(end); err != nil || r.copy == nil {
		return err
	}
	// Most of the catching up and of the syncing is done here, where it delays no traffic.
	for range 2 {
		if err := r.catchUp(); err != nil {
			return err
		}
	}
	return nil
}

// sweepLines sweeps the operations that start before an offset.
func (r *rewrite) sweepLines(end int64) error {
	rec, err := recording.Open(r.path, protocols.All.Parse)
	if err != nil {
		return err
	}
	defer rec.Close()
	encoder := recording.Encoder{AttachFrom: attachFrom, Attach: func(sum recording.Digest, data []byte) error {
		r.attached[sum.String()] = true
		return attach(r.path, sum, data)
	}}
	var encoded []byte
	lines := rec.Scan()
	for lines.Next() && lines.Line().Offset < end {
		line := lines.Line()
		op, err := rec.Parse(line)
		if err != nil {
			return err
		}
		if !r.sweep(op) {
			if err := r.keepAttachments(line); err != nil {
				return err
			}
			continue
		}
		encoded, err = encoder.Append(encoded[:0], op)
		if err != nil {
			return err
		}
		if err := r.replace(line, encoded); err != nil {
			return err
		}
	}
	return lines.Err()
}

// sweep reports whether it changed op.
func (r *rewrite) sweep(op *recording.Operation) (changed bool) {
	for _, s := range r.sweeps {
		var found bool
		op.Secrets, found = s.Apply(op.Start, op.Secrets, func(redactor *redact.Redactor) {
			if exchange, ok := op.Exchange.(proto.Exchange); ok {
				exchange.Redact(redactor)
			}
			op.Reason = redactor.Echoes(op.Reason)
		})
		changed = changed || found
	}
	return changed
}

func (r *rewrite) keepAttachments(line recording.Line) error {
	if !strings.Contains(line.Text, `"attachments":`) {
		return nil
	}
	entry, err := tape.ParseEntry([]byte(line.Text))
	for _, a := range entry.Attachments {
		r.attached[recording.Digest(a.SHA256).String()] = true
	}
	return err
}

// replace copies what precedes a line, and then text in its place.
func (r *rewrite) replace(line recording.Line, text []byte) error {
	if r.copy == nil {
		pending, err := durable.Begin(r.path)
		if err != nil {
			return err
		}
		r.copy = pending
		r.out = bufio.NewWriterSize(io.MultiWriter(pending, r.hash), flushSize)
	}
	if err := r.copyUpTo(line.Offset); err != nil {
		return err
	}
	r.read += int64(len(line.Text))
	r.written += int64(len(text))
	_, err := r.out.Write(text)
	return err
}

func (r *rewrite) copyUpTo(end int64) error {
	n, err := io.CopyN(r.out, io.NewSectionReader(r.original, r.read, end-r.read), end-r.read)
	r.read += n
	r.written += n
	return err
}

// catchUp copies the rest of the original, and syncs the copy.
func (r *rewrite) catchUp() error {
	if err := errors.Join(r.copyUpTo(r.length.Load()), r.out.Flush()); err != nil {
		return err
	}
	return r.copy.Sync()
}

// release closes the original, and removes the copy unless that has been renamed.
func (r *rewrite) release() {
	if r.original != nil {
		_ = r.original.Close() // nothing was written
	}
	if r.copy != nil {
		r.copy.Abort()
	}
}
