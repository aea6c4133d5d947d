package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/traffic/recorder"
)

func init() { register(groupTraffic, newImportCommand) }

func newImportCommand(a *app) *cobra.Command {
	var flags newRecordingFlags
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Make a recording from a HAR file",
		Long: `Reads a HAR file from any browser or proxy, gzipped or not, and stores it as a
recording with credentials redacted. "-" reads standard input.`,
		Example: "  reprise import session.har --name checkout",
		Args:    arguments("the file to import"),
	}
	flags.add(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := flags.target(a)
		if err != nil {
			return err
		}
		name, in := "standard input", a.stdin
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			name, in = args[0], file
		}
		bar := a.progress("importing", 0)
		result, err := recorder.Import(cmd.Context(), target, name, in, bar.add)
		bar.stop()
		return a.reportRecording("imported", result, err, flags.json)
	}
	return cmd
}
