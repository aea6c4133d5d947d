package reprise

import (
	"context"
	"errors"

	"github.com/reprise/reprise/internal/audit/engine"
)

// Resume continues the paused run at a line of opts.Log. answer is a JSON object with
// exactly the keys that its checkpoint asked for. The archived rule runs again with its
// earlier effects answered from its journal, and goes live after the checkpoint. The new
// record names the paused one, keeps its labels, and has a complete journal.
//
// Before any live effect Resume stores a durable claim, which only one caller can do. If it
// then stops without writing a record, [Verify] reports the claim and the run is never retried.
//
// The run keeps the limits and the protected paths that it began with, and its directory unless
// opts.Dir is set. A salted run stays salted. The run also keeps the day on which its version was
// checked, so it may finish after its rule's effective dates have ended.
func Resume(ctx context.Context, line int64, answer []byte, opts Options) (*Result, error) {
	return new(Resumer).Do(ctx, line, Request{Input: answer}, opts)
}

// Resumer resumes many runs of one log. [Resume] verifies the log from the paused run to
// its end; a Resumer remembers what it has verified, and reads each record once. The zero
// Resumer is ready, and it is safe for concurrent use.
type Resumer struct{ resumer engine.Resumer }

// Do is like [Resume], for a request whose Input is the answer.
func (r *Resumer) Do(ctx context.Context, line int64, req Request, opts Options) (*Result, error) {
	if opts.Log == nil || opts.Journal == nil {
		return nil, errors.New("resuming needs the audit log and the store")
	}
	opts.AsOf = "" // the run keeps its original day
	if err := opts.check(); err != nil {
		return nil, err
	}
	return r.resumer.Resume(ctx, line, req.forEngine(), opts.settings())
}
