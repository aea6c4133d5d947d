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
	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/rule"
)

func (c *runCommand) runAll(ctx context.Context, program *rule.Program, opts reprise.Options) error {
	file := os.Stdin
	if c.inputs != "-" {
		var err error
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
	if isTerminal(c.stdout) {
		bar.stop() // the results show the progress
	}
	var source reprise.Inputs
	var closeSource func()
	err = interruptibly(ctx, func() (err error) {
		source, closeSource, err = inputs.Open(file, inputs.Options{
			MaxBytes: opts.Limits.InputBytes, Columns: columns, Declared: program.Header().Inputs,
			Progress: bar.set, Note: func(note string) { c.notef("%s", note) },
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	defer closeSource()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() && c.log != "" {
		source = pipedInputs{source, ctx.Done()}
	}

	var tally batch.Tally
	out := bufio.NewWriterSize(c.stdout, 256<<10)
	opts.Packed = true
	err = c.withEngine(ctx, program, opts, func(engine *reprise.Engine, _ string) error {
		return engine.RunAll(ctx, source, func(answers []reprise.Answer) error {
			for i := range answers {
				c.note(&tally, &answers[i], file.Name())
				start, rest := splitAnswer(out.AvailableBuffer(), &answers[i])
				// The writer keeps its first error for Flush.
				_, _ = out.Write(text.EscapeJSON(start))
				_, _ = out.Write(text.EscapeJSON(rest))
				_ = out.WriteByte('\n')
			}
			c.printedJSON.Store(true)
			return outputError(out.Flush())
		})
	})
	bar.stop()
	if tally.Earlier > 0 {
		c.notef("%s had been run before an interruption, and got the same answer again", text.Count(tally.Earlier, "input"))
	}
	if err != nil {
		if tally.Inputs > 0 {
			c.notef("stopped after answering %s", text.Count(tally.Inputs, "input"))
		}
		return runError(err)
	}
	return batchError(&tally, file.Name())
}

// pipedInputs tells a pipe's end from its writer's death by the same Ctrl-C that is on its way to this
// process. A batch that was taken for finished would repeat its runs.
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

func (c *runCommand) columnTypes() (map[string]inputs.Type, error) {
	named, err := pairs("column", c.columns)
	types := map[string]inputs.Type{}
	for column, name := range named {
		if types[column], err = inputs.ParseType(name); err != nil {
			return nil, usagef("--column %s: %v", column, err)
		}
	}
	return types, err
}

// note counts an answer, and says on standard error what its line of output does not.
func (c *runCommand) note(t *batch.Tally, a *reprise.Answer, file string) {
	const refusalsShown = 100
	t.Add(a)
	c.printOutputs(a.Prints)
	if a.Earlier && t.Earlier == 1 {
		c.notef("carrying on an interrupted batch, from line %d of the log; --restart would run all of it again",
			a.Record.Line)
	}
	_, unknown := errors.AsType[*reprise.UnrecordedError](a.Refused)
	if unknown || a.Refused != nil && t.Refused <= refusalsShown {
		c.notef("%s, line %d: %v", file, a.Number, a.Refused)
	}
}

// batchError returns the error that sums up a batch, or nil if every input succeeded.
func batchError(t *batch.Tally, file string) error {
	code := t.ExitCode()
	if code == outcome.ExitOK {
		return nil
	}
	summary := fmt.Errorf("of %s, %d failed, %d paused and %d could not be read",
		text.Count(t.Inputs, "input"), t.Failed, t.Paused, t.Refused)
	if t.Inputs == 0 {
		summary = fmt.Errorf("%s holds no inputs", file)
	} else if t.Unknown > 0 {
		summary = fmt.Errorf("%w, and the outcome of %d is not known\n"+
			"hint: find out whether its effects happened, and if so, take that input out; "+
			"then delete its marker and run the batch again, which repeats no other", summary, t.Unknown)
	}
	return outcome.Exit(code, summary)
}
