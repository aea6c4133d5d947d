package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

type logCommand struct {
	*app
	filters      filterFlags
	store, lines string
	json         bool
}

func newLogCommand(a *app) *cobra.Command {
	c := &logCommand{app: a}
	cmd := &cobra.Command{
		Use:   "log LOG",
		Short: "List the records of an audit log",
		Long: `Lists records, oldest first, verifying the chain as it goes. LOG defaults to $` + auditLogEnv + `.

--where reads each run's journal. The command exits 8 if a run has none, or if no journal
has a value at the path, which usually means that the path is misspelt.`,
		Example: `  reprise log audit.jsonl --rule shop.pricing --since 2027-03-01 --outcome failed
  reprise log audit.jsonl --where input.customer.id=42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if fallback := os.Getenv(auditLogEnv); len(args) == 0 && fallback != "" {
				args = []string{fallback}
			}
			if err := arguments("the audit log")(cmd, args); err != nil {
				return err
			}
			return c.run(cmd.Context(), args[0])
		},
	}
	flags := cmd.Flags()
	c.filters.add(flags)
	addLinesFlag(flags, &c.lines)
	addStoreFlag(flags, &c.store)
	flags.BoolVar(&c.json, "json", false, "print the records, each with its line and hash, in one JSON object")
	return cmd
}

func (c *logCommand) run(ctx context.Context, location string) error {
	filter, err := c.filters.parse()
	if err != nil {
		return err
	}
	scan, err := parseLines(c.lines)
	if err != nil {
		return err
	}
	log, err := c.openLog(ctx, location, ledger.Options{})
	if err != nil {
		return err
	}
	defer log.Close()
	var store ledger.Store
	if filter.Where != nil {
		if store, err = openStoreOf(ctx, location, c.store, ledger.Options{}); err != nil {
			return err
		}
		defer store.Close()
	}

	out := render.NewLogListing(c.stdout, c.startReportIf(c.json, "records"))
	bar := c.progress("reading", 0)
	scan.Progress = bar.set
	sharesTerminal := isTerminal(c.stdout)
	listing, err := reprise.List(ctx, log, store, filter, scan, func(stored *ledger.Record, run *reprise.Record) error {
		if sharesTerminal {
			bar.stop()
		}
		return out.Add(stored, run)
	})
	bar.stop()
	if err != nil {
		_ = out.Flush() // err matters more
		return readErrors.classify(err)
	}
	if err := out.Finish(listing); err != nil {
		return err
	}
	return c.finish(listing)
}

// finish says what could not be searched, and returns an error with the exit code of the listing's verdict.
func (c *logCommand) finish(listing reprise.Listing) error {
	code := listing.Verdict().ExitCode()
	if listing.UnseenPaths != nil {
		return outcome.Exit(code, fmt.Errorf(`no journal has a value at %s; check the path against "reprise show"`,
			strings.Join(listing.UnseenPaths, " or ")))
	}
	if listing.Matched == 0 && c.lines != "" {
		c.notef("none of the %s in lines %s matches", text.Count(listing.Records, "record"), c.lines)
	} else if listing.Matched == 0 {
		c.notef("none of its %s matches", text.Count(listing.Records, "record"))
	}
	if listing.Erased > 0 {
		c.notef("--where could not be applied to %s", text.Count(listing.Erased, "erased run"))
	}
	if listing.Unjournaled > 0 {
		return outcome.Exit(code, fmt.Errorf("--where could not be applied to %s recorded without a journal",
			text.Count(listing.Unjournaled, "run")))
	}
	return outcome.Exit(code, nil)
}
