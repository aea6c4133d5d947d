package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/internal/render"
)

func newVersionCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this build",
		Example: "  reprise version",
		Args:    arguments(),
		RunE: func(*cobra.Command, []string) error {
			b := render.Build{
				Version:  build.Version(),
				Commit:   build.Commit(),
				Go:       runtime.Version(),
				Platform: runtime.GOOS + "/" + runtime.GOARCH,
			}
			if asJSON {
				return a.printJSON(b)
			}
			fmt.Fprintln(a.stdout, b)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
