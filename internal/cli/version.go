package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/build"
)

func newVersionCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this build",
		Example: "  reprise version",
		Args:    arguments(),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if asJSON {
				return a.printJSON(map[string]string{"version": build.Version(), "go": runtime.Version(), "platform": platform})
			}
			fmt.Fprintf(a.stdout, "reprise %s (%s, %s)\n", build.Version(), runtime.Version(), platform)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
