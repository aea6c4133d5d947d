package reprise

import (
	"context"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// Func is a Go function whose runs are recorded and replayed as a rule's are. Its input
// and output must survive a round trip through JSON.
type Func[I, O any] struct {
	ID, Version string

	// Do must reach the outside only through deck, by the adapters under package tape or
	// by [tape.Func]. Nothing can enforce that: any other call is made again in a replay.
	Do func(ctx context.Context, deck tape.Deck, input I) (O, error)

	// Concurrent makes a replay match effects by request instead of by order. Set it if Do uses goroutines.
	Concurrent bool
}

// Run calls Do with live effects, and returns once the run's record is durable. It needs
// opts.Log, and also uses Journal, Packed, Salted, Unsalted and Labels.
//
// If Do fails, the error is a [*FuncError] and the run has a record. With any other
// error it has none, and no output is returned.
func (f *Func[I, O]) Run(ctx context.Context, input I, opts Options) (output O, record ledger.Position, err error) {
	if err := opts.check(); err != nil {
		return output, record, err
	}
	return (*engine.Func[I, O])(f).Run(ctx, input, opts.recording())
}

// Function is a [*Func] with any input and output types, for [ReplayOptions].
type Function interface {
	forReplay() archive.Function
}

func (f *Func[I, O]) forReplay() archive.Function {
	return archive.Function{ID: f.ID, Version: f.Version, Replay: (*engine.Func[I, O])(f).Replay}
}
