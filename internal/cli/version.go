package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/build"
)

type versionJSON struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitzero"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this build",
		Example: "  reprise version",
		Args:    arguments(),
		RunE: func(*cobra.Command, []string) error {
			v := versionJSON{build.Version(), build.Commit(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if asJSON {
				return a.printJSON(v)
			}
			fmt.Fprintf(a.stdout, "reprise %s (%s, %s)\n", v.Version, v.Go, v.Platform)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
