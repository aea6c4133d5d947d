package audittest

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger"
)

// ByWhere returns options that erase the runs that match the conditions.
func ByWhere(conditions ...string) reprise.EraseOptions {
	opts := reprise.EraseOptions{Reason: "asked", Execute: true}
	for _, condition := range conditions {
		opts.Where = append(opts.Where, must(reprise.ParseWhere(condition)))
	}
	return opts
}

// ByName returns options that erase the runs whose input has a name.
func ByName(name string) reprise.EraseOptions { return ByWhere("input.name=" + name) }

// ByLine returns options that erase the runs at some lines.
func ByLine(lines ...int64) reprise.EraseOptions {
	return reprise.EraseOptions{Lines: lines, Reason: "asked", Execute: true}
}

// Erase erases runs, and fails the test unless they are those at the lines in want.
func (s *Site) Erase(opts reprise.EraseOptions, want ...int64) reprise.Erasure {
	s.T.Helper()
	e, err := reprise.Erase(s.T.Context(), s.Log, s.Journal, opts)
	var got []int64
	for _, run := range e.Runs {
		got = append(got, run.Line)
	}
	if err != nil || !slices.Equal(got, want) {
		s.T.Fatalf("erased %v, want %v: %v", got, want, err)
	}
	return e
}

// FilesWith returns the files under dir that contain text.
func FilesWith(dir, text string) (paths []string) {
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && bytes.Contains(must(os.ReadFile(path)), []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// WantErased checks that text is in no file, and that all but the erased runs replay.
func (s *Site) WantErased(text string, passed, erased int64) {
	s.T.Helper()
	counts, verdicts := s.Replay()
	found := s.Verify()
	if paths := FilesWith(s.Dir, text); paths != nil || counts.Passed != passed || counts.Skipped != erased ||
		counts.Failed+counts.Inconclusive > 0 || found.Erased != erased || found.Unerased != nil {
		s.T.Fatalf("%q is in %q; replay gave %+v %+v; verification %+v", text, paths, counts, verdicts, found)
	}
}

// Orphan runs a rule whose record cannot be appended, which leaves a journal that no record names.
func (s *Site) Orphan(body, input string) {
	opts := s.Options
	diskFull := func(durable.Step, func() error) error { return syscall.ENOSPC }
	defer durable.Intercept(s.Path("audit.jsonl"), diskFull)()
	opts.Log = must(ledger.OpenFile(s.T.Context(), s.Path("audit.jsonl"), ledger.Options{Write: true}))
	defer opts.Log.Close()
	_, err := reprise.Run(s.T.Context(), Governed(body), []byte(input), opts)
	if !errors.Is(err, syscall.ENOSPC) {
		s.T.Fatal(err)
	}
}
