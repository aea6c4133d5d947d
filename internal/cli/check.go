package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/rule"
)

func newCheckCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Compile rules without running them",
		Long: `Reports each file's errors, and warns about likely mistakes, such as rounding with no
mode. Exits 2 if any file has an error. Warnings do not change the exit code.`,
		Example: "  reprise check pricing.dvl rules/*.dvl",
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usagef("the rule to check is missing")
			}
			return a.check(paths, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the errors, the warnings and the schema of the input as one JSON object")
	return cmd
}

func (a *app) check(paths []string, asJSON bool) error {
	opts, err := a.ruleOptions()
	if err != nil {
		return err
	}
	report := render.CheckReport{OK: true}
	for _, path := range paths {
		f := checkFile(path, compileOptions(&opts))
		report.Files = append(report.Files, f)
		report.OK = report.OK && f.OK
		if !asJSON {
			a.printDiagnostics(f)
			render.Compiled(a.stdout, f)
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

func checkFile(path string, opts rule.CompileOptions) render.CheckedFile {
	program, err := rule.CompileFileWith(path, opts)
	if compileErr, ok := errors.AsType[*rule.CompileError](err); ok {
		return render.CheckedFile{File: path, Errors: compileErr.Diagnostics}
	}
	if err != nil {
		return render.CheckedFile{File: path, Errors: []rule.Diagnostic{{File: path, Message: err.Error()}}}
	}
	return render.CheckedFile{
		File:        path,
		OK:          true,
		RuleID:      program.Header().ID,
		RuleVersion: program.Header().Version,
		Artifact:    program.Hash(),
		InputSchema: new(compiled.Of(program).DeclaredInputs().Schema(types.JSONSchema2020)),
		Warnings:    program.Warnings(),
	}
}

func (a *app) printDiagnostics(f render.CheckedFile) {
	for _, d := range f.Errors {
		a.printMessage(d.String())
	}
	for _, d := range f.Warnings {
		d.Message = "warning: " + d.Message
		a.printMessage(d.String())
	}
}
