package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
)

const (
	defaultRegistry = "registry.jsonl"
	trustedKeysEnv  = "REPRISE_TRUSTED_KEYS"
)

func addTrustedKeysFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "trusted-keys", "",
		"require each version to be signed by two different public keys in this `file` (default $"+trustedKeysEnv+")")
}

// trustedKeysPath returns the file that --trusted-keys or the environment names, or "".
func trustedKeysPath(flag string) string { return cmp.Or(flag, os.Getenv(trustedKeysEnv)) }

func readTrustedKeys(flag string) ([]seal.PublicKey, error) {
	if path := trustedKeysPath(flag); path != "" {
		return seal.ReadPublicKeys(path)
	}
	return nil, nil
}

// readRegistry reads a registry for a command that gives a verdict on it. Its errors carry their exit code.
func readRegistry(ctx context.Context, path, keysFlag string) (*release.Registry, error) {
	return registryFrom(ctx, release.Read, path, keysFlag)
}

// openRegistry is [readRegistry] for a command that only uses some of its versions.
func openRegistry(ctx context.Context, path, keysFlag string) (*release.Registry, error) {
	return registryFrom(ctx, release.Open, path, keysFlag)
}

func registryFrom(
	ctx context.Context,
	read func(context.Context, string, []seal.PublicKey) (*release.Registry, error),
	path, keysFlag string,
) (*release.Registry, error) {
	keys, err := readTrustedKeys(keysFlag)
	if err != nil {
		return nil, err
	}
	registry, err := read(ctx, path, keys)
	return registry, releaseErrors.classify(err)
}

func today() string { return effective.Day(time.Now()) }
