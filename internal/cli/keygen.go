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
)

func newKeygenCommand(a *app) *cobra.Command {
	var name string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "keygen NAME",
		Short: "Make a key pair for signing",
		Long: `Writes an Ed25519 pair in the signed-note format, and prints the public key.
NAME.key signs and is not encrypted: keep it from whoever can rewrite the log.
NAME.pub is for whoever checks. Existing files are never replaced.`,
		Example: `  reprise keygen audit
  reprise keygen keys/audit --name example.com/pricing`,
		Args: arguments("the key's name"),
		RunE: func(_ *cobra.Command, args []string) error {
			_, base := filepath.Split(args[0])
			if base == "" {
				return usagef("%q has no file name; try %q", args[0], args[0]+"audit")
			}
			name = cmp.Or(name, base)
			if err := seal.CheckKeyName(name); err != nil {
				return usageError{err}
			}
			key, err := seal.CreateKeyFiles(args[0], name)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%w; a key is never replaced, so choose another name", err)
			} else if err != nil {
				return outcome.Exit(outcome.ExitStorage, err)
			}
			a.notef("wrote %s.key (private) and %[1]s.pub", args[0])
			if asJSON {
				return a.printJSON(struct {
					ID        string `json:"id"`
					PublicKey string `json:"public_key"`
				}{key.ID(), key.String()})
			}
			_, err = fmt.Fprintln(a.stdout, key)
			return outputError(err)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the `name` that signatures show (default the files' base name)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the public key and its id as one JSON object")
	return cmd
}
