// Package recorder makes recordings. [Record] records a live service through a relay, [RecordInKernel] records one with
// eBPF, and [Import] reads a file that another tool made.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture/live"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/snapshot"
)

// ErrNothing is wrapped when there was no traffic.
var ErrNothing = outcome.Exit(outcome.ExitInconclusive, errors.New("nothing was recorded"))

// Target says where a new recording goes and what is kept out of it.
type Target struct {
	Catalog   catalog.Catalog
	Name      string // if empty, one is generated
	Overwrite bool
	Settings  Settings
	Names     option.Names // for messages and hints
	// ServicePort, for a packet capture, makes the connections to any other port outbound.
	ServicePort uint16
}

// Settings say what is kept of the traffic. Messages refer to them by their keys in the [record] table.
type Settings struct {
	recording.Redaction
	Direct []string // hosts whose TLS is passed through without being decrypted
	// Snapshots are the paths whose state is kept, if the recorder starts the service.
	Snapshots []string
	RingBytes int64 // the size of the kernel's buffer for eBPF capture; zero is the default
}

// Result describes a recording that was kept.
type Result struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	recording.Summary
	// Warnings say what the capture lacks, and what to do about it.
	Warnings []string `json:"warnings,omitempty"`
}

// Check returns the error that the settings would give a new recording.
func (s Settings) Check() error {
	return errors.Join(s.checkRedaction(), live.CheckRing(s.RingBytes))
}

func (s Settings) checkRedaction() error {
	if s.MaxHead < 0 || s.MaxBody < 0 {
		return errors.New("record.head_bytes and record.body_bytes cannot be negative")
	}
	if unset := s.Unset(); len(unset) > 0 {
		// It is not quoted, since a secret may have been put there by mistake.
		return fmt.Errorf("record.redact_env: entry %d must name an environment variable that holds "+
			"%d characters or more", slices.Index(s.Env, unset[0])+1, recording.MinSecret)
	}
	if _, err := catalog.NewRedactor(s.Redaction); err != nil {
		return fmt.Errorf("record.redact or record.keep: %w", err)
	}
	return nil
}

// chooseSnapshots returns the paths to keep for a service that command starts. With no command there are none.
func (t Target) chooseSnapshots(command []string) ([]snapshot.Source, error) {
	if command == nil {
		return nil, nil
	}
	sources, err := snapshot.Choose(t.Settings.Snapshots, command)
	if err != nil {
		return nil, t.Names.Errorf("%s: %w", option.Snapshot, err)
	}
	return sources, nil
}

// create starts the recording, with the name and redaction added to opts.
func (t Target) create(ctx context.Context, opts catalog.Options) (*catalog.Writer, error) {
	if err := t.Settings.checkRedaction(); err != nil {
		return nil, err
	}
	opts.Header.Redaction = t.Settings.Redaction
	opts.Name = t.Name
	opts.Overwrite = t.Overwrite
	w, err := t.Catalog.CreateContext(ctx, opts)
	switch {
	case errors.Is(err, catalog.ErrExists) && !t.Overwrite:
		return nil, fmt.Errorf("%w\nhint: choose another %s, or add %s to replace one that has ended",
			err, t.Names.Of(option.Name), t.Names.Of(option.Overwrite))
	case errors.Is(err, catalog.ErrExists), errors.Is(err, catalog.ErrBadName):
		return nil, err
	}
	return w, outcome.Storage(err)
}

// finish keeps the recording unless it is empty. A result may come with an error.
func finish(w *catalog.Writer, end catalog.Ending, notes []string) (*Result, error) {
	if w.Added()+end.Lost == 0 {
		return nil, errors.Join(ErrNothing, outcome.Storage(w.Discard()))
	}
	summary, err := w.Finish(end)
	notes = append(notes, w.Warnings()...)
	for _, path := range w.UnusedPaths() {
		notes = append(notes, fmt.Sprintf("record.redact: %s matched nothing; "+
			"if it is misspelt, the recording holds what it was meant to remove", path))
	}
	return &Result{Name: w.Name, ID: w.Header.ID, Summary: summary, Warnings: notes}, outcome.Storage(err)
}
