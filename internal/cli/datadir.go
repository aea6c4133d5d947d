package cli

import "github.com/spf13/pflag"

// addDataDirFlag declares --data-dir, whose value goes to catalog.New.
func addDataDirFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "data-dir", "", "keep recordings in this `directory` (default $REPRISE_DATA_DIR, or .reprise)")
}
