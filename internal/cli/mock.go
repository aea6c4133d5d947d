package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/mock"
	"github.com/reprise/reprise/internal/traffic/replay"
)

type mockCommand struct {
	*app
	opts    replay.MockOptions
	paths   compare.Paths
	dataDir string
	cors    []string
}

func newMockCommand(a *app) *cobra.Command {
	c := &mockCommand{app: a}
	cmd := &cobra.Command{
		Use:   "mock RECORDING",
		Short: "Serve a recording's answers, for local development",
		Long: `Answers a request with the recorded response to the same method, path, query and
body: the service's own, or else a dependency's. Repeated requests get their
answers in order, and then the last one again. It also works as an HTTP and
HTTPS proxy for the recorded dependencies. A request with no match gets a 502 that
names the nearest recorded request. Nothing is ever forwarded.

Links and cookies for the recorded service lead back to the mock, unless the
client uses it as a proxy. With --cors, pages on that origin can call it.`,
		Example: `  reprise mock checkout --listen 127.0.0.1:9000
  reprise mock checkout --cors http://localhost:5173
  reprise mock checkout --service pay.example.com --ignore body.sent_at`,
		Args: arguments("the recording to serve"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	addDataDirFlag(flags, &c.dataDir)
	addComparisonFlags(flags, &c.paths)
	flags.StringVar(&c.opts.Listen, "listen", "127.0.0.1:0", "listen on this `HOST:PORT`")
	flags.StringVar(&c.opts.Service, "service", "", "serve only this recorded `host`: a service or a dependency")
	flags.StringArrayVar(&c.cors, "cors", nil,
		"let pages on this `ORIGIN`, or * for any, read the answers (repeatable)")
	return cmd
}

func (c *mockCommand) run(ctx context.Context, name string) (err error) {
	opts := c.opts
	if opts.CORS, err = mock.ParseCORS(c.cors); err != nil {
		return usagef("--cors: %v", err)
	}
	if opts.Settings, err = c.replaySettings(c.paths); err != nil {
		return err
	}
	opts.Names = flagNames
	opts.Ready = func(info replay.MockInfo) {
		if !info.Checked {
			c.warn(uncheckedRecordingWarning)
		}
		if info.Statements > 0 {
			c.warn("a mock answers only HTTP, and not the recording's " + text.Count(info.Statements, "statement"))
		}
		c.notef("serving %s; for HTTPS, a client must trust %s", text.Count(info.Answers, "answer"), info.Roots)
		fmt.Fprintf(c.stderr, "listening on http://%s\n", info.Addr)
	}
	opts.Log = func(call answer.Name, status int, problem string) {
		if problem != "" {
			c.notef("%s", text.Escape(problem))
		} else {
			fmt.Fprintf(c.stderr, "%d %s (#%d)\n", status, text.Escape(call.Method+" "+call.Path), call.Seq)
		}
	}
	return replay.ServeMock(ctx, catalog.New(c.dataDir, flagNames), name, opts)
}
