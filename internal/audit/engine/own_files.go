package engine

import (
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/rulefile"
	"github.com/reprise/reprise/rule"
)

// checkOwnFiles refuses settings that the files in a program's artifact would silently defeat: another directory than
// they were read from, or a credential that one of them holds.
func checkOwnFiles(program *rule.Program, s *host.Settings) error {
	data := compiled.Of(program).Artifact.Data
	relative := slices.IndexFunc(data, func(f bytecode.DataFile) bool { return !path.IsAbs(f.Path) })
	if relative >= 0 && program.Dir() != "" && !isSameDir(program.Dir(), s.Dir) {
		return fmt.Errorf("the rule's own file %q was read from %s when it was compiled, so it cannot come from %s\n"+
			"hint: compile it with rule.CompileFileWith and the same Dir", data[relative].Path, program.Dir(), s.Dir)
	}
	var secretEnv []string
	for _, credential := range s.Credentials {
		secretEnv = append(secretEnv, credential.Env)
	}
	for _, model := range s.Models {
		secretEnv = append(secretEnv, model.Env)
	}
	if err := rulefile.SecretsIn(secretEnv).CheckData(data); err != nil {
		return fmt.Errorf("%w\nhint: replace the secret, take it out of the file, and release a new version", err)
	}
	return nil
}

func isSameDir(a, b string) bool {
	if a == b {
		return true
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
