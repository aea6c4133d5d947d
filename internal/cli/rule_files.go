package cli

import (
	"path/filepath"

	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/rule"
)

// filesOf returns the paths of a compiled rule's source, tables and own files, which no report may replace.
// An artifact does not say which source file declared a table, so each is looked for beside all of them.
func filesOf(program *rule.Program) (paths []string) {
	add := func(dir, path string) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		paths = append(paths, path)
	}
	artifact := compiled.Of(program).Artifact
	for _, source := range program.Sources() {
		paths = append(paths, source.Name)
		for _, t := range artifact.Tables {
			add(filepath.Dir(source.Name), t.File)
		}
	}
	for _, f := range artifact.Data {
		if f.Form.IsContent() {
			add(program.Dir(), f.Path)
		}
	}
	return paths
}
