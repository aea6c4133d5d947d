package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/inputs"
	"github.com/reprise/reprise/rule"
)

// batchTally is how the inputs of a batch have fared.
type batchTally struct{ inputs, failed, paused, refused int64 }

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

	var tally batchTally
	var text []byte
	opts.Packed = true
	err = c.withEngine(ctx, program, opts, func(engine *reprise.Engine, _ string) error {
		return engine.RunAll(ctx, source, func(answers []reprise.Answer) error {
			text = text[:0]
			for i := range answers {
				c.note(&tally, &answers[i], file.Name())
				text = append(appendAnswer(text, &answers[i]), '\n')
			}
			return c.printJSONText(text[:len(text)-1])
		})
	})
	bar.stop()
	if err != nil {
		if tally.inputs > 0 {
			c.notef("stopped after answering %s", counted(tally.inputs, "input"))
		}
		return runError(err)
	}
	return tally.exit(file.Name())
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
	switch {
	case a.Refused != nil:
		if t.refused++; t.refused <= refusalsShown {
			c.notef("%s, line %d: %v", file, a.Number, a.Refused)
		}
	case a.Status == rule.Failed:
		t.failed++
	case a.Status == rule.Paused:
		t.paused++
	}
}

func (t batchTally) exit(file string) error {
	summary := fmt.Errorf("of %s, %d failed, %d paused and %d could not be read", counted(t.inputs, "input"), t.failed, t.paused, t.refused)
	switch {
	case t.inputs == 0:
		return exit(exitInconclusive, fmt.Errorf("%s holds no inputs", file))
	case t.refused > 0:
		return exit(exitUsage, summary)
	case t.failed > 0:
		return exit(exitRuleFailed, summary)
	case t.paused > 0:
		return exit(exitPaused, summary)
	}
	return nil
}
