package catalog

import (
	"context"
	"os"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/snapshot"
)

// OwnPaths returns what the catalog keeps in its directory, which may hold the user's files too.
func (c Catalog) OwnPaths() []string { return []string{c.RecordingsDir(), c.AuditPath()} }

// takeSnapshots stores snapshots in the directory, which must be locked, and names them in the header.
func (d *directory) takeSnapshots(
	ctx context.Context, sources []snapshot.Source, keyring *secret.Keyring, h *recording.Header,
) (warnings []string, err error) {
	store := snapshot.Store{Dir: recording.SnapshotsDir(d.file()), Keyring: keyring, Skip: d.catalog.OwnPaths()}
	if keyFile, err := secret.KeyFile(); err == nil {
		store.Skip = append(store.Skip, keyFile)
	}
	// A recorder that was killed before it wrote its header may have left some.
	if err := os.RemoveAll(store.Dir); err != nil {
		return nil, err
	}
	for _, source := range sources {
		taken, notes, err := snapshot.Take(ctx, source, store)
		if err != nil {
			return nil, err
		}
		h.Snapshots = append(h.Snapshots, taken)
		warnings = append(warnings, notes...)
	}
	return warnings, nil
}
