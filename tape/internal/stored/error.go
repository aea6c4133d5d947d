// Package stored gives the forms that errors and bytes take on a tape. Package
// tape and its adapters share them.
package stored

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/reprise/reprise/internal/value"
)

// ErrUnfinished is exported as tape.ErrUnfinished.
var ErrUnfinished = errors.New("tape: the call had not returned when the tape was captured")

// Names that an error's list can hold besides those of sentinels.
const (
	nameTimeout = "timeout"
	namePanic   = "panic"
)

// sentinels are the errors that survive a round trip through a file. The names
// are part of the stored form: add to them, never change one.
var sentinels = []struct {
	name string
	err  error
}{
	{"context.Canceled", context.Canceled},
	{"context.DeadlineExceeded", context.DeadlineExceeded},
	{"driver.ErrBadConn", driver.ErrBadConn},
	{"errors.ErrUnsupported", errors.ErrUnsupported},
	{"fs.ErrClosed", fs.ErrClosed},
	{"fs.ErrExist", fs.ErrExist},
	{"fs.ErrInvalid", fs.ErrInvalid},
	{"fs.ErrNotExist", fs.ErrNotExist},
	{"fs.ErrPermission", fs.ErrPermission},
	{"io.EOF", io.EOF},
	{"io.ErrClosedPipe", io.ErrClosedPipe},
	{"io.ErrShortWrite", io.ErrShortWrite},
	{"io.ErrUnexpectedEOF", io.ErrUnexpectedEOF},
	{"net.ErrClosed", net.ErrClosed},
	{"os.ErrDeadlineExceeded", os.ErrDeadlineExceeded},
	{"sql.ErrConnDone", sql.ErrConnDone},
	{"sql.ErrNoRows", sql.ErrNoRows},
	{"sql.ErrTxDone", sql.ErrTxDone},
	{"syscall.ECONNREFUSED", syscall.ECONNREFUSED},
	{"syscall.ECONNRESET", syscall.ECONNRESET},
	{"syscall.EPIPE", syscall.EPIPE},
	{"tape.ErrUnfinished", ErrUnfinished},
}

// Error is an error as a tape holds it. It is not changed once it is shared.
type Error struct {
	message string
	names   []string    // of the sentinels that it matches, with nameTimeout or namePanic
	typed   value.Value // null, or the fields of the op's own error types, by type name
	causes  []error     // the live error, or an op's own sentinels; never stored
}

func (e *Error) Error() string { return e.message }

// Unwrap lets errors.As find the live error in the process that recorded it.
func (e *Error) Unwrap() []error { return e.causes }

// Is reports whether the live error matched target, a well-known sentinel.
func (e *Error) Is(target error) bool {
	for _, s := range sentinels {
		if s.err == target { //nolint:errorlint // An Is method compares shallowly.
			return slices.Contains(e.names, s.name)
		}
	}
	return false
}

// Timeout reports whether the live error was a timeout, as net.Error does.
func (e *Error) Timeout() bool { return slices.Contains(e.names, nameTimeout) }

// Temporary completes net.Error.
func (e *Error) Temporary() bool { return e.Timeout() }

// Capture records err's message and which sentinels it matches, of the well-known
// ones and of own. The result still wraps err.
func Capture(err error, own []error) *Error {
	e := &Error{message: message(err), causes: []error{err}}
	if inner, ok := errors.AsType[*Error](err); ok {
		e.names = slices.Clone(inner.names)
		e.typed = inner.typed
	}
	for _, s := range sentinels {
		if errors.Is(err, s.err) {
			e.names = append(e.names, s.name)
		}
	}
	for _, s := range own {
		if standsForType(s) {
			if fields, ok := fieldsOf(err, s); ok {
				e.typed = e.typed.With(typeName(s), fields)
			}
		} else if errors.Is(err, s) {
			e.names = append(e.names, ownName(s))
		}
	}
	var timeout interface{ Timeout() bool }
	if errors.As(err, &timeout) && timeout.Timeout() {
		e.names = append(e.names, nameTimeout)
	}
	slices.Sort(e.names)
	e.names = slices.Compact(e.names)
	return e
}

