package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
)

type keygenCommand struct {
	*app
	name string
	json bool
}

func newKeygenCommand(a *app) *cobra.Command {
	c := &keygenCommand{app: a}
	cmd := &cobra.Command{
		Use:   "keygen NAME",
		Short: "Make a key pair for signing",
		Long: `Writes an Ed25519 key pair in the signed-note format, and prints the public key.
NAME.key is the private key. It is not encrypted, so keep it away from anyone who can
rewrite the log. NAME.pub is for those who verify. Existing files are never replaced.`,
		Example: `  reprise keygen audit
  reprise keygen keys/audit --name example.com/pricing`,
		Args: arguments("the key's name"),
		RunE: func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	cmd.Flags().StringVar(&c.name, "name", "", "the `name` that signatures show (default the files' base name)")
	cmd.Flags().BoolVar(&c.json, "json", false, "print the public key and its id as one JSON object")
	return cmd
}

func (c *keygenCommand) run(stem string) error {
	_, base := filepath.Split(stem)
	if base == "" {
		return usagef("%q has no file name; try %q", stem, stem+"audit")
	}
	name := cmp.Or(c.name, base)
	if err := seal.CheckKeyName(name); err != nil {
		return usageError{err}
	}
	key, err := seal.CreateKeyFiles(stem, name)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; a key is never replaced, so choose another name", err)
	} else if err != nil {
		return outcome.Storage(err)
	}
	c.notef("wrote %s.key (private) and %[1]s.pub", stem)
	if c.json {
		return c.printJSON(render.KeyJSON(key))
	}
	_, err = fmt.Fprintln(c.stdout, key)
	return outcome.Storage(err)
}
