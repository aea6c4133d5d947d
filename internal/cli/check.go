package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

type checkedFile struct {
	File        string            `json:"file"`
	OK          bool              `json:"ok"`
	RuleID      string            `json:"rule_id,omitzero"`
	RuleVersion string            `json:"rule_version,omitzero"`
	Artifact    ledger.Digest     `json:"artifact_sha256,omitzero"`
	Errors      []rule.Diagnostic `json:"errors"`
	Warnings    []rule.Diagnostic `json:"warnings"`
}

func newCheckCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Compile rules without running them",
		Long: `Reports each file's errors, and warns of what is allowed but seldom meant, such as
rounding with no mode. Exits 2 if any file has an error; warnings do not change the exit code.`,
		Example: "  reprise check pricing.dvl rules/*.dvl",
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usagef("the rule to check is missing")
			}
			return a.check(paths, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the errors and warnings as one JSON object")
	return cmd
}

func (a *app) check(paths []string, asJSON bool) error {
	opts, err := a.ruleOptions()
	if err != nil {
		return err
	}
	report := struct {
		OK    bool          `json:"ok"`
		Files []checkedFile `json:"files"`
	}{OK: true}
	for _, path := range paths {
		f := checkFile(path, opts.Limits.Limits)
		report.Files, report.OK = append(report.Files, f), report.OK && f.OK
		if !asJSON {
			a.printChecked(f)
		}
	}
	if asJSON {
		err = a.printJSON(report)
	}
	if err == nil && !report.OK {
		return outcome.Exit(outcome.ExitUsage, nil)
	}
	return err
}

func checkFile(path string, limits rule.Limits) checkedFile {
	program, err := rule.CompileFile(path, limits)
	if mistakes, ok := errors.AsType[*rule.CompileError](err); ok {
		return checkedFile{File: path, Errors: mistakes.Diagnostics}
	} else if err != nil {
		return checkedFile{File: path, Errors: []rule.Diagnostic{{File: path, Message: err.Error()}}}
	}
	h := program.Header()
	return checkedFile{File: path, OK: true, RuleID: h.ID, RuleVersion: h.Version, Artifact: program.Hash(), Warnings: program.Warnings()}
}

func (a *app) printChecked(f checkedFile) {
	for _, d := range f.Errors {
		fmt.Fprintln(a.stderr, printableMessage(d.String()))
	}
	for _, d := range f.Warnings {
		d.Message = "warning: " + d.Message
		fmt.Fprintln(a.stderr, printableMessage(d.String()))
	}
	if f.RuleID != "" {
		fmt.Fprintf(a.stdout, "%s: %s %s@%s\n", text.Escape(f.File), good("ok,"), text.Escape(f.RuleID), f.RuleVersion)
	} else if f.OK {
		fmt.Fprintf(a.stdout, "%s: %s not governed\n", text.Escape(f.File), good("ok,"))
	}
}