// message returns err.Error(), even if that panics, as on a nil receiver. It avoids %v, to
// which some errors add more than their message.
func message(err error) (text string) {
	defer func() {
		if recover() != nil {
			text = fmt.Sprint(err)
		}
	}()
	return err.Error()
}

// ownName is quoted, so that it cannot be the name of a well-known sentinel.
func ownName(sentinel error) string { return strconv.Quote(sentinel.Error()) }

// Panic is the error that stands for a handler's panic.
func Panic(recovered any) *Error {
	return &Error{message: fmt.Sprint("panic: ", recovered), names: []string{namePanic}}
}

// Panicked reports whether e stands for a panic.
func (e *Error) Panicked() bool { return slices.Contains(e.names, namePanic) }

// Detached returns a copy of e that has the given message and does not wrap the live error, as if it had been loaded.
func (e *Error) Detached(message string) *Error {
	return &Error{message: message, names: e.names, typed: e.typed}
}

// Serve returns the error for a caller that knows the sentinels own. An error that
// was nothing but a sentinel is that sentinel again, so that err == io.EOF holds.
func (e *Error) Serve(own []error) error {
	for _, s := range sentinels {
		if slices.Contains(e.names, s.name) && e.message == s.err.Error() {
			return s.err
		}
	}
	served := e
	for _, s := range own {
		if standsForType(s) {
			s = rebuild(e.typed.Field(typeName(s)), s)
			if s == nil {
				continue
			}
		} else if !slices.Contains(e.names, ownName(s)) {
			continue
		}
		served = &Error{message: e.message, names: e.names, typed: e.typed, causes: append(slices.Clip(served.causes), s)}
		if e.message == message(s) && len(e.names)+e.typed.Len() == 1 {
			return s
		}
	}
	return served
}

// Of returns err as a tape holds it.
func Of(err error) *Error {
	if e, ok := err.(*Error); ok { //nolint:errorlint // A wrapper has a message of its own.
		return e
	}
	return Capture(err, nil)
}

// Value returns the stored form, {"as":{TYPE:FIELDS...},"is":[NAME...],"message":BYTES}.
func (e *Error) Value() value.Value {
	v := value.Record(value.Field{Key: "message", Value: Bytes(e.message)})
	if !e.typed.IsNil() {
		v = v.With("as", e.typed)
	}
	if len(e.names) == 0 {
		return v
	}
	names := make([]value.Value, len(e.names))
	for i, name := range e.names {
		names[i] = value.Text(name)
	}
	return v.With("is", value.List(names))
}

// ParseError reverses [Error.Value].
func ParseError(v value.Value) (*Error, error) {
	message, ok := ParseBytes(v.Field("message"))
	if !ok {
		return nil, errors.New(`an error must be an object with a "message"`)
	}
	e := &Error{message: message, typed: v.Field("as")}
	if kind := e.typed.Kind(); kind != value.KindNil && kind != value.KindRecord {
		return nil, errors.New(`an error's "as" must be an object`)
	}
	names := v.Field("is")
	if names.Kind() == value.KindNil {
		return e, nil
	}
	if names.Kind() != value.KindList {
		return nil, errors.New(`an error's "is" must be an array of names`)
	}
	for _, name := range names.Items() {
		if name.Kind() != value.KindText {
			return nil, errors.New(`an error's "is" must be an array of names`)
		}
		e.names = append(e.names, name.Text())
	}
	return e, nil
}

// MarshalJSON gives the stored form, for an error that is part of a result.
func (e *Error) MarshalJSON() ([]byte, error) { return value.AppendJSON(nil, e.Value()), nil }

// UnmarshalJSON reverses [Error.MarshalJSON].
func (e *Error) UnmarshalJSON(text []byte) error {
	v, err := value.Parse(text)
	if err != nil {
		return err
	}
	parsed, err := ParseError(v)
	if err == nil {
		*e = *parsed
	}
	return err
}
