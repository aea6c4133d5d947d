package tape

import (
	"context"
	"fmt"
	"slices"

	"github.com/reprise/reprise/tape/internal/slot"
)

// A Handler performs one op, live. When it returns an error its result is dropped.
type Handler func(ctx context.Context, args Value) (Value, error)

// An Op is one named operation of an ability.
type Op struct {
	Name string

	// Handler makes the live call. A frame that is only replayed needs none.
	Handler Handler

	// Match, if set, reduces arguments to the part that counts: two calls match when
	// it gives equal values for both, and the paths in a mismatch or a divergence are
	// paths in those values. The tape still holds the arguments whole.
	Match func(args Value) (Value, error)

	// MatchResult does the same for results. Only [Diff] compares results.
	MatchResult func(result Value) (Value, error)

	// Errors lists sentinels that [errors.Is] should still find in this op's errors
	// after the tape has been saved and loaded. Each is known by its message. Those
	// of io, io/fs, context and database/sql need not be listed.
	//
	// A nil pointer, such as (*APIError)(nil), stands for its type: [errors.As] will find
	// an error of that type, rebuilt from its exported fields, which go on the tape. That
	// works for a type whose message depends on those fields alone.
	Errors []error
}

// A Frame holds the handlers for one ability, that is, one kind of effect such as "http".
// [Frame.Call] runs a handler by its op's name. To record or replay those calls, pass the
// frame to a [Deck]'s Wrap method, and call the frame that it returns instead.
type Frame struct {
	ability string
	ops     []Op

	// A frame from a Deck has one of these two.
	playback *Playback
	recorder *Recorder
	inner    *Frame // what recorder calls
}

// A Deck is a [*Recorder] or a [*Playback]. Code that takes a Deck is the same code
// live and replayed.
type Deck interface {
	// Wrap returns a frame with f's ability and ops whose calls go through the deck.
	Wrap(f *Frame) *Frame

	sealed()
}

// shared is embedded in each deck, and holds the state that the deck's adapters share. They get
// it with [slot.Of]. The alias keeps the embedded field unexported.
type shared = slot.Slot //nolint:unused // The linter misses its use by slot.Of, through an interface.

// NewFrame returns a frame whose calls go to the handlers of ops. It panics if a name
// is empty, is not UTF-8 or is used twice.
func NewFrame(ability string, ops ...Op) *Frame {
	if !validName(ability) {
		panic(fmt.Sprintf("tape: %q cannot be the name of an ability", ability))
	}
	f := &Frame{ability: ability, ops: slices.Clone(ops)}
	for i, op := range f.ops {
		repeated := f.op(op.Name) != &f.ops[i]
		if repeated || !validName(op.Name) {
			const format = "tape: ability %q has an op whose name, %q, is not valid or is used twice"
			panic(fmt.Sprintf(format, ability, op.Name))
		}
	}
	return f
}

// Ability returns the name of f's ability.
func (f *Frame) Ability() string { return f.ability }

// Call performs the named op.
func (f *Frame) Call(ctx context.Context, op string, args Value) (Value, error) {
	known := f.op(op)
	switch {
	case f.playback != nil:
		return f.playback.serve(f.ability, op, known, args)
	case f.recorder != nil:
		return f.recorder.record(ctx, f.inner, op, known.sentinels(), args)
	case known == nil || known.Handler == nil:
		return Value{}, fmt.Errorf("tape: ability %q has no handler for op %q", f.ability, op)
	}
	result, err := known.Handler(ctx, args)
	if err != nil {
		return Value{}, err
	}
	return result, nil
}

func (f *Frame) op(name string) *Op {
	for i := range f.ops {
		if f.ops[i].Name == name {
			return &f.ops[i]
		}
	}
	return nil
}

// fail returns err, which kept a call from being replayed, after failing any playback behind f with it.
func (f *Frame) fail(err error) error {
	for ; f != nil; f = f.inner {
		if f.playback != nil {
			f.playback.Fail(err)
		}
	}
	return err
}

func (op *Op) sentinels() []error {
	if op == nil {
		return nil
	}
	return op.Errors
}

// matchArgs returns the part of args that counts. op may be nil.
func (op *Op) matchArgs(args Value) (Value, error) {
	if op == nil || op.Match == nil {
		return args, nil
	}
	return op.Match(args)
}
