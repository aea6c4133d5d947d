package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/replay"
)

func newMockCommand(a *app) *cobra.Command {
	var (
		opts    replay.MockOptions
		noise   config.Noise
		dataDir string
	)
	cmd := &cobra.Command{
		Use:   "mock RECORDING",
		Short: "Serve a recording's answers, for local development",
		Long: `Answers a request with the recorded response to the same method, path, query and
body: the service's own, or else a dependency's. Repeated requests get their
answers in order, and then the last one again. It also works as an HTTP and
HTTPS proxy for the recorded dependencies. A request with no match gets 502 and
the nearest recorded one; nothing is ever passed on.`,
		Example: `  reprise mock checkout --listen 127.0.0.1:9000
  reprise mock checkout --service pay.example.com --ignore body.sent_at`,
		Args: arguments("the recording to serve"),
	}
	addDataDirFlag(cmd.Flags(), &dataDir)
	addNoiseFlags(cmd.Flags(), &noise)
	cmd.Flags().StringVar(&opts.Listen, "listen", "127.0.0.1:0", "listen on this `HOST:PORT`")
	cmd.Flags().StringVar(&opts.Service, "service", "", "serve only this recorded `host`: a service or a dependency")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if opts.Settings, err = a.replaySettings(noise); err != nil {
			return err
		}
		opts.Names = flagNames
		opts.Ready = func(info replay.MockInfo) {
			if !info.Checked {
				a.notef("warning: the recording is unchecked: the audit log has no record of it")
			}
			a.notef("serving %s; for HTTPS, a client must trust %s", text.Count(info.Answers, "answer"), info.Roots)
			fmt.Fprintf(a.stderr, "listening on http://%s\n", info.Addr)
		}
		opts.Log = func(call answer.Name, status int, why string) {
			if why != "" {
				a.notef("%s", text.Escape(why))
			} else {
				fmt.Fprintf(a.stderr, "%d %s (#%d)\n", status, text.Escape(call.Method+" "+call.Path), call.Seq)
			}
		}
		return replay.ServeMock(cmd.Context(), catalog.New(dataDir, flagNames), args[0], opts)
	}
	return cmd
}
