package release

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	compiler "github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/rule"
)

// checkIsCompiledFromItsSource returns a [*RefusalError] unless the source inside a version's artifact compiles to
// that artifact. An approver reads the source, but it is the bytecode that runs, and the author supplied both.
func checkIsCompiledFromItsSource(v *Version) error {
	const maxNesting = 5000 // the highest limit that the settings allow
	program, err := v.Program()
	if err != nil {
		return err
	}
	stored := compiled.Of(program)
	files := &storedFiles{rest: program.Sources(), given: map[string][]string{}}
	parsed := syntax.Parse(files.next("."), files.find, maxNesting)
	isEarlier := stored.Artifact.InstructionSet < bytecode.StrictSet
	var again []byte
	if isEarlier {
		again = compileAsSet1(parsed)
	} else if a := compiler.Program(parsed, storedParts{stored.Artifact}); a != nil {
		if zone := changedZone(stored.Artifact.Zones, a.Zones); zone != "" {
			return refuse("the rules of the time zone %s in %v differ from this machine's, so they cannot be checked\n"+
				"hint: bring the time zone database (tzdata) up to date on both machines; "+
				"if the proposal's was the older, have it proposed again as a new version", zone, v.Identity)
		}
		again, _ = a.Encode() // on an error it is nil, which differs
	}
	switch {
	case bytes.Equal(again, stored.Encoded):
		return nil
	case isEarlier && len(parsed.Errors) > 0:
		return refuse("%v was proposed with reprise %.40q, and its source no longer compiles:\n%s\n"+
			"hint: correct the source and propose it as a new version, or approve this one with that build",
			v.Identity, v.Evidence.Compiler, firstError(parsed))
	case len(parsed.Errors) > 0:
		return notItsSource(v, ":\n"+firstError(parsed))
	}
	return notItsSource(v, "")
}

func notItsSource(v *Version, detail string) error {
	return refuse("the artifact of %v is not what its source compiles to, "+
		"so reading the source does not show what would run%s\n"+
		"hint: its evidence says that reprise %.40q made it; "+
		"approve with that build, or have it proposed again as a new version", v.Identity, detail, v.Evidence.Compiler)
}

func firstError(parsed *syntax.Program) string {
	first := slices.MinFunc(parsed.Errors, func(a, b *syntax.Diagnostic) int { return cmp.Compare(a.Line, b.Line) })
	file, line := parsed.Locate(first.Line)
	if name := parsed.Files[file].Name; name != "" {
		return fmt.Sprintf("  line %d of %s: %s", line, name, first.Message)
	}
	return fmt.Sprintf("  line %d: %s", line, first.Message)
}

// changedZone returns the name of a zone that is in both lists with different rules, or "".
func changedZone(stored, local []*calendar.Zone) string {
	for _, z := range stored {
		i := slices.IndexFunc(local, func(other *calendar.Zone) bool { return other.Name == z.Name })
		if i >= 0 && (!slices.Equal(z.Starts, local[i].Starts) || !slices.Equal(z.Offsets, local[i].Offsets)) {
			return z.Name
		}
	}
	return ""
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
