package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	flags.StringVar(&f.governed, "governed", "",
		"run only a version that this `registry` has published, from its approved artifact; needs --audit-log")
	flags.StringVar(&f.asOf, "as-of", "", "run the version that is in force on this `day`, "+
		"YYYY-MM-DD (default today in UTC)")
	flags.StringVar(&f.trusted, "trusted-keys", "", trustedKeysUsage)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 && f.asOf != "" {
			return nil
		} else if len(args) > 1 && strings.EqualFold(filepath.Ext(args[1]), ".dvl") {
			return usagef("several rules need --as-of to choose among them")
		} else if len(args) == 2 {
			return usagef("unexpected argument %q; give an input as --input JSON, --input @FILE or --inputs FILE",
				args[1])
		}
		return arguments("the rule")(cmd, args)
	}
}

// chooseProgram returns the program that run's arguments name, and notes in opts how it was chosen.
func (c *runCommand) chooseProgram(ctx context.Context, f versionFlags, args []string, opts *reprise.Options,
) (*rule.Program, error) {
	req, err := c.versionRequest(ctx, f)
	if err != nil {
		return nil, err
	}
	req.Names = args
	req.Limits = opts.Limits.Limits
	chosen, err := release.Choose(req)
	if err != nil {
		return nil, choiceError(&req, err)
	}
	if req.AsOf {
		opts.AsOf = req.Day
	} else if c.inputs == "" {
		// One run keeps the day that chose it. A batch may last for days, so each of its runs has its own.
		opts.ChosenOn = req.Day
	}
	if req.Registry == nil {
		if req.AsOf {
			c.notef("%v (%s) is in force on %s", chosen.Identity, chosen.Name, req.Day)
		}
		return chosen.Program, nil
	}

	if c.log == "" {
		return nil, usagef("--governed needs --audit-log or $%s, since a governed run is always recorded; "+
			"to try a rule with no record, run its file without --governed", auditLogEnv)
	}
	v := chosen.Published
	opts.Registry = req.Registry.Head.Hash
	opts.LastDay = v.Until
	opts.Dir = cmp.Or(opts.Dir, chosen.Dir)
	opts.Protected = append(opts.Protected, localPaths(f.governed, trustedKeysPath(f.trusted))...)
	signers := "names are only labels without --trusted-keys"
	if req.Registry.HasKeys() {
		signers = "signed by " + v.History[0].Signer + " and " + v.History[1].Signer
	}
	c.notef("running %v, which %s proposed and %s approved (%s)", v.Identity, v.Author, v.Approver, signers)
	return v.Program, nil
}

// versionRequest reads the day and the registry that the flags name.
func (c *runCommand) versionRequest(ctx context.Context, f versionFlags) (req release.Request, err error) {
	req.Day = today()
	if f.asOf != "" {
		parsed, err := time.Parse("2006-1-2", strings.TrimSpace(f.asOf))
		if err != nil {
			return req, usagef("--as-of takes a calendar day such as 2027-03-01, not %q", f.asOf)
		}
		req.Day = effective.Day(parsed)
		req.AsOf = true
	}
	if f.governed == "" {
		if f.trusted != "" {
			return req, usagef("--trusted-keys is for the registry of --governed")
		}
		return req, nil
	}
	req.Registry, err = c.readRegistry(ctx, f.governed, f.trusted)
	if err == nil && req.Registry.Torn > 0 {
		c.notef("the registry's last line is torn and is no record; see reprise release verify")
	}
	return req, err
}

// choiceError adds an exit code to an error of [release.Choose], and a hint about the flag that would help.
func choiceError(req *release.Request, err error) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		if req.Registry == nil && filepath.Ext(missing.Path) != ".dvl" {
			return fmt.Errorf("%w\nhint: name the rule's .dvl file or, to run it by its id, add --governed REGISTRY",
				err)
		}
		return err // the rule is missing, so the hint about a missing registry would mislead
	}
	if refused, ok := errors.AsType[*release.NotInForceError](err); ok && !req.AsOf {
		err = fmt.Errorf("%w\nhint: to run it for a day within its dates, add --as-of %s", err, refused.NearestDay())
	}
	return releaseError(err)
}
