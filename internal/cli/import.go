package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/traffic/recorder"
)

func newImportCommand(a *app) *cobra.Command {
	var flags newRecordingFlags
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Make a recording from a HAR, pcap, pcapng or GoReplay file",
		Long: `Reads a HAR file from any browser or proxy, a pcap or pcapng capture, or a
GoReplay file, gzipped or not, and stores it as a recording with credentials
redacted. The format is told from the content. "-" reads standard input.`,
		Example: `  reprise import session.har --name checkout
  tcpdump -i any -s 0 -w traffic.pcap tcp port 8080
  reprise import traffic.pcap --name production`,
		Args: arguments("the file to import"),
	}
	flags.add(cmd.Flags())
	port := cmd.Flags().Uint16("port", 0, "the service's `port` in a packet capture; connections to other ports are then its outbound calls")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := flags.target(a)
		if err != nil {
			return err
		}
		target.ServicePort = *port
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
