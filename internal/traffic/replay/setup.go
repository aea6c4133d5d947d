package replay

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// runSetup runs the setup command in the copy's sandbox, and takes the credentials from what it prints.
func (r *run) runSetup(ctx context.Context, box *sandbox.Sandbox, target netip.AddrPort) error {
	var stdout, stderr tail
	// The user's own proxy cannot be reached from the sandbox, and ours is only for the copy.
	env := append(slices.Clip(r.opts.Environ), "REPRISE_TARGET=http://"+target.String(), "no_proxy=*", "NO_PROXY=*")
	err := box.Run(ctx, sandbox.Command{
		Args: []string{"sh", "-c", r.opts.Setup}, Env: env, Stdout: &stdout, Stderr: &stderr,
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for line := range strings.Lines(stdout.last(maxKeptOutput)) {
		env = append(env, strings.TrimSpace(line))
	}
	unresolved := r.resolveCredentials(env)
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok {
		// Its standard output has the credentials, so only standard error is shown.
		exit.Program = r.opts.Names.Sprintf("the %s command", option.Setup)
		return outcome.Storagef("%s%s", exit.Error(), r.quoteOutput(stderr.last(2048)))
	}
	if err != nil {
		return outcome.Storagef("%s: %w", r.opts.Names.Of(option.Setup), err)
	}
	if unresolved != nil {
		return r.opts.Names.Errorf("%w; %s may print it as a NAME=value line", unresolved, option.Setup)
	}
	return nil
}

const maxKeptOutput = 1 << 20

// A tail keeps the last bytes written to it. A process that the setup command has left running may still
// write while it is read.
type tail struct {
	mu   sync.Mutex
	kept bytes.Buffer
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept.Next(max(0, t.kept.Len()+len(p)-maxKeptOutput))
	return t.kept.Write(p)
}

func (t *tail) last(n int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept.Bytes()[max(0, t.kept.Len()-n):])
}
