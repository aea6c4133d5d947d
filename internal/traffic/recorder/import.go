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

// Import makes a recording from a file in any of the supported formats. name is for messages. If the file cannot be
// read, nothing is kept.
//
// Packets from a pipe may be a live capture that exists nowhere else, and Ctrl-C is the usual way to end one. So when
// ctx ends, what has been read from a pipe is kept, and the result is returned together with ctx's error.
func Import(
	ctx context.Context, t Target, name string, file io.Reader, progress func(operations int64),
) (*Result, error) {
	piped := !canSeek(file)
	if piped {
		pipe := readUntilCancelled(ctx, file)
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
	w, err := t.create(ctx, catalog.Options{Header: recording.Header{Source: source.format.source}})
	if err != nil {
		return nil, err
	}
	source.budget = w.Budget
	reading := ctx
	if piped && source.format.source != recording.HAR { // a partial HAR file is not valid JSON
		reading = context.WithoutCancel(ctx)
	}
	report, err := source.format.read(reading, source, w.Header.Limits(), func(op *recording.Operation) {
		w.Add(op)
		progress(1)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), outcome.Storage(w.Discard()))
	}
	cutShort := piped && ctx.Err() != nil
	report.ending.CutShort = cutShort
	result, err := finish(w, report.ending, report.notes)
	if cutShort && result != nil {
		kept := fmt.Errorf("%w; what was read from %s is kept as %q", ctx.Err(), name, result.Name)
		return result, errors.Join(kept, err)
	}
	if cutShort {
		return nil, errors.Join(ctx.Err(), err)
	}
	if errors.Is(err, ErrNothing) {
		err = fmt.Errorf("%s holds no HTTP traffic, so %w", name, err)
		if len(report.ending.SetAside) > 0 {
			err = fmt.Errorf("%w: no server answered any of its entries", err)
		}
		if len(report.notes) > 0 {
			err = fmt.Errorf("%w\n%s", err, strings.Join(report.notes, "\n"))
		}
	}
	if err == nil && t.ServicePort != 0 && result.Inbound == 0 {
		warning := fmt.Sprintf("no connection goes to port %d, so there is nothing to replay\n"+
			"hint: import it without %s; reprise inspect then shows the destinations",
			t.ServicePort, t.Names.Of(option.Port))
		result.Warnings = append(result.Warnings, warning)
	}
	if err == nil && t.ServicePort == 0 && result.Inbound == 0 && result.Statements > 0 {
		result.Warnings = append(result.Warnings, "it has statements and no request to the service, "+
			"so there is nothing to replay\nhint: capture the service's port too, as in 'tcp port 8080 or tcp port 5432'")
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

// readUntilCancelled returns a reader of pipe that ends when pipe does, or shortly after ctx does. The wait lets a
// program that got the same Ctrl-C flush what it has.
func readUntilCancelled(ctx context.Context, pipe io.Reader) io.ReadCloser {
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
