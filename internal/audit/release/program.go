package release

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// An artifact with a large table takes five times its size in memory once it is loaded, and most versions in a
// registry are history. So a registry keeps only the outline of a large artifact. [Version.Program] reads its
// record from the file again, and verifies that it has the same hash.

// largeArtifact is the size in bytes from which an artifact is left in the registry's file.
const largeArtifact = 256 << 10

// An outline is what a registry needs of every artifact.
type outline struct {
	Kind           string          `json:"kind"`
	Format         int             `json:"format"`
	InstructionSet int             `json:"instruction_set"`
	Header         bytecode.Header `json:"header"`
	Files          []bytecode.File `json:"files"`
}

// A proposedArtifact is the artifact of a version. It is safe for concurrent use.
type proposedArtifact struct {
	outline
	registry string // the path of the file that has it
	loading  sync.Mutex
	program  atomic.Pointer[rule.Program] // nil until a large one is needed
}

// readArtifact returns the artifact of a proposal, whose hash has been verified.
func (r *Registry) readArtifact(s *step) (*proposedArtifact, error) {
	a := &proposedArtifact{registry: r.Path}
	// Anything unusual is loaded, which gives the exact error. Only this instruction set has tables and files.
	isLeftInFile := s.canBeReadAgain && len(s.Artifact) >= largeArtifact &&
		json.Unmarshal(s.Artifact, &a.outline) == nil &&
		a.Kind == "artifact" && a.Format == 1 && a.InstructionSet == bytecode.StrictSet && len(a.Files) > 0
	if isLeftInFile && (!r.checksAll || r.checked[s.ArtifactHash]) {
		return a, nil
	}
	program, err := loadArtifact(s.Artifact)
	if err != nil {
		return nil, err
	}
	if !isLeftInFile {
		loaded := compiled.Of(program).Artifact
		a.outline = outline{InstructionSet: loaded.InstructionSet, Header: loaded.Header, Files: loaded.Files}
		a.program.Store(program)
	}
	return a, nil
}

func loadArtifact(data []byte) (*rule.Program, error) {
	program, err := rule.Load(data)
	if errors.Is(err, rule.ErrNewer) {
		return nil, fmt.Errorf("its artifact was %w", ledger.ErrNewerFormat)
	}
	return program, err
}

// Program returns the version's rule, and always the same one. The first call may read the registry's file. If that
// no longer has the artifact, or the artifact is malformed, the error is an [*InvalidError].
func (v *Version) Program() (*rule.Program, error) {
	a := v.artifact
	if program := a.program.Load(); program != nil {
		return program, nil
	}
	a.loading.Lock()
	defer a.loading.Unlock()
	if program := a.program.Load(); program != nil {
		return program, nil
	}
	program, err := v.load()
	if err != nil {
		return nil, fmt.Errorf("the registry %s: %w", a.registry, err)
	}
	a.program.Store(program)
	return program, nil
}

func (v *Version) load() (*rule.Program, error) {
	ctx := context.Background() // it reads one record of a local file
	log, err := ledger.OpenFile(ctx, v.artifact.registry, ledger.Options{})
	if err != nil {
		return nil, err
	}
	defer log.Close()
	proposal := v.History[0]
	record, err := log.Record(ctx, proposal.Line)
	if errors.Is(err, ledger.ErrNoRecord) || err == nil && record.Hash != proposal.Hash {
		return nil, &InvalidError{proposal.Line, "it was cut or rewritten after the registry was read"}
	} else if err != nil {
		return nil, err
	}
	program, err := loadArtifact(record.Member("artifact"))
	if err != nil {
		return nil, errorAtLine(proposal.Line, err)
	}
	return program, nil
}

// inheritPrograms gives r's published versions the programs that an earlier reading of the registry has loaded.
func (r *Registry) inheritPrograms(earlier *Registry) {
	for _, v := range r.All() {
		if old := earlier.Version(v.Identity); old != nil && old.Artifact == v.Artifact && v.Status == Published {
			v.artifact.program.CompareAndSwap(nil, old.artifact.program.Load())
		}
	}
}

// LoadRunnable loads the program of every version that may run, so that [Version.Program] cannot fail for those.
func (r *Registry) LoadRunnable() error {
	for _, v := range r.All() {
		if v.Runnable() != nil {
			continue
		}
		if _, err := v.Program(); err != nil {
			return err
		}
	}
	return nil
}
