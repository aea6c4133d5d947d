package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// checkOutputPath refuses to let a flag's file replace one of the command's inputs, a device,
// or something that cannot be made again.
func checkOutputPath(flag, output string, inputs ...string) error {
	target, _ := os.Stat(output) // if this fails, the write will say why
	if target != nil && !target.Mode().IsRegular() {
		return usagef("--%s takes a file, and %s is not a regular one", flag, output)
	}
	for _, input := range inputs {
		if source, err := os.Stat(input); err == nil && target != nil && os.SameFile(source, target) {
			return usagef("--%s would replace %s, which this command reads", flag, input)
		}
	}
	if what := describeIrreplaceable(output); what != "" {
		return usagef("--%s would replace %s, which is %s", flag, output, what)
	}
	return nil
}

// describeIrreplaceable says what a file is if it is a private key, a log or a registry, and otherwise returns "".
func describeIrreplaceable(path string) string {
	if _, err := seal.ReadKey(path); err == nil {
		return "a private key"
	}
	log, err := ledger.OpenFile(context.Background(), path, ledger.Options{})
	if err != nil {
		return ""
	}
	defer log.Close()
	// A valid first record is enough, even if the rest is damaged.
	if first, _ := log.Scan(context.Background(), ledger.ScanOptions{To: 1}, nil); first.Records > 0 {
		return "an audit log or a registry"
	}
	return ""
}

// outputFlags are --output and --overwrite.
type outputFlags struct {
	path      string
	overwrite bool
}

func (o *outputFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&o.path, "output", "o", "", "write to this `file` instead of standard output")
	flags.BoolVar(&o.overwrite, "overwrite", false, "replace that file if it exists")
}

func (o *outputFlags) existsError() error {
	return usagef("%s exists; add --overwrite to replace it", o.path)
}

// write saves data to the file, which must not be one of the inputs.
func (o *outputFlags) write(data []byte, inputs ...string) error {
	if err := checkOutputPath("output", o.path, inputs...); err != nil {
		return err
	}
	write := durable.WriteNew
	if o.overwrite {
		write = durable.WriteFile
	}
	err := write(o.path, data)
	if errors.Is(err, fs.ErrExist) {
		return o.existsError()
	}
	return outcome.Storage(err)
}

// A reportFile is a flag that names a file for a report, such as --junit, and its value.
type reportFile struct{ flag, path string }

// A reportFileError says that a report could not be saved after the work was done.
type reportFileError struct {
	flag string
	err  error
}

func (e *reportFileError) Error() string { return fmt.Sprintf("--%s: %v", e.flag, e.err) }
func (e *reportFileError) Unwrap() error { return e.err }

// checkReportFiles is called before the work starts. It refuses reports that could not be saved, or that would
// replace each other or an input. An input may be a directory, and need not exist yet.
func (a *app) checkReportFiles(inputs []string, files []reportFile) error {
	files = slices.DeleteFunc(files, func(f reportFile) bool { return f.path == "" })
	inputs = append(inputs, a.configFile())
	for _, f := range files {
		if f.path == "-" {
			return usagef("--%s takes a file, not standard output", f.flag)
		}
		if err := checkOutputPath(f.flag, f.path, inputs...); err != nil {
			return err
		}
		for _, input := range inputs {
			if input != "" && isWithin(f.path, input) {
				return usagef("--%s would write over or into %s, which this command uses", f.flag, input)
			}
		}
		inputs = append(inputs, f.path)
	}
	for _, f := range files {
		if err := checkCanCreate(f.path); err != nil {
			return outcome.Storagef("--%s: %w", f.flag, err)
		}
	}
	return nil
}

// isWithin reports whether path is dir or lies under it.
func isWithin(path, dir string) bool {
	rel, err := filepath.Rel(resolveLinks(dir), resolveLinks(path))
	return err == nil && filepath.IsLocal(rel)
}

// resolveLinks makes a path absolute, and follows the symbolic links in as much of it as exists.
func resolveLinks(path string) string {
	if actual, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(actual) {
		return actual
	}
	path, _ = filepath.Abs(path) // without a working directory, nothing can be written either
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolveLinks(dir), filepath.Base(path))
	}
	return path
}

// checkCanCreate creates a file's directory, and tries to create a temporary file there.
func checkCanCreate(path string) error {
	if os.IsPathSeparator(path[len(path)-1]) {
		return fmt.Errorf("%s names a directory", path)
	}
	if err := durable.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	probe, err := durable.Begin(path)
	if err == nil {
		probe.Abort()
	}
	return err
}

// errorSummary returns what a report file may say about an error. It has only the first line, because the others
// may quote what a service printed.
func errorSummary(err error) string {
	line, _, _ := strings.Cut(hidePasswords(err.Error()), "\n")
	return line
}
