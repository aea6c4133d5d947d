package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/text"
)

// registryChecks is the part of audit-verify that holds runs against a registry.
type registryChecks struct {
	path, trusted string
	registry      *release.Registry
	audit         *release.Audit
}

func (c *registryChecks) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.path, "registry", "", "fail unless every run used an artifact that this `registry` had published, within its dates")
	cmd.Flags().StringVar(&c.trusted, "trusted-keys", "", trustedKeysUsage)
}

func (c *registryChecks) load(ctx context.Context, a *app, opts *reprise.VerifyOptions) (err error) {
	if c.path == "" && c.trusted != "" {
		return usagef("--trusted-keys is for the registry of --registry; the key of a seal is --key")
	} else if c.path == "" {
		return nil
	}
	if c.registry, err = a.readRegistry(ctx, c.path, c.trusted); err != nil {
		return err
	}
	c.audit = release.NewAudit(c.registry)
	opts.Also = append(opts.Also, c.audit.Worker)
	return nil
}

// describe adds what the audit found to the report of a log that has no other fault.
func (c *registryChecks) describe(r *verifyReport) {
	a := c.audit
	r.Registry = a
	if a == nil {
		return
	}
	if a.Unpublished > 0 {
		var out strings.Builder
		fmt.Fprintf(&out, "%d of %s did not use a published artifact within its dates:\n", a.Unpublished, text.Count(a.Unpublished+a.Published, "run"))
		const shown = 50
		for _, b := range a.Breaches[:min(len(a.Breaches), shown)] {
			fmt.Fprintf(&out, "  line %d: %s: %s\n", b.Line, text.Escape(b.Rule), text.Escape(b.Reason))
		}
		if a.Unpublished > shown {
			fmt.Fprintf(&out, "  and %d more; --json lists the first thousand", a.Unpublished-shown)
		}
		r.OK, r.Line, r.Error = false, a.Breaches[0].Line, strings.TrimSuffix(out.String(), "\n")
		return
	}
	if a.Published == 0 {
		r.OK, r.doubts = false, append(r.doubts, "the log has no runs to hold against the registry")
		return
	}
	r.checked = append(r.checked, "every run ("+fmt.Sprint(a.Published)+") used an artifact that was published at the registry head that it names, within its dates")
	if a.OtherDay > 0 {
		r.checked = append(r.checked, fmt.Sprintf("note: %s used the version of another day than the one on which it ran (as_of), first at line %d",
			text.Count(a.OtherDay, "run"), a.FirstOtherDay))
	}
	if a.Late > 0 {
		r.checked = append(r.checked, fmt.Sprintf("note: %s recorded after the version was retired or ended, first at line %d; a long batch, a resumed run or a stale copy of the registry does that",
			text.Count(a.Late, "run"), a.FirstLate))
	}
	if c.registry.HasKeys() {
		r.checked = append(r.checked, "each of those versions is signed by two different trusted keys")
	} else {
		r.NotChecked = append(r.NotChecked, "the registry's signatures, so its names are only labels; give --trusted-keys")
	}
}
