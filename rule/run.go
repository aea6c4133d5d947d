package rule

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// Options are the settings of a run. With the zero Options every effect fails and
// a checkpoint pauses.
type Options struct {
	Limits Limits

	// Frames returns the frame that answers an ability's effects, or nil. The abilities are http, file, clock,
	// random, model, service and checkpoint. The frames must enforce the rule's permissions themselves.
	Frames func(ability string) *tape.Frame

	// Trace, if set, is called for each statement, condition and assignment. It does not change the run.
	Trace func(Event)

	// Reserve, if set, lets runs share a memory budget. A run calls it before it first holds more
	// than 256 KiB, counting its input (text and decoded), values, effects, prints and the output's
	// JSON, and again before it outgrows what it last reserved. bytes is the run's new total: it
	// rises by a quarter or more each time, up to Limits.MemoryBytes plus the output's JSON.
	// Reserve may block. If it returns an error, the run has no result and Run returns that error.
	// Each run starts from nothing, and the caller releases the total when it is done with the result.
	// An [Input] that is already decoded is not counted.
	Reserve func(bytes int64) error
}

// InputError reports an input that was refused before the run started.
type InputError struct{ Err error }

func (e *InputError) Error() string { return "the input is refused: " + e.Err.Error() }
func (e *InputError) Unwrap() error { return e.Err }

// Run runs p on input, a JSON object. A rule that fails is a [Result] like any other.
// An error means that there is no result: the input was refused ([*InputError]), ctx
// ended, a playback had no answer, or Options.Reserve refused.
func (p *Program) Run(ctx context.Context, input []byte, opts Options) (*Result, error) {
	r, ok := p.runners.Get().(*Runner)
	if !ok {
		r = &Runner{program: p, machine: p.code.NewMachine()}
	}
	defer p.runners.Put(r)
	if err := r.configure(opts); err != nil {
		return nil, err
	}
	result, err := r.Run(ctx, input)
	if err != nil {
		return nil, err
	}
	return result.Clone(), nil
}

// Runner runs one program many times and reuses its memory, so that a typical run
// allocates nothing. It is not safe for concurrent use.
type Runner struct {
	program    *Program
	machine    *vm.Machine
	decoder    value.Decoder
	limits     Limits
	input      value.Value
	inputBytes int // of the text that input came from
	result     Result
}

// NewRunner returns a runner of p. It fails only on limits that cannot be used.
func (p *Program) NewRunner(opts Options) (*Runner, error) {
	r := &Runner{program: p, machine: p.code.NewMachine()}
	if err := r.configure(opts); err != nil {
		return nil, err
	}
	return r, nil
}

// configure sets the options for later runs.
func (r *Runner) configure(opts Options) error {
	limits, err := opts.Limits.Resolved()
	if err != nil {
		return err
	}
	r.limits = limits
	r.machine.Limits = vm.Limits{Instructions: limits.Instructions, Memory: limits.MemoryBytes, Nesting: limits.Nesting}
	r.machine.Frames = opts.Frames
	r.machine.Trace = nil
	r.machine.Reserve = opts.Reserve
	if opts.Trace != nil {
		r.machine.Trace = r.program.tracer(opts.Trace)
	}
	return nil
}

// Run is [Program.Run], except that the result lasts only until r runs again, and
// input must not change until then.
func (r *Runner) Run(ctx context.Context, input []byte) (*Result, error) {
	if err := checkInputSize(input, &r.limits); err != nil {
		return nil, err
	}
	if err := r.machine.Begin(value.AsString(input)); err != nil {
		return nil, err
	}
	r.input = value.Value{}
	r.inputBytes = len(input)
	decoded, err := decodeInput(&r.decoder, input, &r.machine.Arena, &r.limits)
	if err != nil {
		return nil, err
	}
	return r.run(ctx, decoded)
}

// RunInput is [Runner.Run] for an input that is already decoded.
func (r *Runner) RunInput(ctx context.Context, input *Input) (*Result, error) {
	if err := r.machine.Begin(""); err != nil {
		return nil, err
	}
	r.inputBytes = input.bytes
	return r.run(ctx, input.value)
}

