package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/rule"
)

const inputUsage = "a `JSON` object, @FILE to read one, or - for standard input"

// readInput returns the JSON that --input gives. If that is over the limit, it reads just enough to show so.
func (a *app) readInput(ctx context.Context, flag string, limits rule.Limits) ([]byte, error) {
	path, isFile := strings.CutPrefix(flag, "@")
	extension := strings.ToLower(filepath.Ext(flag))
	if extension == ".csv" || extension == ".tsv" {
		return nil, usagef("--input takes one JSON object; to run on each row of a file, write --inputs %s", path)
	}
	from := a.stdin
	if isFile {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	} else if flag != "-" {
		if _, err := os.Stat(flag); err == nil || extension == ".json" {
			return nil, usagef("--input takes JSON; to read the file, write --input @%s", flag)
		}
		return []byte(flag), nil
	}
	var input []byte
	err := interruptibly(ctx, func() (err error) {
		input, err = io.ReadAll(io.LimitReader(textfile.NewReader(from), limits.InputBytes+1))
		return err
	})
	if err != nil {
		return nil, err
	}
	return input, nil
}

// interruptibly calls read, and stops waiting for it when ctx ends. A read of standard input cannot be cancelled.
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
