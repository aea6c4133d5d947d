package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/results"
	"github.com/reprise/reprise/internal/text"
)

// checkOutput refuses an --output that could not be saved, or that would replace something that the command uses.
func (c *runCommand) checkOutput(rules []string) error {
	if c.output == "" {
		return nil
	}
	if err := results.CheckName(c.output); err != nil {
		return usagef("--output: %v", err)
	}
	used := slices.Concat(rules, localPaths(c.inputs, c.registry, trustedKeysPath(c.trustedKeys)))
	if c.log != "" {
		used = append(used, protectedPaths(c.log, c.store)...)
	}
	if c.inputs == "-" {
		source, _ := os.Stdin.Stat() // a nil result is the same file as none
		if target, err := os.Stat(c.output); err == nil && os.SameFile(source, target) {
			return usagef("--output would replace %s, which is standard input", c.output)
		}
	}
	return c.checkReportFiles(used, []reportFile{{"output", c.output}})
}

// saveOutput writes the file of --output, unless there were no inputs.
func (c *runCommand) saveOutput(w *results.Writer) error {
	if w.Rows() == 0 {
		return nil
	}
	if err := w.Save(c.output); err != nil {
		return outcome.Storagef("--output: %w", err)
	}
	if keys := w.NeverSeen(); keys != nil {
		c.notef("--keep: no input has a value for %s", strings.Join(keys, " or "))
	}
	c.notef("wrote %s to %s", text.Count(w.Rows(), "result"), c.output)
	return nil
}
