package httptape

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// LoadRecording returns the outbound calls of a recording that "reprise record" made, as
// a tape, and the options that redact a request as those were redacted. path is the
// recording's directory, such as .reprise/recordings/checkout, or its recording.jsonl.
//
// The entries keep their numbers, which are in the order in which the calls ended, so play
// a concurrent service's with [tape.ByRequest]. A call that went through a --dependency
// relay has the dependency's URL. One that was not captured whole fails the playback that
// reaches it. Statements to a database are left out, and so are connections that the recorder
// could not read. A recording with no HTTP call is an error, and so is one with a call in a
// protocol that this version does not know, which no playback could check.
//
// If the recording was made with record.redact_env, [Options.Secrets] has the values that
// those variables have now. Set them as the code under test needs before the call.
func LoadRecording(path string) (*tape.Tape, Options, error) {
	r, err := recording.Open(path, parseHTTPOnly)
	if err != nil {
		return nil, Options{}, fmt.Errorf("httptape: %w", err)
	}
	defer r.Close()
	calls, others, err := outboundCalls(r)
	if err != nil {
		return nil, Options{}, fmt.Errorf("httptape: %w", err)
	}
	recorded, err := tapeOf(r, calls, others)
	if err != nil {
		return nil, Options{}, fmt.Errorf("httptape: %s: %w", r.Path, err)
	}
	return recorded, Options{Redact: r.Paths, Keep: r.Keep, Secrets: r.Secrets(), MaxBody: r.MaxBody}, nil
}

// parseHTTPOnly leaves HTTP messages as JSON, which is what a tape holds.
func parseHTTPOnly(ability, op string, args, result value.Value) (*recording.Operation, error) {
	if !isHTTP(ability, op) {
		return nil, recording.ErrUnknownKind
	}
	return recording.NewOpaque(ability, op, args, result)
}

func isHTTP(ability, op string) bool { return ability == httpmsg.Ability && op == httpmsg.Op }

// bypassesHTTP reports whether op is a statement to a database, or stands for a connection that the recorder could not
// read. Neither passes through an HTTP transport.
func bypassesHTTP(op *recording.Operation) bool {
	scheme, _, _ := strings.Cut(op.Destination, "://")
	return slices.Contains([]string{"postgres", "redis", "tcp", "unix"}, scheme)
}

// outboundCalls returns a recording's HTTP calls, and counts its other outbound operations.
func outboundCalls(r *recording.Recording) (calls []tape.Entry, others int, err error) {
	relayed := map[string]bool{}
	for _, dependency := range r.Dependencies {
		relayed[httpmsg.NormalOrigin(dependency.URL)] = true
	}
	_, err = r.Visit(context.Background(), func(op *recording.Operation, line recording.Line) error {
		if op.Direction != recording.Out {
			return nil
		}
		if bypassesHTTP(op) {
			others++
			return nil
		}
		if !isHTTP(op.Exchange.Kind()) {
			return fmt.Errorf("%s: operation %d: %s", r.Path, op.Seq, op.Reason)
		}
		call, err := r.Entry(line)
		if err != nil {
			return err
		}
		if relayed[httpmsg.NormalOrigin(op.Destination)] {
			call.Args, err = redirect(call.Args, op.Destination)
			if err != nil {
				return fmt.Errorf("%s: operation %d: %w", r.Path, op.Seq, err)
			}
		}
		if op.State != recording.Complete {
			call.Result = tape.Value{}
			call.Err = unfinishedCall(op.State)
		}
		calls = append(calls, call)
		return nil
	})
	return calls, others, err
}

// redirect addresses a request that was sent to a relay to the dependency behind it.
func redirect(args tape.Value, dependency string) (tape.Value, error) {
	req, err := httpmsg.ParseRequest([]byte(args.String()))
	if err != nil {
		return tape.Value{}, err
	}
	req.URL = dependency + req.Target()
	req.Header = req.Header.Without("Host") // It names the relay.
	return tape.JSON(req.AppendJSON(nil))
}

// tapeOf returns a tape of the calls, unless the recording may lack some.
func tapeOf(r *recording.Recording, calls []tape.Entry, others int) (*tape.Tape, error) {
	switch {
	case r.Interrupted:
		return nil, errors.New("the recording was interrupted or is still running, so calls may be missing from it")
	case len(calls)+others != r.Summary.Outbound:
		return nil, fmt.Errorf("%w: it has %d outbound calls and its last line says %d",
			recording.ErrDamaged, len(calls)+others, r.Summary.Outbound)
	case r.Summary.Lost > 0:
		return nil, fmt.Errorf("the recording lost %d of its operations, so calls may be missing from it", r.Summary.Lost)
	case len(calls) == 0 && others > 0:
		return nil, errors.New("the recording has no outbound calls in HTTP; reprise inspect shows its others")
	case len(calls) == 0:
		return nil, errors.New("the recording has no outbound calls; " +
			"they are recorded by reprise record -- COMMAND, or with --dependency")
	}
	return tape.New(calls)
}

// unfinishedCall is the state of an operation that has no answer to give.
type unfinishedCall string

func (state unfinishedCall) Error() string {
	return fmt.Sprintf("its state in the recording is %q", string(state))
}

func (unfinishedCall) Is(target error) bool { return target == tape.ErrUnfinished }
