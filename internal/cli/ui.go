package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/ui"
	"github.com/reprise/reprise/ledger"
)

type uiCommand struct {
	*app
	log, journal          string
	seals, keys           []string
	registry, trustedKeys string
	dataDir, listen       string
	showValues            bool
}

func newUICommand(a *app) *cobra.Command {
	c := &uiCommand{app: a}
	cmd := &cobra.Command{
		Use:   "ui [LOG]",
		Short: "Look at an audit log, releases and recordings in a browser",
		Long: `Serves a read-only site on this machine, and prints its address with a token that is
new each time. It writes nothing, and replays only from journals. Ctrl-C stops it.

LOG defaults to $` + auditLogEnv + `. Without one, the site shows releases and recordings.`,
		Example: `  reprise ui audit.jsonl
  reprise ui audit.jsonl --seal monday.seal --key audit.pub --trusted-keys trusted.keys
  reprise ui --show-values`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.log = os.Getenv(auditLogEnv)
			if len(args) > 0 {
				c.log = args[0]
			}
			if err := c.checkFlags(); err != nil {
				return err
			}
			return c.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.journal, "journal", "", journalUsage)
	flags.StringArrayVar(&c.seals, "seal", nil, "verify the log against the seal in this `file`, and make receipts with it (repeatable)")
	flags.StringArrayVar(&c.keys, "key", nil, "trust seals signed by a public key in this `file` (repeatable)")
	flags.StringVar(&c.registry, "registry", "", "show this `registry`, and verify runs against it (default "+defaultRegistry+", if there is one)")
	flags.StringVar(&c.trustedKeys, "trusted-keys", "", trustedKeysUsage)
	addDataDirFlag(flags, &c.dataDir)
	flags.BoolVar(&c.showValues, "show-values", false, "show the queries, header values and bodies of recordings")
	flags.StringVar(&c.listen, "listen", "127.0.0.1:0", "listen on this loopback `HOST:PORT`; port 0 picks a free one")
	return cmd
}

func (c *uiCommand) checkFlags() error {
	if _, err := os.Stat(defaultRegistry); err == nil {
		c.registry = cmp.Or(c.registry, defaultRegistry)
	}
	switch {
	case c.log == "" && (c.journal != "" || c.seals != nil):
		return usagef("--journal and --seal are for an audit log; name one")
	case c.trustedKeys != "" && c.registry == "":
		return usagef("--trusted-keys is for the registry of --registry; the key of a seal is --key")
	}
	// A pipe can be read only once, and the viewer reads again for each page.
	if info, err := os.Stat(c.log); err == nil && !info.Mode().IsRegular() {
		return usagef("the viewer needs the log in a file or a database, and %s is not a regular file", c.log)
	}
	return nil
}

func (c *uiCommand) run(ctx context.Context) error {
	config, err := c.readFiles(ctx)
	if err != nil {
		return err
	}
	listener, err := c.bind()
	if err != nil {
		return err
	}
	defer listener.Close()
	if c.log != "" {
		if config.Log, err = c.openLog(ctx, c.log, ledger.Options{}); err != nil {
			return err
		}
		defer config.Log.Close()
		config.Store, config.StoreDenied, err = c.openStoreToCheck(ctx, c.journal, c.log)
		if err != nil {
			return err
		}
		if config.Store != nil {
			defer config.Store.Close()
		}
	}
	bar := c.progress("indexing", 0)
	config.Progress = bar.set
	site, err := ui.New(ctx, config)
	bar.stop()
	if err != nil {
		return readingError(err)
	}
	fmt.Fprintf(c.stderr, "listening on http://%s\nopen http://%[1]s%s\n", listener.Addr(), site.Entrance())
	if err := site.Serve(ctx, listener); err != nil {
		return outcome.Exit(outcome.ExitStorage, err)
	}
	return nil
}

// readFiles refuses what cannot be read. What can be read and does not verify is for the site to show.
func (c *uiCommand) readFiles(ctx context.Context) (config ui.Config, err error) {
	settings, err := c.config()
	if err != nil {
		return config, err
	}
	config = ui.Config{Registry: c.registry, Catalog: catalog.New(c.dataDir, flagNames), Replay: replaySettingsOf(settings.Replay), ShowValues: c.showValues}
	if c.registry != "" {
		if config.TrustedKeys, err = trustedKeys(c.trustedKeys); err != nil {
			return config, err
		}
		_, err := c.readRegistry(ctx, c.registry, c.trustedKeys)
		if err != nil && !check.IsFault(err) {
			return config, err
		}
	}
	config.Seals, config.SealKeys, err = readSeals(c.seals, c.keys)
	return config, err
}

func (c *uiCommand) bind() (net.Listener, error) {
	if _, _, err := net.SplitHostPort(c.listen); err != nil {
		return nil, usagef("--listen takes HOST:PORT: %v", err)
	}
	refusal := outcome.Exit(outcome.ExitRefused, fmt.Errorf("--listen %s: the viewer listens only on loopback\nhint: to reach it from another machine, forward its port with ssh -L", c.listen))
	if !httpmsg.IsLoopbackHost(c.listen) {
		return nil, refusal
	}
	address, err := net.ResolveTCPAddr("tcp", c.listen)
	if err != nil {
		return nil, usagef("--listen takes HOST:PORT: %v", err)
	} else if !address.IP.IsLoopback() {
		return nil, refusal
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, outcome.Exit(outcome.ExitStorage, err)
	}
	return listener, nil
}
