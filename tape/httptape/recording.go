package httptape

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/text/textfile"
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
// reaches it. A recording with no outbound call is an error.
func LoadRecording(path string) (*tape.Tape, Options, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "recording.jsonl")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, Options{}, fmt.Errorf("httptape: %w", err)
	}
	defer file.Close()
	r := recordingReader{attachments: path + ".attachments"}
	recorded, err := r.read(bufio.NewReader(textfile.NewReader(file)))
	if err != nil {
		return nil, Options{}, fmt.Errorf("httptape: %s: %w", path, err)
	}
	return recorded, r.opts, nil
}

// A recordingReader reads the stored form itself, so that a program which imports this
// package does not import the code that captures traffic.
type recordingReader struct {
	attachments string

	opts       Options
	relayed    map[string]bool // the origins of explicit dependencies; nil before the header
	operations int
	ended      bool
	outbound   []tape.Entry
}

func (r *recordingReader) read(in *bufio.Reader) (*tape.Tape, error) {
	for number, more := 1, true; more; number++ {
		line, err := in.ReadBytes('\n')
		more = err == nil
		if !more && !errors.Is(err, io.EOF) {
			return nil, err
		}
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			continue
		}
		if err := r.line(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch {
	case !r.ended:
		return nil, errors.New("the recording was interrupted or is still running, so calls may be missing from it")
	case len(r.outbound) == 0:
		return nil, errors.New("the recording has no outbound calls; they are recorded by reprise record -- COMMAND, or with --dependency")
	}
	return tape.New(r.outbound)
}

func (r *recordingReader) line(line []byte) error {
	v, err := value.Parse(line)
	switch {
	case r.relayed == nil:
		return r.header(v)
	case err != nil:
		return err
	case r.ended:
		return errors.New("something follows the recording's last line")
	case !v.Field("kind").IsNil():
		return r.end(v)
	}
	r.operations++
	switch v.Field("direction").Text() {
	case "in":
		return nil
	case "out":
		return r.operation(line, v)
	}
	return errors.New(`an operation's direction must be "in" or "out"`)
}

func (r *recordingReader) header(v value.Value) error {
	switch format, _ := v.Field("format").Int64(); {
	case v.Field("kind").Text() != "recording" || format < 1:
		return errors.New("this is not a recording")
	case format > 1:
		return fmt.Errorf("the recording has format %d and this version of reprise reads up to 1; upgrade it", format)
	}
	for _, path := range v.Field("redact").Items() {
		r.opts.Redact = append(r.opts.Redact, path.Text())
	}
	for _, path := range v.Field("keep").Items() {
		r.opts.Keep = append(r.opts.Keep, path.Text())
	}
	r.opts.MaxBody, _ = v.Field("body_bytes").Int64()
	r.relayed = map[string]bool{}
	for _, dependency := range v.Field("dependencies").Items() {
		r.relayed[httpmsg.NormalOrigin(dependency.Field("url").Text())] = true
	}
	return nil
}

func (r *recordingReader) end(v value.Value) error {
	r.ended = true
	inbound, _ := v.Field("inbound").Int64()
	outbound, _ := v.Field("outbound").Int64()
	if int64(r.operations) != inbound+outbound || int64(len(r.outbound)) != outbound {
		return fmt.Errorf("the recording is damaged: it has %d operations and its last line says %d", r.operations, inbound+outbound)
	}
	if lost, _ := v.Field("lost").Int64(); lost > 0 {
		return fmt.Errorf("the recording lost %d of its operations, so calls may be missing from it", lost)
	}
	return nil
}

func (r *recordingReader) operation(line []byte, v value.Value) error {
	e, err := tape.ParseEntry(line)
	if err != nil {
		return err
	}
	err = e.Fetch(func(sum [sha256.Size]byte) ([]byte, error) {
		return os.ReadFile(filepath.Join(r.attachments, fmt.Sprintf("%x", sum)))
	})
	if err != nil {
		return err
	}
	if destination := v.Field("destination").Text(); r.relayed[httpmsg.NormalOrigin(destination)] {
		req, err := httpmsg.ParseRequest([]byte(e.Args.String()))
		if err != nil {
			return err
		}
		req.URL, req.Header = destination+req.Target(), req.Header.Without("Host") // It names the relay.
		if e.Args, err = tape.JSON(req.AppendJSON(nil)); err != nil {
			return err
		}
	}
	if state := v.Field("state").Text(); state != "complete" {
		e.Result, e.Err = tape.Value{}, notWhole(state)
	}
	r.outbound = append(r.outbound, e)
	return nil
}

// notWhole is the state of an operation that has no answer to give.
type notWhole string

func (state notWhole) Error() string {
	return fmt.Sprintf("its state in the recording is %q", string(state))
}

func (notWhole) Is(target error) bool { return target == tape.ErrUnfinished }
