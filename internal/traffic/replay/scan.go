package replay

import (
	"context"
	"runtime"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/traffic/recording"
)

// batchBytes is about how much of a recording one goroutine parses at a time.
const batchBytes = 128 << 10

type batch struct {
	lines []recording.Line
	ops   []*recording.Operation
	err   error
	ready chan struct{}
}

// scan visits every operation in order, while other goroutines read, hash and parse those that follow.
// It returns the recording's digest, or the first error.
func scan(ctx context.Context, rec *recording.Recording, visit func(op *recording.Operation, offset int64) error) (recording.Digest, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	scanner := rec.Scan()
	batches := make(chan *batch, min(runtime.GOMAXPROCS(0), 4))
	running.Go(func() {
		defer close(batches)
		for more := true; more && ctx.Err() == nil; {
			b := &batch{ready: make(chan struct{})}
			for size := 0; size < batchBytes; {
				if more = scanner.Next(); !more {
					break
				}
				line := scanner.Line()
				b.lines, size = append(b.lines, line), size+len(line.Text)
				// An entry with "attachments" is far larger than its line. A search that starts with a rare byte is quicker.
				if strings.Contains(line.Text, `hments":`) {
					break
				}
			}
			select {
			case batches <- b:
				running.Go(func() { b.parse(rec) })
			case <-ctx.Done():
			}
		}
	})
	for b := range batches {
		<-b.ready
		for i, op := range b.ops {
			if err := visit(op, b.lines[i].Offset); err != nil {
				return recording.Digest{}, err
			}
		}
		if b.err != nil {
			return recording.Digest{}, b.err
		}
	}
	if err := ctx.Err(); err != nil {
		return recording.Digest{}, err
	}
	return scanner.Digest(), scanner.Err()
}

func (b *batch) parse(rec *recording.Recording) {
	defer close(b.ready)
	b.ops = make([]*recording.Operation, 0, len(b.lines))
	for _, line := range b.lines {
		op, err := rec.Parse(line)
		if b.err = err; err != nil {
			return
		}
		b.ops = append(b.ops, op)
	}
}
