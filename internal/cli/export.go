package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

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

func newExportCommand(a *app) *cobra.Command {
	var (
		dataDir, output string
		overwrite       bool
	)
	cmd := &cobra.Command{
		Use:   "export RECORDING",
		Short: "Write a recording as a HAR file",
		Long: `Checks a recording against the audit log and writes it as HAR, to standard
output or to --output. Credentials stay redacted; other bodies and headers are
written whole.`,
		Example: "  reprise export checkout --output checkout.har",
		Args:    arguments("the recording to export"),
	}
	addDataDirFlag(cmd.Flags(), &dataDir)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `file`")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace the file if it exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		recordings := catalog.New(dataDir, flagNames)
		r, err := recordings.Open(args[0])
		if err != nil {
			return err
		}
		defer r.Close()
		toFile, exists := output != "" && output != "-", usagef("%s exists; add --overwrite to replace it", output)
		if _, err := os.Lstat(output); err == nil && toFile && !overwrite {
			return exists
		}
		if checked, err := recordings.Verify(cmd.Context(), r); err != nil {
			return err
		} else if !checked {
			a.notef("warning: the recording is unchecked: the audit log has no record of it")
		}
		if !toFile {
			return a.export(cmd.Context(), text.JSONWriter(a.stdout), r)
		}
		if err := notAnInput("output", output); err != nil {
			return err
		}
		file, err := durable.Begin(output)
		if err != nil {
			return outcome.Exit(outcome.ExitStorage, err)
		}
		defer file.Abort()
		if err := a.export(cmd.Context(), file, r); err != nil {
			return err
		}
		commit := file.CommitNew
		if overwrite {
			commit = file.Commit
		}
		if err := commit(); errors.Is(err, fs.ErrExist) {
			return exists
		} else if err != nil {
			return outcome.Exit(outcome.ExitStorage, err)
		}
		a.notef("wrote %s", output)
		return nil
	}
	return cmd
}

func (a *app) export(ctx context.Context, w io.Writer, r *recording.Recording) error {
	bar := a.progress("exporting", int64(r.Summary.Operations()))
	defer bar.stop()
	unsupported := 0
	_, err := har.Write(w, build.Version(), httpmsg.Limits(r.Limits()), func(yield func(*recording.Operation, error) bool) {
		last := r.Created
		for op, err := range r.Operations() {
			bar.add(1)
			if !yield(op, cmp.Or(err, ctx.Err())) {
				return
			}
			if op != nil && !http1.Is(op) {
				unsupported++
			}
			if op != nil && op.Start.After(last) {
				last = op.Start
			}
		}
		if r.Summary.Lost > 0 {
			// HAR has no place for the count, and without it a replay of the file could pass.
			yield(&recording.Operation{
				Direction: recording.In, Start: last, State: recording.AmbiguousLoss,
				Exchange: new(http1.Exchange),
				Reason:   "the recorder lost " + text.Count(r.Summary.Lost, "operation"),
			}, nil)
		}
	})
	if unsupported > 0 {
		bar.stop()
		a.notef("warning: HAR holds only HTTP; it lists %s as unsupported, without the messages",
			text.Count(unsupported, "operation"))
	}
	if err != nil && !errors.Is(err, recording.ErrDamaged) {
		return outcome.Exit(outcome.ExitStorage, err)
	}
	return err
}
