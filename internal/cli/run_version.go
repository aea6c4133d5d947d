package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/rule"
)

// chooseProgram returns the program that run's arguments name, and records in opts how it was chosen.
func (c *runCommand) chooseProgram(ctx context.Context, args []string, opts *reprise.Options) (*rule.Program, error) {
	req, err := c.versionRequest(ctx)
	if err != nil {
		return nil, err
	}
	req.Names = args
	req.Compile = compileOptions(opts)
	chosen, err := release.Choose(req)
	if err != nil {
		return nil, explainChoiceError(&req, err)
	}
	noteSheets(chosen.Program, opts)
	if req.AsOf {
		opts.AsOf = req.Day
	} else if c.inputs == "" {
		// A single run uses the day that chose its version. A batch may last for days, so each run has its own.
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
	opts.Protected = append(opts.Protected, localPaths(c.registry, trustedKeysPath(c.trustedKeys))...)
	signers := "names are only labels without --trusted-keys"
	if req.Registry.HasKeys() {
		signers = "signed by " + v.History[0].Signer + " and " + v.History[1].Signer
	}
	c.notef("running %v, which %s proposed and %s approved (%s)", v.Identity, v.Author, v.Approver, signers)
	return chosen.Program, nil
}

// versionRequest reads the day and the registry that the flags name.
func (c *runCommand) versionRequest(ctx context.Context) (req release.Request, err error) {
	req.Day = today()
	if c.asOf != "" {
		parsed, err := time.Parse("2006-1-2", strings.TrimSpace(c.asOf))
		if err != nil {
			return req, usagef("--as-of takes a calendar day such as 2027-03-01, not %q", c.asOf)
		}
		req.Day = effective.Day(parsed)
		req.AsOf = true
	}
	if c.registry == "" {
		if c.trustedKeys != "" {
			return req, usagef("--trusted-keys is for the registry of --governed")
		}
		return req, nil
	}
	req.Registry, err = openRegistry(ctx, c.registry, c.trustedKeys)
	if err == nil && req.Registry.Torn > 0 {
		c.notef("the registry's last line is torn, so it is not a record; see reprise release verify")
	}
	return req, err
}

// explainChoiceError adds an exit code to an error of [release.Choose], and a hint about the flag that would help.
func explainChoiceError(req *release.Request, err error) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		if req.Registry == nil && filepath.Ext(missing.Path) != ".dvl" {
			return withHint(err, "name the rule's .dvl file or, to run it by its id, add --governed REGISTRY")
		}
		return err // the rule is missing, so the hint about a missing registry would mislead
	}
	if refused, ok := errors.AsType[*release.NotInForceError](err); ok && !req.AsOf {
		err = withHint(err, "to run it for a day within its dates, add --as-of "+refused.NearestDay())
	}
	return releaseErrors.classify(err)
}
