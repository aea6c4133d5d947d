package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/rule"
)

// versionFlags are the flags of run that choose which version of a rule it is.
type versionFlags struct{ governed, asOf, trusted string }

func (f *versionFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.governed, "governed", "", "run only a version that this `registry` has published, from its approved artifact; needs --audit-log")
	flags.StringVar(&f.asOf, "as-of", "", "run the version that is in force on this `day`, YYYY-MM-DD (default today in UTC)")
	flags.StringVar(&f.trusted, "trusted-keys", "", trustedKeysUsage)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 && f.asOf != "" {
			return nil
		} else if len(args) > 1 && strings.EqualFold(filepath.Ext(args[1]), ".dvl") {
			return usagef("several rules need --as-of to choose among them")
		} else if len(args) == 2 {
			return usagef("unexpected argument %q; give an input as --input JSON, --input @FILE or --inputs FILE", args[1])
		}
		return arguments("the rule")(cmd, args)
	}
}

// chooseProgram returns the program that run's arguments name, and notes in opts how it was chosen.
func (c *runCommand) chooseProgram(ctx context.Context, f versionFlags, args []string, opts *reprise.Options) (*rule.Program, error) {
	day := today()
	if f.asOf != "" {
		parsed, err := time.Parse("2006-1-2", strings.TrimSpace(f.asOf))
		if err != nil {
			return nil, usagef("--as-of takes a calendar day such as 2027-03-01, not %q", f.asOf)
		}
		day = effective.Day(parsed)
		opts.AsOf = day
	} else if c.inputs == "" {
		// One run keeps the day that chose it. A batch may last for days, so each of its runs has its own.
		opts.ChosenOn = day
	}
	if f.governed != "" {
		return c.choosePublished(ctx, f, args, day, opts)
	}
	if f.trusted != "" {
		return nil, usagef("--trusted-keys is for the registry of --governed")
	}
	var candidates []release.Candidate
	for _, path := range args {
		program, err := rule.CompileFile(path, opts.Limits.Limits)
		if os.IsNotExist(err) && filepath.Ext(path) != ".dvl" {
			return nil, fmt.Errorf("%w\nhint: name the rule's .dvl file or, to run it by its id, add --governed REGISTRY", err)
		} else if err != nil {
			return nil, err
		}
		candidates = append(candidates, release.Candidate{Name: path, Program: program, Dates: effective.Of(program.Header())})
	}
	if f.asOf == "" && candidates[0].Dates.Unbounded() {
		return candidates[0].Program, nil
	}
	i, err := f.choose(candidates, day)
	if err != nil {
		return nil, err
	}
	if h := candidates[i].Program.Header(); f.asOf != "" {
		c.notef("%s@%s (%s) is in force on %s", h.ID, h.Version, args[i], day)
	}
	return candidates[i].Program, nil
}

// choose is [release.Choose] with an exit code, and a hint for someone who is trying out a version of another day.
func (f versionFlags) choose(candidates []release.Candidate, day string) (int, error) {
	i, err := release.Choose(candidates, day)
	if err != nil && f.asOf == "" {
		dates := candidates[0].Dates
		nearest := dates.Until
		if day < dates.From {
			nearest = dates.From
		}
		err = fmt.Errorf("%w\nhint: to run it for a day within its dates, add --as-of %s", err, nearest)
	}
	return i, releaseError(err)
}

func (c *runCommand) choosePublished(ctx context.Context, f versionFlags, args []string, day string, opts *reprise.Options) (*rule.Program, error) {
	registry, err := c.readRegistry(ctx, f.governed, f.trusted)
	if err != nil {
		return nil, err
	}
	if registry.Torn > 0 {
		c.notef("the registry's last line is torn and is no record; see reprise release verify")
	}
	versions, dirs := make([]*release.Version, len(args)), make([]string, len(args))
	var candidates []release.Candidate
	for i, arg := range args {
		if versions[i], dirs[i], err = registry.Resolve(arg, day, opts.Limits.Limits); os.IsNotExist(err) {
			return nil, err // it is the rule that is missing, not the registry
		} else if err != nil {
			return nil, releaseError(err)
		}
		candidates = append(candidates, release.Candidate{Name: arg, Program: versions[i].Program, Dates: versions[i].Dates()})
	}
	i, err := f.choose(candidates, day)
	if err != nil {
		return nil, err
	}
	if c.log == "" {
		return nil, usagef("--governed needs --audit-log or $%s, since a governed run is always recorded; to try a rule with no record, run its file without --governed", auditLogEnv)
	}
	v := versions[i]
	opts.Registry, opts.LastDay, opts.Dir = registry.Head.Hash, v.Until, cmp.Or(opts.Dir, dirs[i])
	opts.Protected = append(opts.Protected, localPaths(f.governed, trustedKeysPath(f.trusted))...)
	vouched := "names are only labels without --trusted-keys"
	if registry.HasKeys() {
		vouched = "signed by " + v.History[0].Signer + " and " + v.History[1].Signer
	}
	c.notef("running %v, which %s proposed and %s approved (%s)", v.Identity, v.Author, v.Approver, vouched)
	return v.Program, nil
}
