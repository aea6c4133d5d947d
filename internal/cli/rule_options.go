package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/text/textfile"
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
	inputUsage = "a `JSON` object, @FILE to read one, or - for standard input"
	labelUsage = "put `key=value`, such as an order's number, in the record (repeatable); labels can never be erased"
)

// readInput returns the JSON that --input gives. Of one past the limit it returns enough to be refused.
func (a *app) readInput(ctx context.Context, flag string, limits rule.Limits) ([]byte, error) {
	from := a.stdin
	if slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(flag))) {
		return nil, usagef("--input takes one JSON object; to run on each row of a file, write --inputs %s", strings.TrimPrefix(flag, "@"))
	}
	if path, isFile := strings.CutPrefix(flag, "@"); isFile {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	} else if flag != "-" {
		if _, err := os.Stat(flag); err == nil || strings.EqualFold(filepath.Ext(flag), ".json") {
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
