package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/rule"
)

func (c *releaseCommand) newList() *cobra.Command {
	return &cobra.Command{
		Use:     "list [ID]",
		Short:   "List the versions of every rule, or of one",
		Example: "  reprise release list\n  reprise release list shop.pricing --json",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.list(cmd.Context(), args) },
	}
}

func (c *releaseCommand) list(ctx context.Context, args []string) error {
	registry, err := openRegistry(ctx, c.registry, c.trustedKeys)
	if err != nil {
		return err
	}
	versions := registry.All()
	if len(args) > 0 {
		versions = registry.Versions(args[0])
		if versions == nil {
			return fmt.Errorf("%s has no rule %q", c.registry, args[0])
		}
	}
	if c.json {
		return c.printJSON(render.VersionsJSON(registry, versions))
	}
	return outcome.Storage(render.Versions(c.stdout, registry, versions))
}

func (c *releaseCommand) newShow() *cobra.Command {
	var source, data, evidence bool
	cmd := &cobra.Command{
		Use:   "show ID@VERSION",
		Short: "Print a version's history, permissions, changes and evidence, or what it holds",
		Long: `The changes are to its input types, tables, files and time zones. They are against the version
in force, or else the one published last. A version that has been published is compared with
the one that it followed. --json lists every change.

--source and --data together print all that the version will run.`,
		Example: `  reprise release show shop.pricing@1.1.0
  reprise release show shop.pricing@1.1.0 --data
  reprise release show shop.pricing@1.0.0 --source | diff - pricing.dvl`,
		Args: arguments("the version"),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := release.ParseIdentity(args[0])
			if err != nil {
				return usageError{err}
			}
			registry, err := openRegistry(cmd.Context(), c.registry, c.trustedKeys)
			if err != nil {
				return err
			}
			v, err := registry.Find(id)
			if err != nil {
				return err
			}
			program, err := v.Program()
			switch {
			case err != nil:
				return releaseErrors.classify(err)
			case source:
				return c.printSource(program)
			case data && c.json:
				return c.printJSON(changes.ContentsOf(program))
			case data:
				return outcome.Storage(render.Contents(c.stdout, changes.ContentsOf(program)))
			case evidence:
				return c.printJSONText(v.Evidence.JSON())
			}
			comparison, err := registry.Compare(v, today())
			if err != nil {
				return releaseErrors.classify(err)
			}
			if c.json {
				return c.printJSON(render.VersionJSON(v, comparison))
			}
			render.Version(c.stdout, registry, v, program, comparison)
			return nil
		},
	}
	cmd.Flags().BoolVar(&source, "source", false, "print the source in its artifact, followed by that of its imports")
	cmd.Flags().BoolVar(&data, "data", false, "print the tables, files and time zones in its artifact")
	cmd.Flags().BoolVar(&evidence, "evidence", false, "print its evidence in full")
	cmd.MarkFlagsMutuallyExclusive("source", "data", "evidence")
	return cmd
}

func (c *releaseCommand) printSource(program *rule.Program) error {
	if a := compiled.Of(program).Artifact; len(a.Tables)+len(a.Data) > 0 {
		c.notef("the version also holds tables or files, which --data prints")
	}
	return outcome.Storage(render.Source(c.stdout, program, isTerminal(c.stdout)))
}

func (c *releaseCommand) newVerify() *cobra.Command {
	var anchors []string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check a registry's chain, artifacts, evidence and signatures",
		Long: `Verifies that every record is a step that was allowed, as every command that reads a registry
does. With --trusted-keys, each approved version must be signed by two different trusted keys.

Exits 6 if a check fails, and 8 if the registry is empty or its last line is torn.`,
		Example: `  reprise release verify
  reprise release verify --trusted-keys trusted.keys --anchor "$(cat registry.hash)"`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return c.verify(cmd.Context(), anchors) },
	}
	cmd.Flags().StringArrayVar(&anchors, "anchor", nil,
		"fail unless the record with this `hash` is in the registry (repeatable)")
	return cmd
}

func (c *releaseCommand) verify(ctx context.Context, hashes []string) error {
	anchors, err := parseAnchors(hashes)
	if err != nil {
		return err
	}
	registry, err := readRegistry(ctx, c.registry, c.trustedKeys)
	var found check.Aspect
	switch {
	case err == nil:
		found = check.Registry(registry, anchors)
	case check.IsFault(err):
		found.Findings = []check.Finding{check.FindingOf(err)}
	default:
		return err
	}
	report := render.RegistryCheckJSON(registry, found)
	var problem error
	if !report.OK {
		problem = outcome.Exit(found.Outcome().ExitCode(), errors.New(report.Error))
	}
	if c.json {
		return cmp.Or(c.printJSON(report), problem)
	}
	if report.OK {
		render.RegistryCheck(c.stdout, found)
	}
	return problem
}
