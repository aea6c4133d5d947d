package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

const (
	trustedKeysEnv   = "REPRISE_TRUSTED_KEYS"
	trustedKeysUsage = "insist that two different keys in this `file` of public keys signed a version (default $" + trustedKeysEnv + ")"
)

// trustedKeysPath returns the file that --trusted-keys or the environment names, or "".
func trustedKeysPath(flag string) string { return cmp.Or(flag, os.Getenv(trustedKeysEnv)) }

func trustedKeys(flag string) ([]seal.PublicKey, error) {
	if path := trustedKeysPath(flag); path != "" {
		return seal.ReadPublicKeys(path)
	}
	return nil, nil
}

// readRegistry is how every command reads a registry. Its errors carry their exit code.
func (a *app) readRegistry(ctx context.Context, path, keysFlag string) (*release.Registry, error) {
	keys, err := trustedKeys(keysFlag)
	if err != nil {
		return nil, err
	}
	registry, err := release.Read(ctx, path, keys)
	return registry, releaseError(err)
}

// releaseError gives its exit code to an error of package release.
func releaseError(err error) error {
	_, refused := errors.AsType[*release.RefusalError](err)
	_, invalid := errors.AsType[*release.InvalidError](err)
	_, unwritten := errors.AsType[*release.WriteError](err)
	_, broken := errors.AsType[*ledger.BrokenError](err)
	switch {
	case unwritten:
		return outcome.Exit(outcome.ExitStorage, err)
	case refused:
		return outcome.Exit(outcome.ExitRefused, err)
	case invalid:
		return outcome.Exit(outcome.ExitVerifyFailed, err)
	case broken:
		return outcome.Exit(outcome.ExitVerifyFailed, fmt.Errorf("%w\nhint: restore it from version control; if two branches both added to it, keep one side and take the other's steps again", err))
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w\nhint: only \"reprise release propose\" creates a registry", err)
	}
	return err
}
