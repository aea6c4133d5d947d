package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// A mention is a command line in prose or in an example, up to the next shell operator or the end of the line.
var mention = regexp.MustCompile("(?:^|[\\s`(])reprise ([a-z][a-z-]*[^`|;&#\n]*)")

var longFlag = regexp.MustCompile(`(?:^|[ \[])--([a-z][a-z0-9-]*)`)

// Every command line in the help and the manual uses only flags that its command has.
func TestEveryMentionedFlagExists(t *testing.T) {
	root := newRoot(&app{})
	texts := map[string]string{}
	var gather func(*cobra.Command)
	gather = func(cmd *cobra.Command) {
		texts[cmd.CommandPath()] = cmd.Long + "\n" + cmd.Example
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			gather(sub)
		}
	}
	gather(root)
	paths, _ := filepath.Glob("../../docs/*.md")
	examples, _ := filepath.Glob("../../examples/*/README.md")
	for _, path := range slices.Concat(paths, examples, []string{"../../README.md"}) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	checked := 0
	for where, text := range texts {
		for _, m := range mention.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			own, _, _ := strings.Cut(m[1], " -- ")
			cmd, args, _ := root.Find(strings.Fields(own))
			for _, flag := range longFlag.FindAllStringSubmatch(strings.Join(args, " "), -1) {
				checked++
				if cmd.Flag(flag[1]) == nil && flag[1] != "help" {
					t.Errorf("%s: %s has no --%s, in %q", where, cmd.CommandPath(), flag[1], m[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no flag was found")
	}
}
