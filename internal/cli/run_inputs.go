package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/batch"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/render/results"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/rule"
)

// runBatch runs the program on each input of --inputs.
func (c *runCommand) runBatch(ctx context.Context, program *rule.Program, opts reprise.Options) (err error) {
	file := os.Stdin
	if c.inputs != "-" {
		if file, err = os.Open(c.inputs); err != nil {
			return err
		}
		defer file.Close()
	}
	columns, err := c.columnTypes()
	if err != nil {
		return err
	}
	bar := c.progress("running", 0)
	defer bar.stop()
	printsAnswers := c.output == "" || c.json
	if printsAnswers && isTerminal(c.stdout) {
		bar.stop() // the results show the progress
	}
	artifact := compiled.Of(program).Artifact
	var opened *inputs.File
	err = interruptibly(ctx, func() (err error) {
		opened, err = inputs.Open(file, inputs.Options{
			MaxBytes: opts.Limits.InputBytes,
			Columns:  columns,
			Sheet:    c.sheet,
			Declared: artifact.InputType(),
			Uses:     inputs.UsesOf(artifact),
			Progress: bar.set,
			Note:     func(note string) { c.notef("%s", note) },
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	defer opened.Close()
	source := opened.Inputs
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() && c.log != "" {
		source = pipedInputs{source, ctx.Done()}
	}
	var collected *results.Writer
	if c.output != "" {
		if collected, err = results.New(source, opened.Table, c.keep); err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		defer collected.Close()
		source = collected
		opts.AfterBatch = func() error {
			bar.stop()
			return c.saveOutput(collected)
		}
	}

	var tally batch.Tally
	out := bufio.NewWriterSize(c.stdout, 256<<10)
	opts.Packed = true
	err = c.withEngine(ctx, program, opts, func(engine *reprise.Engine, _ string) error {
		return engine.RunAll(ctx, source, func(answers []reprise.Answer) error {
			for i := range answers {
				c.noteAnswer(&tally, &answers[i], file.Name())
				if printsAnswers {
					render.BatchAnswer(out, &answers[i])
				}
				if collected != nil {
					if err := collected.Add(&answers[i]); err != nil {
						return err
					}
				}
			}
			c.printedJSON.Store(printsAnswers)
			return outcome.Storage(out.Flush())
		})
	})
	bar.stop()
	return c.finishBatch(&tally, file.Name(), err)
}

func (c *runCommand) columnTypes() (map[string]inputs.Type, error) {
	names, err := parsePairs("column", c.columns)
	if err != nil {
		return nil, err
	}
	types := map[string]inputs.Type{}
	for column, name := range names {
		if types[column], err = inputs.ParseType(name); err != nil {
			return nil, usagef("--column %s: %v", column, err)
		}
	}
	return types, nil
}

// pipedInputs waits a moment at the end of a pipe, in case the batch is being interrupted.
//
// Ctrl-C reaches both this process and the one that writes to the pipe, so the pipe can close before the signal
// arrives here. If the batch were then recorded as finished, running it again would repeat its runs.
type pipedInputs struct {
	reprise.Inputs
	interrupted <-chan struct{}
}

func (p pipedInputs) Next() ([]byte, int64, error) {
	const signalDelay = 100 * time.Millisecond
	input, number, err := p.Inputs.Next()
	if errors.Is(err, io.EOF) {
		select {
		case <-p.interrupted:
			err = context.Canceled
		case <-time.After(signalDelay):
		}
	}
	return input, number, err
}

// noteAnswer counts an answer, and writes to stderr what its line of output does not say.
func (c *runCommand) noteAnswer(t *batch.Tally, a *reprise.Answer, file string) {
	const shownRefusals = 100
	t.Add(a)
	render.Prints(c.stderr, a.Prints)
	if a.Earlier && t.Earlier == 1 {
		c.notef("continuing an interrupted batch, from line %d of the log; --restart would run all of it again",
			a.Record.Line)
	}
	if a.Refused != nil && (t.Refused <= shownRefusals || hasType[*reprise.UnrecordedError](a.Refused)) {
		c.notef("%s, line %d: %v", file, a.Number, a.Refused)
	}
}

// finishBatch returns the error that summarizes a batch, or nil if every input succeeded.
func (c *runCommand) finishBatch(t *batch.Tally, file string, runErr error) error {
	if t.Earlier > 0 {
		c.notef("%s had been run before an interruption, and got the same answer again", text.Count(t.Earlier, "input"))
	}
	if runErr != nil {
		if t.Inputs > 0 {
			c.notef("stopped after answering %s", text.Count(t.Inputs, "input"))
		}
		return runErrors.classify(runErr)
	}
	code := t.ExitCode()
	if code == outcome.ExitOK {
		return nil
	}
	if t.Inputs == 0 {
		return outcome.Exit(code, fmt.Errorf("%s holds no inputs", file))
	}
	summary := fmt.Errorf("of %s, %d failed, %d paused and %d could not be read",
		text.Count(t.Inputs, "input"), t.Failed, t.Paused, t.Refused)
	if t.Unknown > 0 {
		summary = withHint(fmt.Errorf("%w, and the outcome of %d is not known", summary, t.Unknown),
			"find out whether its effects happened, and if so, remove that input; "+
				"then delete its marker and run the batch again, which repeats no other input")
	}
	return outcome.Exit(code, summary)
}
