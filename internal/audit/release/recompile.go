package release

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/lang/bytecode"
	compiler "github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/rule"
)

// isCompiledFromItsSource reports whether the source inside a loaded artifact compiles to that artifact.
// An approver reads the source, but it is the bytecode that runs, and the author supplied both.
func isCompiledFromItsSource(program *rule.Program) bool {
	const maxNesting = 5000 // the highest limit that the settings allow
	stored, err := bytecode.Decode(program.Artifact())
	if err != nil {
		return false
	}
	files := &storedFiles{rest: program.Sources(), given: map[string][]string{}}
	artifact := compiler.Program(syntax.Parse(files.next("."), files.find, maxNesting), storedParts{stored})
	if artifact == nil {
		return false
	}
	encoded, err := artifact.Encode()
	return err == nil && artifactWithHash(program.Hash(), encoded) != nil
}

// storedFiles answers imports from an artifact's sources, which are in the order of their first Import.
type storedFiles struct {
	rest   []rule.Source
	loaded []syntax.Source
	given  map[string][]string // for each file's ID, the IDs of the files that it has imported
}

func (f *storedFiles) next(path string) syntax.Source {
	source := syntax.Source{Path: path, ID: strconv.Itoa(len(f.loaded)), Text: f.rest[0].Text}
	f.rest = f.rest[1:]
	f.loaded = append(f.loaded, source)
	return source
}

func (f *storedFiles) find(from syntax.Source, name string) (source syntax.Source, _ error) {
	path := filepath.Join(filepath.Dir(from.Path), name)
	again := slices.ContainsFunc(f.loaded, func(s syntax.Source) bool { return s.Path == path })
	notYetGiven := func(s syntax.Source) bool { return !slices.Contains(f.given[from.ID], s.ID) }
	if !again && len(f.rest) > 0 && f.rest[0].Name == name {
		source = f.next(path)
	} else if i := slices.IndexFunc(f.loaded, notYetGiven); i >= 0 {
		source = f.loaded[i] // importing a loaded file again adds nothing, so any loaded file will do
	}
	f.given[from.ID] = append(f.given[from.ID], source.ID)
	return source, nil
}

// storedParts gives the compiler the tables of an artifact, which does not keep the files that they came from.
type storedParts struct{ artifact *bytecode.Artifact }

func (s storedParts) Table(_ string, declared *syntax.Table) (*table.Table, []string, error) {
	for _, t := range s.artifact.Tables {
		if t.Name == declared.Name.Key && t.Conflicts() == nil {
			return t, nil, nil
		}
	}
	return nil, nil, errors.New("the artifact has no such table")
}
