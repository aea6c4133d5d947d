package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/traffic/recorder"
)

type importCommand struct {
	*app
	recording newRecordingFlags
	port      uint16
}

func newImportCommand(a *app) *cobra.Command {
	c := &importCommand{app: a}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Make a recording from a HAR, pcap, pcapng or GoReplay file",
		Long: `Reads a HAR file from any browser or proxy, a pcap or pcapng capture, or a
GoReplay file, gzipped or not, and stores it as a recording with credentials
redacted. The format is detected from the content. "-" reads standard input.`,
		Example: `  reprise import session.har --name checkout
  tcpdump -i any -s 0 -w traffic.pcap tcp port 8080
  reprise import traffic.pcap --name production`,
		Args: arguments("the file to import"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	c.recording.add(cmd.Flags())
	cmd.Flags().Uint16Var(&c.port, "port", 0,
		"the service's `port` in a packet capture; connections to other ports are then its outbound calls")
	return cmd
}

func (c *importCommand) run(ctx context.Context, path string) error {
	target, err := c.recording.target(c.app)
	if err != nil {
		return err
	}
	target.ServicePort = c.port
	name := "standard input"
	in := c.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		name = path
		in = file
	}
	defer limitRecorderMemory(target.Settings)()
	bar := c.progress("importing", 0)
	result, err := recorder.Import(ctx, target, name, in, bar.add)
	bar.stop()
	return errors.Join(err, c.recording.printSummary(c.app, "imported", result))
}
