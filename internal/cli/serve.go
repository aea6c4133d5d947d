package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/server"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

type serveCommand struct {
	*app
	registry, trustedKeys        string
	log, store, dir              string
	listen, tlsCert, tlsKey      string
	sealKey, sealDir, sealOrigin string
	sealEvery                    time.Duration
	accessLog                    bool
	salted                       saltFlag
}

func newServeCommand(a *app) *cobra.Command {
	c := &serveCommand{app: a}
	cmd := &cobra.Command{
		Use:   "serve {RULE... | --governed REGISTRY} --audit-log LOG",
		Short: "Answer requests for decisions over HTTP, and record each",
		Long: `POST a JSON object to /v1/rules/ID. The answer has the rule's response, its version, and
the line and hash of its record. It is sent only once that record is safely stored. If the
record cannot be written, the answer is 503. /openapi.json describes every route.

With --governed, each request gets the version that is published and in force at that
moment. Any address but loopback needs a bearer token in $` + server.TokenEnv + `.

A retry with the same Idempotency-Key header gets the first answer, and runs nothing.

SIGTERM, SIGHUP or Ctrl-C lets the requests in progress finish. Exits 3 if some had to be stopped.`,
		Example: `  reprise serve pricing.dvl --audit-log audit.jsonl --journal audit.jsonl.attachments
  curl --json '{"amount": 100}' http://127.0.0.1:8484/v1/rules/pricing.discount
  reprise serve --governed registry.jsonl --audit-log postgres://reprise@db/audit --journal s3://acme/audit`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.checkFlags(cmd.Flags(), args); err != nil {
				return err
			}
			return c.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.registry, "governed", "", "serve what this `registry` publishes, and follow its changes")
	addTrustedKeysFlag(flags, &c.trustedKeys)
	flags.StringVar(&c.log, "audit-log", "",
		"append records to this `log`, a file or a postgres:// URL (default $"+auditLogEnv+")")
	flags.StringVar(&c.store, "journal", "",
		"archive each run in this store: "+storeForms+"; other commands look in LOG.attachments")
	c.salted.add(flags)
	flags.StringVar(&c.dir, "dir", "",
		"resolve the rules' relative paths in this `directory` (default each rule's own, or the registry's)")
	flags.StringVar(&c.listen, "listen", "127.0.0.1:8484", "listen on this `HOST:PORT`")
	flags.StringVar(&c.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`")
	flags.StringVar(&c.tlsKey, "tls-key", "", "the PEM `file` of that certificate's private key")
	flags.StringVar(&c.sealKey, "seal-key", "",
		"seal the log periodically, and on stopping, with the private key in this `file`")
	flags.DurationVar(&c.sealEvery, "seal-every", time.Minute, "the `time` between seals")
	flags.StringVar(&c.sealDir, "seal-dir", "", "write seals to this `directory` (default LOG.seals)")
	flags.StringVar(&c.sealOrigin, "seal-origin", "", "the log's `name` in its seals (default the key's name)")
	flags.BoolVar(&c.accessLog, "access-log", false, "log each request's route, status, rule and line to standard error")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// checkFlags refuses flags that do not go together, and fills in defaults.
func (c *serveCommand) checkFlags(flags *pflag.FlagSet, paths []string) error {
	c.log = cmp.Or(c.log, os.Getenv(auditLogEnv))
	wantsSeals := flags.Changed("seal-every") || flags.Changed("seal-dir") || flags.Changed("seal-origin")
	switch {
	case (len(paths) == 0) == (c.registry == ""):
		return usagef("give either the rules' files or --governed REGISTRY")
	case c.trustedKeys != "" && c.registry == "":
		return usagef("--trusted-keys is for the registry of --governed")
	case c.log == "":
		return usagef("--audit-log is missing; a server records every decision")
	case wantsSeals && c.sealKey == "":
		return usagef(`sealing needs --seal-key; "reprise keygen NAME" makes one`)
	case c.sealEvery <= 0:
		return usagef("--seal-every must be more than zero")
	case c.sealKey != "" && c.sealDir == "" && isURL(c.log):
		return usagef("--seal-dir is needed with a log in a database")
	}
	if c.sealKey != "" {
		c.sealDir = cmp.Or(c.sealDir, c.log+".seals")
	}
	return nil
}

// run reads its inputs and binds its port before it opens the log, so that a refused command creates no file.
func (c *serveCommand) run(ctx context.Context, paths []string) error {
	settings, err := c.loadConfig()
	if err != nil {
		return err
	}
	opts, err := c.engineOptions(paths)
	if err != nil {
		return err
	}
	source, err := c.readRules(ctx, paths, opts)
	if err != nil {
		return err
	}
	var key seal.Key
	if c.sealKey != "" {
		if key, err = seal.ReadKey(c.sealKey); err != nil {
			return err
		}
	}
	cfg := server.Config{
		Token:     strings.TrimSpace(os.Getenv(server.TokenEnv)),
		Limits:    server.Limits(settings.Serve),
		Logger:    c.newLogger(),
		AccessLog: c.accessLog,
	}
	listener, url, err := c.bind(cfg.Token, cfg.Logger)
	if err != nil {
		return err
	}
	defer listener.Close()

	if opts.Log, err = c.openLog(ctx, c.log, ledger.Options{Write: true}); err != nil {
		return err
	}
	defer opts.Log.Close()
	if c.store == "" {
		cfg.Logger.Warn("with no --journal, decisions cannot be replayed or resumed")
	} else {
		if opts.Journal, err = openStore(ctx, c.store, ledger.Options{Write: true}); err != nil {
			return err
		}
		defer c.closeStore(opts.Journal)
	}
	if err := marks.Bind(ctx, opts.Log, opts.Journal); err != nil {
		return outcome.Exit(outcome.ExitStorage, err)
	}

	if c.sealKey != "" {
		if cfg.Seals, err = server.NewSeals(opts.Log, key, c.sealOrigin, c.sealDir, c.sealEvery); err != nil {
			return err
		}
	}
	if cfg.Rules, err = server.NewRules(source, opts); err != nil {
		return err
	}
	s, err := server.New(cfg)
	if err != nil {
		return err
	}
	limitMemory(s.Limits.MemoryBytes)
	fmt.Fprintf(c.stderr, "listening on %s\n", url)
	return readErrors.classify(s.Serve(ctx, listener))
}

// engineOptions returns the options for running rules. No rule may write to a file that the server itself uses.
func (c *serveCommand) engineOptions(rulePaths []string) (reprise.Options, error) {
	opts, err := c.ruleOptions()
	if err != nil {
		return opts, err
	}
	opts.Dir = c.dir
	logger := c.newLogger()
	opts.Note = func(note string) {
		withoutCells, _, _ := strings.Cut(note, "\n")
		logger.Warn("part of a file was skipped", "note", withoutCells)
	}
	opts.Protected = slices.Concat(
		opts.Protected,
		protectedPaths(c.log, c.store),
		localPaths(c.registry, trustedKeysPath(c.trustedKeys), c.sealKey, c.sealDir, c.tlsCert, c.tlsKey),
		rulePaths,
	)
	err = c.salted.apply(&opts, c.store)
	return opts, err
}

func (c *serveCommand) readRules(
	ctx context.Context, paths []string, opts reprise.Options,
) (source server.Source, err error) {
	if c.registry != "" {
		if source.Registry, err = openRegistry(ctx, c.registry, c.trustedKeys); err != nil {
			return source, err
		}
		if err := source.Registry.LoadRunnable(); err != nil {
			return source, releaseErrors.classify(err)
		}
	}
	for _, path := range paths {
		program, err := rule.CompileFileWith(path, compileOptions(&opts))
		if err != nil {
			return source, err
		}
		noteSheets(program, &opts)
		source.Programs = append(source.Programs, program)
	}
	return source, source.Check(opts)
}

func (c *serveCommand) bind(token string, logger *slog.Logger) (_ net.Listener, url string, _ error) {
	address, err := net.ResolveTCPAddr("tcp", c.listen)
	if err != nil {
		return nil, "", usagef("--listen takes HOST:PORT: %v", err)
	}
	if err := server.CheckAccess(address.IP, token); errors.Is(err, server.ErrNeedsToken) {
		return nil, "", outcome.Refusedf("--listen %s: %w", c.listen, err)
	} else if err != nil {
		return nil, "", err
	}
	var certificate *tls.Certificate
	url = "http://"
	if c.tlsCert != "" {
		pair, err := tls.LoadX509KeyPair(c.tlsCert, c.tlsKey)
		if err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		certificate = &pair
		url = "https://"
	} else if !address.IP.IsLoopback() {
		logger.Warn("with no --tls-cert, the token and the decisions cross the network in the clear")
	}
	listener, err := server.Listen(address, token, certificate)
	if err != nil {
		return nil, "", outcome.Exit(outcome.ExitStorage, err)
	}
	return listener, url + listener.Addr().String(), nil
}
