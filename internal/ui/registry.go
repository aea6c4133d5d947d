package ui

import (
	"context"
	"sync"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
)

// registryWatcher reads a registry again whenever its file changes.
type registryWatcher struct {
	path string
	keys []seal.PublicKey

	mu   sync.Mutex
	last *release.Registry // the last that verified, so that a registry that loses records is noticed
}

// get returns nil and no error if there is no registry to watch.
func (f *registryWatcher) get(ctx context.Context) (r *release.Registry, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.path == "":
		return nil, nil
	case f.last == nil:
		r, err = release.Read(ctx, f.path, f.keys)
	default:
		r, err = f.last.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	f.last = r
	return r, nil
}
