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
	"github.com/reprise/reprise/internal/release"
	"github.com/reprise/reprise/rule"
)

// versionFlags are the flags of run that choose which version of a rule it is.
type versionFlags struct{ governed, asOf, trusted string }

func (f *versionFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.governed, "governed", "", "run only a version that this `registry` has published, from its approved artifact")
	flags.StringVar(&f.asOf, "as-of", "", "run the version that is in force on this `day`, YYYY-MM-DD (default today in UTC, for an id)")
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
func (a *app) chooseProgram(ctx context.Context, f versionFlags, args []string, opts *reprise.Options) (*rule.Program, error) {
	if f.asOf != "" {
		day, err := time.Parse("2006-1-2", strings.TrimSpace(f.asOf))
		if err != nil {
			return nil, usagef("--as-of takes a calendar day such as 2027-03-01, not %q", f.asOf)
		}
		opts.AsOf = release.Day(day)
	}
	if f.governed != "" {
		return a.choosePublished(ctx, f, args, opts)
	} else if f.trusted != "" {
		return nil, usagef("--trusted-keys is for the registry of --governed")
	}
	programs := make([]*rule.Program, len(args))
	for i, path := range args {
		var err error
		if programs[i], err = rule.CompileFile(path, opts.Limits.Limits); os.IsNotExist(err) && filepath.Ext(path) != ".dvl" {
			return nil, fmt.Errorf("%w\nhint: name the rule's .dvl file or, to run it by its id, add --governed REGISTRY", err)
		} else if err != nil {
			return nil, err
		}
	}
	if opts.AsOf == "" {
		return programs[0], nil
	}
	i, err := release.Choose(programs, args, opts.AsOf)
	if err != nil {
		return nil, releaseError(err)
	}
	h := programs[i].Header()
	a.notef("%s@%s (%s) is in force on %s", h.ID, h.Version, args[i], opts.AsOf)
	return programs[i], nil
}

func (a *app) choosePublished(ctx context.Context, f versionFlags, args []string, opts *reprise.Options) (*rule.Program, error) {
	registry, err := a.readRegistry(ctx, f.governed, f.trusted)
	if err != nil {
		return nil, err
	}
	if registry.Torn > 0 {
		a.notef("the registry's last line is torn and is no record; see reprise release verify")
	}
	versions, programs, dirs := make([]*release.Version, len(args)), make([]*rule.Program, len(args)), make([]string, len(args))
	for i, arg := range args {
		if versions[i], dirs[i], err = registry.Resolve(arg, cmp.Or(opts.AsOf, today()), opts.Limits.Limits); os.IsNotExist(err) {
			return nil, err // it is the rule that is missing, not the registry
		} else if err != nil {
			return nil, releaseError(err)
		}
		programs[i] = versions[i].Program
	}
	i := 0
	if opts.AsOf != "" {
		if i, err = release.Choose(programs, args, opts.AsOf); err != nil {
			return nil, releaseError(err)
		}
	}
	v := versions[i]
	opts.Registry, opts.Dir = registry.Head.Hash, cmp.Or(opts.Dir, dirs[i])
	opts.Protected = append(opts.Protected, localPaths(f.governed, trustedKeysPath(f.trusted))...)
	vouched := "names are only labels without --trusted-keys"
	if registry.HasKeys() {
		vouched = "signed by " + v.History[0].Signer + " and " + v.History[1].Signer
	}
	a.notef("running %v, which %s proposed and %s approved (%s)", v.Identity, v.Author, v.Approver, vouched)
	if opts.AsOf == "" && !v.InForce(today()) {
		a.notef("it is effective %s, which does not include today; to choose by the day, name the rule by its id", v.Dates())
	}
	return v.Program, nil
}
