package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// setUp runs the setup command beside the copy, and takes the credentials from what it prints.
func (r *run) setUp(ctx context.Context, box *sandbox.Sandbox, target netip.AddrPort) error {
	var stdout, stderr tail
	// A proxy that the caller uses is out of reach, and the copy's is not for the setup.
	env := append(slices.Clip(r.opts.Environ), "REPRISE_TARGET=http://"+target.String(), "no_proxy=*", "NO_PROXY=*")
	err := box.Run(ctx, sandbox.Command{
		Args: []string{"sh", "-c", r.opts.Setup}, Env: env, Stdout: &stdout, Stderr: &stderr,
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for line := range strings.Lines(stdout.last(keptOutput)) {
		env = append(env, strings.TrimSpace(line))
	}
	unresolved := r.auth.resolve(env, r.redactor)
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok {
		// Its standard output is where the credentials are, so that is never shown.
		exit.Program = "the --setup command"
		return outcome.Storagef("%s%s", exit.Error(), r.lastOutput(stderr.last(2048)))
	}
	if err != nil {
		return outcome.Storagef("--setup: %w", err)
	}
	if unresolved != nil {
		return fmt.Errorf("%w; --setup may print it as a NAME=value line", unresolved)
	}
	return nil
}

const keptOutput = 1 << 20

// A tail keeps the last of what is written to it. A process that the setup has left behind may still
// write while it is read.
type tail struct {
	mu   sync.Mutex
	kept bytes.Buffer
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept.Next(max(0, t.kept.Len()+len(p)-keptOutput))
	return t.kept.Write(p)
}

func (t *tail) last(n int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept.Bytes()[max(0, t.kept.Len()-n):])
}
