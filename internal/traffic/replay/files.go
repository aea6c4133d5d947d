package replay

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
	"github.com/reprise/reprise/internal/traffic/snapshot"
)

// planFiles says what the copy's files are to be. It refuses a replay that could not begin from the snapshots.
func (r *run) planFiles(ctx context.Context) (files overlay.Options, err error) {
	names := r.opts.Names
	files.Protected = r.protected
	files.Mentions = slices.Concat(r.opts.Command[1:], []string{r.opts.Setup}, r.opts.Environ)
	for _, path := range r.opts.Writable {
		resolved, err := overlay.ResolveWritable(path)
		if err != nil {
			return files, names.Errorf("%s: %w", option.Writable, err)
		}
		files.Writable = append(files.Writable, resolved)
	}
	if len(r.rec.Snapshots) == 0 {
		return files, nil
	}
	first := r.rec.Snapshots[0].Path
	if r.opts.Isolate == IsolateNever {
		return files, outcome.Refusedf("the recording begins from a snapshot of %q, which only an isolated copy can be "+
			"given, so it cannot go with %s never", first, names.Of(option.Isolate))
	}
	if r.keyring == nil {
		return files, outcome.Refusedf("the recording begins from a snapshot of %q, which is encrypted under a key that "+
			"is not here\nhint: set %s to the key of the user who recorded it", first, secret.KeyVariable)
	}
	placement, err := snapshot.Place(r.rec, snapshot.Replay{
		Keyring:    r.keyring,
		Command:    r.opts.Command,
		Writable:   files.Writable,
		KeepOwners: r.opts.KeepRoot && os.Geteuid() == 0,
	})
	if err != nil {
		return files, outcome.Refusedf("%w", err)
	}
	files.Replaced = placement.Replaced
	files.Restore = func(stage *os.Root) error { return placement.Restore(ctx, stage) }
	return files, nil
}

// warnOfReadOnly names the read-only paths that the copy is likely to miss.
func (r *run) warnOfReadOnly(box *sandbox.Sandbox) {
	near := slices.DeleteFunc(slices.Clone(box.ReadOnly()), func(p overlay.ReadOnly) bool { return !p.Near })
	if len(near) > 0 {
		r.warnf("the copy cannot write %s", overlay.Summarize(near))
	}
}

// fileHints says how the copy's files may have made a replay go wrong. Call it before the sandbox is stopped.
func (r *run) fileHints(box *sandbox.Sandbox) (hints []string) {
	if !box.Isolated() {
		return nil
	}
	output := strings.ToLower(box.Output())
	printed := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(output, text) })
	}
	remedy := r.opts.Names.Sprintf("%s PATH lets it write the real files there", option.Writable)
	if err := box.FilesFull(); err != nil {
		hints = append(hints, fmt.Sprintf("%v; %s", err, remedy))
	}
	if readOnly := box.ReadOnly(); len(readOnly) > 0 && printed("read-only", "readonly", "erofs") {
		hints = append(hints, fmt.Sprintf("the copy cannot write %s; %s", overlay.Summarize(readOnly), remedy))
	}
	if box.SeesOuterProcesses() {
		hints = append(hints, sandbox.MaskedProcRemedy)
	}
	if printed("value too large for", "eoverflow") {
		hints = append(hints, r.opts.Names.Sprintf("a file with another owner or group than yours, or in such a "+
			"directory, can be copied on write only if reprise finds it first; put its absolute path in any environment "+
			"variable, or record with %s PATH", option.Snapshot))
	}
	return hints
}

// addFileHints gives the hints if the replay went wrong. They go into err if that is all that the user will see.
func (r *run) addFileHints(err error, report *Report, hints []string) error {
	for _, hint := range hints {
		if err != nil && !report.Executed {
			err = fmt.Errorf("%w\nhint: %s", err, hint)
		} else if err != nil || r.results.counts.Failed > 0 {
			r.results.hint(hint)
		}
	}
	return err
}
