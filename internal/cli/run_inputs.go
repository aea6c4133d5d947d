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
	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/rule"
)

// batchTally is how the inputs of a batch have fared.
type batchTally struct{ inputs, failed, paused, refused, inDoubt, earlier int64 }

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

	var tally batchTally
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
	if tally.earlier > 0 {
		c.notef("%s had been run before an interruption, and got the same answer again", text.Count(tally.earlier, "input"))
	}
	if err != nil {
		if tally.inputs > 0 {
			c.notef("stopped after answering %s", text.Count(tally.inputs, "input"))
		}
		return runError(err)
	}
	return tally.exit(file.Name())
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

func (c *runCommand) note(t *batchTally, a *reprise.Answer, file string) {
	const refusalsShown = 100
	t.inputs++
	c.printOutputs(a.Prints)
	if a.Earlier {
		t.earlier++
		if t.earlier == 1 {
			c.notef("carrying on an interrupted batch, from line %d of the log; --restart would run all of it again", a.Record.Line)
		}
	}
	_, inDoubt := errors.AsType[*reprise.UnrecordedError](a.Refused)
	switch {
	case inDoubt:
		t.inDoubt++
		c.notef("%s, line %d: %v", file, a.Number, a.Refused)
	case a.Refused != nil:
		t.refused++
		if t.refused <= refusalsShown {
			c.notef("%s, line %d: %v", file, a.Number, a.Refused)
		}
	case a.Status == rule.Failed:
		t.failed++
	case a.Status == rule.Paused:
		t.paused++
	}
}

func (t batchTally) exit(file string) error {
	summary := fmt.Errorf("of %s, %d failed, %d paused and %d could not be read", text.Count(t.inputs, "input"), t.failed, t.paused, t.refused)
	switch {
	case t.inputs == 0:
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("%s holds no inputs", file))
	case t.inDoubt > 0:
		return outcome.Exit(outcome.ExitInconclusive, fmt.Errorf("%w, and the outcome of %d is not known\n"+
			"hint: find out whether its effects happened, and if so, take that input out; then delete its marker and run the batch again, which repeats no other", summary, t.inDoubt))
	case t.refused > 0:
		return outcome.Exit(outcome.ExitUsage, summary)
	case t.failed > 0:
		return outcome.Exit(outcome.ExitRuleFailed, summary)
	case t.paused > 0:
		return outcome.Exit(outcome.ExitPaused, summary)
	}
	return nil
}
