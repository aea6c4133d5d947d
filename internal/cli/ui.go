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
	log, store            string
	seals                 sealFlags
	registry, trustedKeys string
	dataDir, listen       string
	showValues            bool
}

func newUICommand(a *app) *cobra.Command {
	c := &uiCommand{app: a}
	cmd := &cobra.Command{
		Use:   "ui [LOG]",
		Short: "View an audit log, releases and recordings in a browser",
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
	addStoreFlag(flags, &c.store)
	c.seals.add(flags, "verify the log against the seal in this `file`, and make receipts with it (repeatable)")
	flags.StringVar(&c.registry, "registry", "",
		"show this `registry`, and verify runs against it (default "+defaultRegistry+", if there is one)")
	addTrustedKeysFlag(flags, &c.trustedKeys)
	addDataDirFlag(flags, &c.dataDir)
	flags.BoolVar(&c.showValues, "show-values", false, "show the queries, header values and bodies of recordings")
	flags.StringVar(&c.listen, "listen", "127.0.0.1:0", "listen on this loopback `HOST:PORT`; port 0 picks a free one")
	return cmd
}

// checkFlags refuses flags that do not go together, and fills in defaults.
func (c *uiCommand) checkFlags() error {
	if _, err := os.Stat(defaultRegistry); err == nil {
		c.registry = cmp.Or(c.registry, defaultRegistry)
	}
	switch {
	case c.log == "" && (c.store != "" || c.seals.seals != nil):
		return usagef("--journal and --seal are for an audit log; name one")
	case c.trustedKeys != "" && c.registry == "":
		return usagef("--trusted-keys is for the registry of --registry; the key of a seal is --key")
	}
	// A pipe can be read only once, and the viewer reads the log again for each page.
	if info, err := os.Stat(c.log); err == nil && !info.Mode().IsRegular() {
		return usagef("the viewer needs the log in a file or a database, and %s is not a regular file", c.log)
	}
	return nil
}

func (c *uiCommand) run(ctx context.Context) error {
	cfg, err := c.readFiles(ctx)
	if err != nil {
		return err
	}
	listener, err := c.bind()
	if err != nil {
		return err
	}
	defer listener.Close()
	if c.log != "" {
		if cfg.Log, err = c.openLog(ctx, c.log, ledger.Options{}); err != nil {
			return err
		}
		defer cfg.Log.Close()
		cfg.Store, cfg.StoreDenied, err = openStoreToCheck(ctx, c.log, c.store)
		if err != nil {
			return err
		}
		if cfg.Store != nil {
			defer cfg.Store.Close()
		}
	}
	bar := c.progress("indexing", 0)
	cfg.Progress = bar.set
	site, err := ui.New(ctx, cfg)
	bar.stop()
	if err != nil {
		return readErrors.classify(err)
	}
	fmt.Fprintf(c.stderr, "listening on http://%s\nopen http://%[1]s%s\n", listener.Addr(), site.Entrance())
	return outcome.Storage(site.Serve(ctx, listener))
}

// readFiles returns an error for a file that cannot be read. One that only fails to verify is for the site to show.
func (c *uiCommand) readFiles(ctx context.Context) (cfg ui.Config, err error) {
	settings, err := c.loadConfig()
	if err != nil {
		return cfg, err
	}
	cfg = ui.Config{
		Registry:   c.registry,
		Catalog:    catalog.New(c.dataDir, flagNames),
		Replay:     replaySettingsOf(settings.Replay),
		ShowValues: c.showValues,
	}
	if c.registry != "" {
		if cfg.TrustedKeys, err = readTrustedKeys(c.trustedKeys); err != nil {
			return cfg, err
		}
		if _, err := openRegistry(ctx, c.registry, c.trustedKeys); err != nil && !check.IsFault(err) {
			return cfg, err
		}
	}
	cfg.Seals, cfg.SealKeys, err = c.seals.read()
	return cfg, err
}

func (c *uiCommand) bind() (net.Listener, error) {
	if _, _, err := net.SplitHostPort(c.listen); err != nil {
		return nil, usagef("--listen takes HOST:PORT: %v", err)
	}
	refusal := outcome.Refusedf("--listen %s: the viewer listens only on loopback\n"+
		"hint: to reach it from another machine, forward its port with ssh -L", c.listen)
	if !httpmsg.IsLoopbackHost(c.listen) {
		return nil, refusal
	}
	address, err := net.ResolveTCPAddr("tcp", c.listen)
	if err != nil {
		return nil, usagef("--listen takes HOST:PORT: %v", err)
	}
	if !address.IP.IsLoopback() {
		return nil, refusal
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, outcome.Storage(err)
	}
	return listener, nil
}
