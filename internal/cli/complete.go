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

// addCompletions tells the shell what cmd and the commands under it take. It goes by
// what their help says, so that a new command or flag needs nothing here.
func addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
	register := func(flag *pflag.Flag) {
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, flagCompletion(flag)) // fails if it has its own
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil {
		cmd.ValidArgsFunction = completeArgument
	}
}

func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	switch kind, _ := pflag.UnquoteUsage(flag); {
	case flagChoices[flag.Name] != nil:
		return cobra.FixedCompletions(flagChoices[flag.Name], cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder)
	case kind == "directory", kind == "PATH":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case kind == "file", kind == "log", kind == "registry":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	return cobra.NoFileCompletions
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words := strings.FieldsFunc(cmd.Use, func(r rune) bool { return strings.ContainsRune(" []{}().", r) })[1:]
	takes := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, word) })
	}
	var names []string
	files := false
	switch governed := flagText(cmd, "governed"); {
	case len(words) == 0, governed != "" && !takes("ID"):
	case len(args) > 0:
		files = !takes("RECORDING", "ID", "ID@VERSION") || takes("COMMAND", "RULE")
	case takes("RECORDING"):
		names, files = recordingNames(flagText(cmd, "data-dir")), takes("LOG")
	case governed != "":
		names = ruleNames(cmd, governed, false)
	case takes("ID", "ID@VERSION") && !takes("RULE"):
		names = ruleNames(cmd, flagText(cmd, "registry"), takes("ID@VERSION"))
	default:
		files = true
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) })
	switch {
	case !files:
		return names, cobra.ShellCompDirectiveNoFileComp
	case len(names) == 0:
		return nil, cobra.ShellCompDirectiveDefault
	}
	// A shell offers files only when there is nothing else, so these must be listed. No name
	// has a slash, so they are in this directory.
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && strings.HasPrefix(name, typed) && name[0] != '.' && text.Escape(name) == name {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

func flagText(cmd *cobra.Command, name string) string {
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
	registry, err := release.Read(cmd.Context(), path, nil)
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
