package replay

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/option"
)

// runReset runs the reset command, if there is one. It runs outside the sandbox, where the user's database is.
func (r *run) runReset(ctx context.Context) error {
	if r.opts.Reset == "" {
		return nil
	}
	var output tail
	cmd := exec.CommandContext(ctx, "sh", "-c", r.opts.Reset)
	cmd.Env = r.opts.Environ
	cmd.Stdout = &output
	cmd.Stderr = &output
	// It may start a server, which then holds its output open.
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	}
	return outcome.Storagef("nothing was sent, because the %s command failed: %w%s",
		r.opts.Names.Of(option.Reset), err, r.quoteOutput(lastLines(output.last(maxKeptOutput))))
}

// lastLines keeps whole lines, since a secret that was cut in two would not be recognised.
func lastLines(output string) string {
	const shown = 20
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-shown):], "\n")
}
