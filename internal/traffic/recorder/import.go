package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/internal/traffic/capture/pcapfile"
	"github.com/reprise/reprise/internal/traffic/failure"
	"github.com/reprise/reprise/internal/traffic/recording"
)

// Import makes a recording of a file in any of the formats.
// name is for messages. If the file cannot be read, nothing is kept.
func Import(ctx context.Context, t Target, name string, file io.Reader, progress func(operations int64)) (*Result, error) {
	source, err := openFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if source.port = t.ServicePort; source.port != 0 && source.format.source != pcapfile.Source {
		return nil, fmt.Errorf("%s is a %s file, and --port is for packet captures", name, source.format.name)
	}
	w, err := t.create(recording.Options{Header: recording.Header{Source: source.format.source}})
	if err != nil {
		return nil, err
	}
	notes, err := source.format.read(ctx, source, w.Header.Limits(), func(op *recording.Operation) {
		w.Add(op)
		progress(1)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), failure.Trouble(w.Discard()))
	}
	result, err := finish(w, recording.Ending{}, notes)
	if errors.Is(err, ErrNothing) {
		err = fmt.Errorf("%s holds no HTTP traffic, so %w", name, err)
		if len(notes) > 0 {
			err = fmt.Errorf("%w\n%s", err, strings.Join(notes, "\n"))
		}
	}
	if err == nil && t.ServicePort != 0 && result.Inbound == 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("no connection goes to port %d, so there is nothing to replay\nhint: import it without --port; reprise inspect then shows the destinations", t.ServicePort))
	}
	return result, err
}
