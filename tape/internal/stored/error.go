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

// Marks that stand in an error's list of names without being a sentinel's.
const (
	markTimeout = "timeout"
	markPanic   = "panic"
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
	names   []string // of the sentinels that it matches, and marks
	causes  []error  // the live error, or an op's own sentinels; never stored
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
func (e *Error) Timeout() bool { return slices.Contains(e.names, markTimeout) }

// Temporary completes net.Error.
func (e *Error) Temporary() bool { return e.Timeout() }

// Capture fixes what err says and which sentinels it matches, of the well-known
// ones and of own. The result still wraps err.
func Capture(err error, own []error) *Error {
	e := &Error{message: fmt.Sprint(err), causes: []error{err}} // fmt survives a nil receiver
	if inner, ok := errors.AsType[*Error](err); ok {
		e.names = slices.Clone(inner.names)
	}
	for _, s := range sentinels {
		if errors.Is(err, s.err) {
			e.names = append(e.names, s.name)
		}
	}
	for _, s := range own {
		if errors.Is(err, s) {
			e.names = append(e.names, ownName(s))
		}
	}
	var timeout interface{ Timeout() bool }
	if errors.As(err, &timeout) && timeout.Timeout() {
		e.names = append(e.names, markTimeout)
	}
	slices.Sort(e.names)
	e.names = slices.Compact(e.names)
	return e
}

// ownName is quoted, so that it cannot be the name of a well-known sentinel.
func ownName(sentinel error) string { return strconv.Quote(sentinel.Error()) }

// Panic is the error that stands for a handler's panic.
func Panic(recovered any) *Error {
	return &Error{message: fmt.Sprint("panic: ", recovered), names: []string{markPanic}}
}

// Panicked reports whether e stands for a panic.
func (e *Error) Panicked() bool { return slices.Contains(e.names, markPanic) }

// Detached returns what e would decode to if its message were message.
func (e *Error) Detached(message string) *Error {
	return &Error{message: message, names: e.names}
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
		if !slices.Contains(e.names, ownName(s)) {
			continue
		}
		if e.message == s.Error() {
			return s
		}
		served = &Error{e.message, e.names, append(slices.Clip(served.causes), s)}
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

// Value returns the stored form, {"is":[NAME...],"message":BYTES}.
func (e *Error) Value() value.Value {
	message := value.Field{Key: "message", Value: Bytes(e.message)}
	if len(e.names) == 0 {
		return value.Record(message)
	}
	names := make([]value.Value, len(e.names))
	for i, name := range e.names {
		names[i] = value.Text(name)
	}
	return value.Record(value.Field{Key: "is", Value: value.List(names)}, message)
}

// ParseError reverses [Error.Value].
func ParseError(v value.Value) (*Error, error) {
	message, ok := ParseBytes(v.Field("message"))
	if !ok {
		return nil, errors.New(`an error must be an object with a "message"`)
	}
	e := &Error{message: message}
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
