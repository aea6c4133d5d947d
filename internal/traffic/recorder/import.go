package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture/pcapfile"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/option"
)

// Import makes a recording of a file in any of the formats.
// name is for messages. If the file cannot be read, nothing is kept.
//
// Packets from a pipe may be a live capture, which exists nowhere else and which Ctrl-C is the usual way to end.
// So when ctx ends, what has come is kept, and the result comes with ctx's error.
func Import(ctx context.Context, t Target, name string, file io.Reader, progress func(operations int64)) (*Result, error) {
	piped := !canSeek(file)
	if piped {
		pipe := endSoonAfter(ctx, file)
		defer pipe.Close()
		file = pipe
	}
	source, err := openFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	source.port = t.ServicePort
	if source.port != 0 && source.format.source != pcapfile.Source {
		return nil, fmt.Errorf("%s is a %s file, and %s is for packet captures",
			name, source.format.name, t.Names.Of(option.Port))
	}
	w, err := t.create(catalog.Options{Header: recording.Header{Source: source.format.source}})
	if err != nil {
		return nil, err
	}
	reading := ctx
	if piped && source.format.source != recording.HAR { // part of a HAR file is no HAR file
		reading = context.WithoutCancel(ctx)
	}
	notes, err := source.format.read(reading, source, w.Header.Limits(), func(op *recording.Operation) {
		w.Add(op)
		progress(1)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), outcome.Storage(w.Discard()))
	}
	cutShort := piped && ctx.Err() != nil
	result, err := finish(w, catalog.Ending{CutShort: cutShort}, notes)
	if cutShort && result != nil {
		return result, errors.Join(fmt.Errorf("%w; what had come from %s is kept as %q", ctx.Err(), name, result.Name), err)
	} else if cutShort {
		return nil, errors.Join(ctx.Err(), err)
	}
	if errors.Is(err, ErrNothing) {
		err = fmt.Errorf("%s holds no HTTP traffic, so %w", name, err)
		if len(notes) > 0 {
			err = fmt.Errorf("%w\n%s", err, strings.Join(notes, "\n"))
		}
	}
	if err == nil && t.ServicePort != 0 && result.Inbound == 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("no connection goes to port %d, so there is nothing to replay\n"+
			"hint: import it without %s; reprise inspect then shows the destinations", t.ServicePort, t.Names.Of(option.Port)))
	}
	return result, err
}

func canSeek(file io.Reader) bool {
	seeker, ok := file.(io.Seeker)
	if !ok {
		return false
	}
	_, err := seeker.Seek(0, io.SeekCurrent)
	return err == nil
}

// endSoonAfter returns what a pipe gives until it ends, or until shortly after ctx does.
// The wait lets a program that got the same Ctrl-C flush what it has.
func endSoonAfter(ctx context.Context, pipe io.Reader) io.ReadCloser {
	const wait = 2 * time.Second
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(wait, func() { _ = w.Close() }) })
	go func() {
		defer stop()
		_, err := io.Copy(w, pipe)
		w.CloseWithError(err)
	}()
	return r
}
