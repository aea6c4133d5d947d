package tape

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Func returns fn as an effect: through a [Recorder] it calls fn and records the call,
// and through a [Playback] it answers from the tape, so fn may then be nil.
//
// Arguments and results pass through JSON as [Marshal] describes, even while
// recording. So fn cannot act on anything that the tape does not hold, and the
// caller sees the same result live and replayed. When fn fails, the result is zero.
//
// List in errs the errors of your own that [errors.Is] or [errors.As] should still find
// after the tape has been saved and loaded; see [Op.Errors].
func Func[A, R any](
	d Deck, ability, op string, fn func(context.Context, A) (R, error), errs ...error,
) func(context.Context, A) (R, error) {
	typed := Handle(op, fn)
	typed.Errors = errs
	frame := d.Wrap(NewFrame(ability, typed))
	return func(ctx context.Context, args A) (R, error) { return Call[R](ctx, frame, op, args) }
}

// Handle returns an op that decodes its arguments with [As], calls fn and encodes the
// result with [Marshal].
func Handle[A, R any](name string, fn func(context.Context, A) (R, error)) Op {
	if fn == nil {
		return Op{Name: name}
	}
	return Op{Name: name, Handler: func(ctx context.Context, args Value) (Value, error) {
		decoded, err := As[A](args)
		if err != nil {
			return Value{}, fmt.Errorf("the arguments of %s: %w", name, err)
		}
		result, err := fn(ctx, decoded)
		if err != nil {
			return Value{}, err
		}
		encoded, err := Marshal(result)
		if err != nil {
			return Value{}, fmt.Errorf("the result of %s: %w", name, err)
		}
		return encoded, nil
	}}
}

// Call is [Frame.Call] with the arguments encoded by [Marshal] and the result decoded
// by [As]. Only the result's type need be given: Call[Quote](ctx, frame, "quote", order).
//
// A recorded result that no longer decodes as R fails the playback, like a mismatch.
func Call[R, A any](ctx context.Context, f *Frame, op string, args A) (R, error) {
	var zero R
	encoded, err := Marshal(args)
	if err != nil {
		return zero, f.fail(fmt.Errorf("the arguments of %s: %w", op, err))
	}
	result, err := f.Call(ctx, op, encoded)
	if err != nil {
		return zero, err
	}
	decoded, err := As[R](result)
	if err != nil {
		return zero, f.fail(fmt.Errorf("the result of %s: %w", op, err))
	}
	return decoded, nil
}

// Marshal returns v as JSON, copied. A [Value] is returned as it is, which is how an
// opaque value passes through the typed helpers.
//
// Struct tags and marshalling methods work as in encoding/json, and unexported fields
// are left out. A value that JSON cannot hold exactly is an error: a string that is not UTF-8 (use
// []byte), NaN, a struct with only unexported fields (use [Opaque]).
func Marshal[T any](v T) (Value, error) {
	if v, ok := any(v).(Value); ok {
		return v, nil
	}
	text, err := json.Marshal(v, jsonOptions)
	if err != nil {
		return Value{}, fmt.Errorf("tape: %w", err)
	}
	return JSON(text)
}

// As returns v as a T: a fresh copy if v is JSON, and the value itself if v is opaque.
// A number that is decoded into an interface is a json.Number, never a float64.
func As[T any](v Value) (T, error) {
	var out T
	if p, ok := any(&out).(*Value); ok {
		*p = v
		return out, nil
	}
	switch ref := v.ref.(type) {
	case opaque:
		typed, ok := ref.v.(T)
		if !ok && ref.v != nil {
			return out, fmt.Errorf("tape: the opaque value is a %T, not a %v", ref.v, reflect.TypeFor[T]())
		}
		return typed, nil
	case rendering:
		return out, ErrAuditOnly
	}
	if err := json.Unmarshal([]byte(v.String()), &out, jsonOptions); err != nil {
		var zero T
		return zero, fmt.Errorf("tape: %w", err)
	}
	return out, nil
}

// MarshalJSON returns v's canonical text. It is an error if v is not JSON.
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.IsJSON() {
		return nil, fmt.Errorf("tape: %s has no JSON form", excerpt(v.String()))
	}
	return []byte(v.String()), nil
}

// UnmarshalJSON sets v to the value that text denotes.
func (v *Value) UnmarshalJSON(text []byte) (err error) {
	*v, err = JSON(text)
	return err
}

// jsonOptions keep the behaviour of encoding/json wherever that loses no information.
var jsonOptions = json.JoinOptions(
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	jsonv1.FormatDurationAsNano(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
	jsonv1.StringifyWithLegacySemantics(true),
	json.WithMarshalers(json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return stdjson.Marshal(n) })),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(func(text []byte, n *stdjson.Number) error { return stdjson.Unmarshal(text, n) }),
		json.UnmarshalFromFunc(exactNumber),
	)),
)

func exactNumber(dec *jsontext.Decoder, into *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := dec.ReadValue()
	*into = stdjson.Number(text)
	return err
}
