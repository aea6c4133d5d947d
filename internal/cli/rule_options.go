package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/textfile"
	"github.com/reprise/reprise/rule"
)

// ruleOptions returns what the settings say of running rules, with every limit filled in.
func (a *app) ruleOptions() (reprise.Options, error) {
	c, err := a.config()
	if err != nil {
		return reprise.Options{}, err
	}
	l := c.Limits
	limits, err := rule.Limits{
		SourceBytes: l.SourceBytes, InputBytes: l.InputBytes, Nesting: l.Nesting, Instructions: l.Instructions, MemoryBytes: l.MemoryBytes,
	}.Resolved()
	opts := reprise.Options{
		Limits:    reprise.Limits{Limits: limits, ResponseBytes: l.ResponseBytes, EffectTimeout: l.EffectTimeout},
		Protected: []string{cmp.Or(a.configPath, config.DefaultFile)},
		Models:    map[string]reprise.Model{},
	}
	for _, credential := range c.Credentials {
		opts.Credentials = append(opts.Credentials, reprise.Credential(credential))
	}
	for name, model := range c.Models {
		opts.Models[name] = reprise.Model(model)
	}
	return opts, err
}

const (
	inputUsage = "a JSON object, `@file` to read one, or - for standard input"
	labelUsage = "put `key=value`, such as an order's number, in the record (repeatable); labels can never be erased"
)

// readInput returns the JSON that --input gives. Of one past the limit it returns enough to be refused.
func (a *app) readInput(ctx context.Context, flag string, limits rule.Limits) ([]byte, error) {
	from := a.stdin
	if path, isFile := strings.CutPrefix(flag, "@"); isFile {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	} else if flag != "-" {
		if _, err := os.Stat(flag); err == nil {
			return nil, usagef("--input takes JSON; to read the file, write --input @%s", flag)
		}
		return []byte(flag), nil
	}
	var input []byte
	if err := interruptibly(ctx, func() (err error) {
		input, err = io.ReadAll(io.LimitReader(textfile.NewReader(from), limits.InputBytes+1))
		return err
	}); err != nil {
		return nil, err
	}
	return input, nil
}

// interruptibly gives up on read when ctx ends, since a read of standard input cannot be cancelled.
func interruptibly(ctx context.Context, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pairs reads the values of a repeated key=value flag.
func pairs(flag string, given []string) (map[string]string, error) {
	byKey := map[string]string{}
	for _, pair := range given {
		key, text, ok := strings.Cut(pair, "=")
		if _, twice := byKey[key]; !ok || key == "" || twice {
			return nil, usagef("--%s takes key=value, once for each key, not %q", flag, pair)
		}
		byKey[key] = text
	}
	return byKey, nil
}

// runError gives its exit code to the error of a run that has no result.
func runError(err error) error {
	if _, ok := errors.AsType[*reprise.StorageError](err); ok {
		return exit(exitStorage, err)
	}
	return err
}

// reportRun prints a run's result and returns its exit code. log names the audit log on a command line.
func (a *app) reportRun(result *reprise.Result, log string, asJSON bool) error {
	a.printOutputs(result.Prints)
	for _, c := range result.Checks {
		if !c.Passed && !c.Validation {
			fmt.Fprintln(a.stderr, printableLines(result.Program.Describe(c.At, fmt.Sprintf("the expectation %q was not met", c.Label)).String()))
		}
	}
	text := result.Output
	switch {
	case asJSON:
		text = appendAnswer(nil, &reprise.Answer{Output: result.Output, Record: result.Record})
	case result.Status == rule.Responded:
		text = result.Response
	case result.Status == rule.Failed:
		text = nil
	}
	if text != nil {
		if err := a.printJSONText(text); err != nil && result.Record.Line != 0 {
			return exit(exitStorage, fmt.Errorf("the run happened and is line %d of the audit log, but its result could not be printed: %w", result.Record.Line, err))
		} else if err != nil {
			return err
		}
	}
	switch result.Status {
	case rule.Failed:
		fmt.Fprintln(a.stderr, printableLines(result.Program.Describe(result.At, "the rule failed: "+printable(result.Error)).String()))
		if result.Record.Line != 0 {
			a.notef("the failed run is line %d of the audit log", result.Record.Line)
		}
		return exit(exitRuleFailed, nil)
	case rule.Paused:
		return exit(exitPaused, fmt.Errorf("paused: %s\nhint: %s", printable(result.Prompt), resumeHint(result, log)))
	}
	return nil
}

// printOutputs shows what a rule printed: text as it is, and anything else as JSON.
func (a *app) printOutputs(prints [][]byte) {
	for _, text := range prints {
		fmt.Fprintln(a.stderr, printableLines(textOf(text)))
	}
}

// resumeHint is given an empty log for a run that has no journal.
func resumeHint(result *reprise.Result, log string) string {
	if log == "" || result.Record.Line == 0 {
		return "only a governed rule run with --audit-log and --journal can be resumed"
	}
	var answer []string
	for _, key := range result.Asking {
		answer = append(answer, fmt.Sprintf("%q: ...", key))
	}
	return fmt.Sprintf("reprise resume %s --line %d --input '{%s}'", log, result.Record.Line, strings.Join(answer, ", "))
}
