package recording

import (
	"context"
	"runtime"
	"strings"
	"sync"
)

// batchBytes is about how much of a recording one goroutine parses at a time.
const batchBytes = 128 << 10

type batch struct {
	lines []Line
	ops   []*Operation
	err   error
	ready chan struct{}
}

// Visit calls visit for every operation in order, with its line, while other goroutines read, hash and parse
// those that follow. It returns the recording's digest, or the first error.
func (r *Recording) Visit(ctx context.Context, visit func(*Operation, Line) error) (Digest, error) {
	return r.VisitOnly(ctx, nil, visit)
}

// VisitOnly is [Recording.Visit] for the operations whose seqs wanted accepts, or for all if it is nil. The others are
// hashed and not parsed. wanted is called on another goroutine.
func (r *Recording) VisitOnly(
	ctx context.Context, wanted func(seq int) bool, visit func(*Operation, Line) error,
) (Digest, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	scanner := r.Scan()
	scanner.wanted = wanted
	batches := make(chan *batch, min(runtime.GOMAXPROCS(0), 4))
	running.Go(func() {
		defer close(batches)
		for more := true; more && ctx.Err() == nil; {
			b := &batch{ready: make(chan struct{})}
			more = b.fill(scanner)
			select {
			case batches <- b:
				running.Go(func() { b.parse(r) })
			case <-ctx.Done():
			}
		}
	})
	for b := range batches {
		<-b.ready
		for i, op := range b.ops {
			if err := visit(op, b.lines[i]); err != nil {
				return Digest{}, err
			}
		}
		if b.err != nil {
			return Digest{}, b.err
		}
	}
	if err := ctx.Err(); err != nil {
		return Digest{}, err
	}
	return scanner.Digest(), scanner.Err()
}

// fill reads the batch's lines, and reports whether more may follow.
func (b *batch) fill(scanner *Scanner) (more bool) {
	size := 0
	for scanner.Next() {
		line := scanner.Line()
		b.lines = append(b.lines, line)
		size += len(line.Text)
		// An entry with "attachments" is far larger than its line, so it ends the batch. The search omits the
		// start of the word, because a pattern that starts with a rare byte is faster to find.
		if size >= batchBytes || strings.Contains(line.Text, `hments":`) {
			return true
		}
	}
	return false
}

func (b *batch) parse(rec *Recording) {
	defer close(b.ready)
	b.ops = make([]*Operation, 0, len(b.lines))
	for _, line := range b.lines {
		op, err := rec.Parse(line)
		if err != nil {
			b.err = err
			return
		}
		b.ops = append(b.ops, op)
	}
}
