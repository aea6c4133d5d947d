package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

// flagChoices lists the values of the flags that take one of a few.
var flagChoices = map[string][]string{
	"capture": {"relay", "ebpf"},
	"isolate": {"auto", "always", "never"},
	"method":  {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"},
	"outcome": {"success", "failed", "paused"},
}

// addCompletions sets up shell completion for cmd and its subcommands. It derives what they take from the
// placeholders in their help, such as RECORDING or `file`, so a new command or flag rarely needs anything here.
func addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
	register := func(flag *pflag.Flag) {
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, flagCompletion(flag)) // fails if it already has one
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil {
		cmd.ValidArgsFunction = completeArgument
	}
}

func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	kind, _ := pflag.UnquoteUsage(flag)
	switch {
	case flagChoices[flag.Name] != nil:
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		return cobra.FixedCompletions(flagChoices[flag.Name], directive)
	case kind == "directory", kind == "PATH":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case kind == "file", kind == "log", kind == "registry":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	return cobra.NoFileCompletions
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names, takesFile := argumentCandidates(cmd, args)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) })
	switch {
	case !takesFile:
		return names, cobra.ShellCompDirectiveNoFileComp
	case len(names) == 0:
		return nil, cobra.ShellCompDirectiveDefault
	}
	// A shell offers files only when there is no other candidate, so they must be listed here.
	// What was typed matches a name, so it has no slash, and the files are in this directory.
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() && strings.HasPrefix(name, typed) && name[0] != '.' && text.Escape(name) == name {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// argumentCandidates returns the names that can follow args, and whether a file can.
func argumentCandidates(cmd *cobra.Command, args []string) (names []string, takesFile bool) {
	words := strings.FieldsFunc(cmd.Use, func(r rune) bool { return strings.ContainsRune(" []{}().", r) })[1:]
	takes := func(placeholders ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(placeholders, word) })
	}
	governed := flagValue(cmd, "governed")
	switch {
	case len(words) == 0, governed != "" && !takes("ID"):
		return nil, false
	case len(args) > 0:
		return nil, !takes("RECORDING", "ID", "ID@VERSION") || takes("COMMAND", "RULE")
	case takes("RECORDING"):
		return recordingNames(flagValue(cmd, "data-dir")), takes("LOG")
	case governed != "":
		return ruleNames(cmd, governed, false), false
	case takes("ID", "ID@VERSION") && !takes("RULE"):
		return ruleNames(cmd, flagValue(cmd, "registry"), takes("ID@VERSION")), false
	}
	return nil, true
}

func flagValue(cmd *cobra.Command, name string) string {
	if flag := cmd.Flag(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

func recordingNames(dataDir string) (names []string) {
	entries, _ := catalog.New(dataDir, flagNames).List()
	for _, entry := range entries {
		if catalog.CheckName(entry.Name) == nil {
			names = append(names, entry.Name)
		}
	}
	if names != nil {
		names = append(names, catalog.Latest)
	}
	return names
}

// ruleNames returns the ids in a registry, or each ID@VERSION.
func ruleNames(cmd *cobra.Command, path string, versions bool) (names []string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	registry, err := release.Open(cmd.Context(), path, nil)
	if err != nil {
		return nil
	}
	if !versions {
		return registry.IDs()
	}
	for _, v := range registry.All() {
		names = append(names, v.String())
	}
	return names
}
