// Package recorder makes recordings: of a live service with [Record], and from a
// file that another tool made with [Import].
package recorder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture/live"
)

// ErrNothing is wrapped when there was no traffic. Other errors have the kinds of package failure.
var ErrNothing = outcome.Exit(outcome.ExitInconclusive, errors.New("nothing was recorded"))

// Target says where a new recording goes and what is kept out of it.
type Target struct {
	Catalog   recording.Catalog
	Name      string // empty makes one up
	Overwrite bool
	Settings  config.Record
	// ServicePort, for a packet capture, makes the connections to any other port outbound.
	ServicePort uint16
}

// Result describes a recording that was kept.
type Result struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	recording.Summary
	// Warnings say what the capture lacks, and what to do about it.
	Warnings []string `json:"warnings,omitempty"`
}

func (t Target) redaction() (recording.Redaction, error) {
	r := recording.Redaction{Paths: t.Settings.Redact, Keep: t.Settings.Keep, Env: t.Settings.RedactEnv, MaxHead: t.Settings.HeadBytes, MaxBody: t.Settings.BodyBytes}
	if r.MaxHead < 0 || r.MaxBody < 0 {
		return r, errors.New("record.head_bytes and record.body_bytes cannot be negative")
	}
	if unset := r.Unset(); len(unset) > 0 {
		// It is not quoted, since a secret may have been put there by mistake.
		return r, fmt.Errorf("record.redact_env: entry %d must name an environment variable that holds %d characters or more",
			slices.Index(r.Env, unset[0])+1, recording.MinSecret)
	}
	if _, err := r.NewRedactor(); err != nil {
		return r, fmt.Errorf("record.redact or record.keep: %w", err)
	}
	return r, nil
}

// CheckSettings returns the error that these settings would give a new recording.
func CheckSettings(settings config.Record) error {
	_, err := Target{Settings: settings}.redaction()
	return errors.Join(err, live.CheckRing(settings.RingBytes))
}

// create starts the recording, with the name and redaction added to opts.
func (t Target) create(opts recording.Options) (w *recording.Writer, err error) {
	if opts.Header.Redaction, err = t.redaction(); err != nil {
		return nil, err
	}
	opts.Name, opts.Overwrite = t.Name, t.Overwrite
	switch w, err = t.Catalog.Create(opts); {
	case errors.Is(err, recording.ErrExists) && !t.Overwrite:
		return nil, fmt.Errorf("%w\nhint: choose another --name, or add --overwrite to replace one that has ended", err)
	case errors.Is(err, recording.ErrExists), errors.Is(err, recording.ErrBadName):
		return nil, err
	}
	return w, outcome.Storage(err)
}

// finish keeps the recording unless it is empty. A result may come with an error.
func finish(w *recording.Writer, end recording.Ending, notes []string) (*Result, error) {
	if w.Added()+end.Lost == 0 {
		return nil, errors.Join(ErrNothing, outcome.Storage(w.Discard()))
	}
	summary, err := w.Finish(end)
	for _, path := range w.UnusedPaths() {
		notes = append(notes, fmt.Sprintf("record.redact: %s named nothing; if it is misspelt, the recording holds what it was meant to remove", path))
	}
	return &Result{w.Name, w.Header.ID, summary, notes}, outcome.Storage(err)
}