func (r *Runner) run(ctx context.Context, input value.Value) (*Result, error) {
	r.input = input
	ended, err := r.machine.Run(ctx, input)
	result := &r.result
	if r.machine.WasLarge() {
		// Replacing the machine frees everything but the result's values before the output is encoded.
		// A new Result keeps the runner from holding on to a large output.
		result = new(Result)
		if err == nil {
			ended = new(*ended)
		}
		r.machine = r.machine.Fresh()
	}
	if misfit, ok := errors.AsType[*types.Misfit](err); ok {
		return nil, &InputError{misfit}
	} else if err != nil {
		return nil, err
	}
	result.fill(r.program, ended, r.inputBytes)
	return result, nil
}

// Release frees the last run's decoded input if its text was a megabyte or more, so that the memory is available
// while the caller handles the result. The result stays valid, but [Runner.AppendInput] must not be called until
// the next run.
func (r *Runner) Release() {
	if r.inputBytes >= heap.Large {
		r.input = value.Value{}
		r.inputBytes = 0
		r.decoder = value.Decoder{}
		r.machine = r.machine.Fresh()
	}
}

// AppendInput appends the canonical JSON of the input of the current run, or of the last run if none is in progress.
func (r *Runner) AppendInput(dst []byte) []byte {
	if r.inputBytes >= heap.Large {
		dst = heap.Grow(dst, int(value.JSONLength(r.input)))
	}
	return value.AppendJSON(dst, r.input)
}

// Input is a decoded input, for giving to many runs or many programs. It never changes.
type Input struct {
	value value.Value
	bytes int
}

// decoders is shared so that inputs with the same keys get the same shape, which the VM's caches compare by pointer.
var decoders = sync.Pool{New: func() any { return new(value.Decoder) }}

// ParseInput decodes a JSON object, which it does not retain. Its error is an [*InputError].
func ParseInput(data []byte, limits Limits) (*Input, error) {
	limits, err := limits.Resolved()
	if err != nil {
		return nil, err
	}
	if err := checkInputSize(data, &limits); err != nil {
		return nil, err
	}
	d := decoders.Get().(*value.Decoder)
	defer decoders.Put(d)
	v, err := decodeInput(d, append([]byte(nil), data...), new(value.Arena), &limits)
	if err != nil {
		return nil, err
	}
	return &Input{v, len(data)}, nil
}

// CheckInput returns the [*InputError] that a run of p on input would give, or nil. It runs nothing.
func (p *Program) CheckInput(input []byte, limits Limits) error {
	parsed, err := ParseInput(input, limits)
	if err != nil {
		return err
	}
	if misfit := p.code.Refusal(parsed.value); misfit != nil {
		return &InputError{misfit}
	}
	return nil
}

// JSON returns the input's canonical text.
func (in *Input) JSON() []byte { return value.AppendJSON(nil, in.value) }

func checkInputSize(data []byte, limits *Limits) error {
	if int64(len(data)) > limits.InputBytes {
		return &InputError{fmt.Errorf("it is larger than %d bytes (limits.input_bytes)", limits.InputBytes)}
	}
	return nil
}

func decodeInput(d *value.Decoder, data []byte, arena *value.Arena, limits *Limits) (value.Value, error) {
	d.Bounded = true
	d.Tagged = true
	d.MaxDepth = limits.Nesting
	d.MaxMembers = vm.Limits{Memory: limits.MemoryBytes}.Members()
	v, err := d.Decode(data, arena)
	switch {
	case err == nil && v.Kind() == value.KindRecord:
		return v, nil
	case err == nil:
		err = fmt.Errorf(`it must be a JSON object, such as {"amount": 100}, not %s`, jsonKinds[v.Kind()])
	case errors.Is(err, value.ErrTooMany):
		const message = "its lists and records have more than %d members, " +
			"which would take more than %d bytes (limits.memory_bytes)"
		err = fmt.Errorf(message, d.MaxMembers, limits.MemoryBytes)
	case errors.Is(err, value.ErrTooDeep):
		err = fmt.Errorf("it is nested more than %d levels deep (limits.nesting)", limits.Nesting)
	}
	return v, &InputError{err}
}

var jsonKinds = [...]string{"null", "a boolean", "a number", "a string", "an array"}
