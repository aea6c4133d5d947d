package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/capture/har"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

const uncheckedRecordingWarning = "the recording is unchecked: the audit log has no record of it"

type exportCommand struct {
	*app
	dataDir string
	output  outputFlags
}

func newExportCommand(a *app) *cobra.Command {
	c := &exportCommand{app: a}
	cmd := &cobra.Command{
		Use:   "export RECORDING",
		Short: "Write a recording as a HAR file",
		Long: `Checks a recording against the audit log and writes it as HAR, to standard
output or to --output. Credentials stay redacted; other bodies and headers are
written in full. HAR holds only HTTP, so statements to a database are left out.`,
		Example: "  reprise export checkout --output checkout.har",
		Args:    arguments("the recording to export"),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	addDataDirFlag(cmd.Flags(), &c.dataDir)
	c.output.add(cmd.Flags())
	return cmd
}

func (c *exportCommand) run(ctx context.Context, name string) error {
	if c.output.path == "-" {
		return usagef("--output takes a file; leave it out to write to standard output")
	}
	recordings := catalog.New(c.dataDir, flagNames)
	r, err := recordings.Open(name)
	if err != nil {
		return err
	}
	defer r.Close()
	if _, err := os.Lstat(c.output.path); err == nil && !c.output.overwrite {
		return c.output.existsError()
	}
	checked, err := recordings.Verify(ctx, r)
	if err != nil {
		return err
	}
	if !checked {
		c.warn(uncheckedRecordingWarning)
	}
	if c.output.path == "" {
		return c.writeHAR(ctx, text.JSONWriter(c.stdout), r)
	}
	return c.writeFile(ctx, r)
}

func (c *exportCommand) writeFile(ctx context.Context, r *recording.Recording) error {
	if err := checkOutputPath("output", c.output.path); err != nil {
		return err
	}
	file, err := durable.Begin(c.output.path)
	if err != nil {
		return outcome.Storage(err)
	}
	defer file.Abort()
	if err := c.writeHAR(ctx, file, r); err != nil {
		return err
	}
	commit := file.CommitNew
	if c.output.overwrite {
		commit = file.Commit
	}
	if err := commit(); errors.Is(err, fs.ErrExist) {
		return c.output.existsError()
	} else if err != nil {
		return outcome.Storage(err)
	}
	c.notef("wrote %s", c.output.path)
	return nil
}

func (c *exportCommand) writeHAR(ctx context.Context, w io.Writer, r *recording.Recording) error {
	bar := c.progress("exporting", int64(r.Summary.Operations()))
	unsupported := 0
	var left leftOut
	operations := func(yield func(*recording.Operation, error) bool) {
		latest := r.Created
		for op, err := range r.Operations() {
			bar.add(1)
			if err == nil && ctx.Err() == nil && op.IsStatement() {
				left.add(op)
				continue
			}
			if !yield(op, cmp.Or(err, ctx.Err())) {
				return
			}
			if op != nil && !http1.Is(op) {
				unsupported++
			}
			if op != nil && op.Start.After(latest) {
				latest = op.Start
			}
		}
		for _, op := range left.operations() {
			if !yield(op, nil) {
				return
			}
		}
		if r.Summary.Lost > 0 {
			yield(lossOperation(r.Summary.Lost, latest), nil)
		}
	}
	_, err := har.Write(w, build.Version(), httpmsg.Limits(r.Limits()), operations)
	bar.stop()
	if left.total > 0 {
		c.warn("HAR holds only HTTP, so it leaves out " + text.Count(left.total, "statement") +
			"; a replay of the file cannot answer or check them\n" +
			"hint: to move the whole recording, copy its directory")
	}
	if unsupported > 0 {
		c.warn("HAR holds only HTTP; it lists " + text.Count(unsupported, "operation") +
			" as unsupported, without the messages")
	}
	if err != nil && !errors.Is(err, recording.ErrDamaged) {
		return outcome.Exit(outcome.ExitStorage, err)
	}
	return err
}

// leftOut describes the statements that a HAR file lacks.
type leftOut struct {
	total      int
	start, end time.Time
	databases  map[string]bool
}

func (l *leftOut) add(op *recording.Operation) {
	if l.total == 0 {
		l.databases = map[string]bool{}
	}
	if l.total == 0 || op.Start.Before(l.start) {
		l.start = op.Start
	}
	if end := op.Start.Add(op.Duration); end.After(l.end) {
		l.end = end
	}
	l.total++
	l.databases[op.Destination] = true
}

// operations returns what stands for the statements. An unsupported call to each database tells a replay why the copy
// fails without it. A loss keeps a replay that forwards to the databases from passing, with their writes unchecked.
func (l *leftOut) operations() (ops []*recording.Operation) {
	add := func(state recording.State, destination string) {
		ops = append(ops, &recording.Operation{
			Direction:   recording.Out,
			Destination: destination,
			Start:       l.start,
			Duration:    l.end.Sub(l.start),
			State:       state,
			Exchange:    new(http1.Exchange),
			Reason:      "the export to HAR left out " + text.Count(l.total, "statement"),
		})
	}
	for _, database := range slices.Sorted(maps.Keys(l.databases)) {
		add(recording.Unsupported, database)
	}
	if l.total > 0 {
		add(recording.AmbiguousLoss, "")
	}
	return ops
}

// lossOperation stands for the operations that the recorder lost.
// HAR has no place for their count, and without it a replay of the file could pass.
func lossOperation(lost int, at time.Time) *recording.Operation {
	return &recording.Operation{
		Direction: recording.In,
		Start:     at,
		State:     recording.AmbiguousLoss,
		Exchange:  new(http1.Exchange),
		Reason:    "the recorder lost " + text.Count(lost, "operation"),
	}
}
