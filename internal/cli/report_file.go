package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/htmlreport"
)

const htmlUsage = "also write the report to this `file` as one self-contained page"

// reportFile is a flag that names a file to write, and its value.
type reportFile struct{ flag, path string }

// reportFileError is a report that could not be saved after the work was done.
type reportFileError struct {
	flag string
	err  error
}

func (e *reportFileError) Error() string { return fmt.Sprintf("--%s: %v", e.flag, e.err) }
func (e *reportFileError) Unwrap() error { return e.err }

// checkReportFiles finds out, before any work is spent on them, that reports could not be saved or would
// replace each other or what the command reads. An input may be a directory, or not be there yet.
func (a *app) checkReportFiles(inputs []string, files ...reportFile) error {
	inputs = append(inputs, cmp.Or(a.configPath, config.DefaultFile))
	for _, f := range files {
		if f.path == "" {
			continue
		} else if f.path == "-" {
			return usagef("--%s takes a file, not standard output", f.flag)
		}
		if err := notAnInput(f.flag, f.path, inputs...); err != nil {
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
			return outcome.Exit(outcome.ExitStorage, fmt.Errorf("--%s: %w", f.flag, err))
		}
	}
	return nil
}

// logInputs returns the files and directories that a log and its journal are.
func logInputs(log, journal string) []string {
	return slices.DeleteFunc([]string{log, cmp.Or(journal, defaultJournal(log))}, func(location string) bool { return scheme(location) != "" })
}

// isWithin reports whether path is place or lies under it.
func isWithin(path, place string) bool {
	rel, err := filepath.Rel(resolved(place), resolved(path))
	return err == nil && filepath.IsLocal(rel)
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if actual, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(actual) {
		return actual
	}
	path, _ = filepath.Abs(path) // without a working directory, nothing can be written either
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	} else if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolved(dir), filepath.Base(path))
	}
	return path
}

func checkCanCreate(path string) error {
	if path == "" {
		return nil
	}
	if os.IsPathSeparator(path[len(path)-1]) {
		return fmt.Errorf("%s names a directory", path)
	}
	if err := durable.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	probe, err := durable.Begin(path)
	if err == nil {
		probe.Abort()
	}
	return err
}

// checkPage is checkReportFiles for a page and the other reports. Only then can the page be saved.
func (a *app) checkPage(h *htmlPage, inputs []string, others ...reportFile) error {
	err := a.checkReportFiles(inputs, append(others, reportFile{"html", h.path})...)
	h.ready = err == nil && h.path != ""
	return err
}

// htmlPage is the page that --html asks for.
type htmlPage struct {
	path  string
	ready bool
	title string // for want of a report
	facts []htmlreport.Fact
	page  htmlreport.Page // nil until there is a report
}

func (h *htmlPage) fact(name, value string) {
	h.facts = append(h.facts, htmlreport.Fact{Name: name, Value: hidePasswords(value)})
}

// options notes those of the named flags that were given. Name none that can hold a secret.
func (h *htmlPage) options(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		if !flag.Changed {
			continue
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		h.fact("--"+name, strings.Join(values, ", "))
	}
}

// save writes the page of a command that is about to end with err, and returns what it should end with.
// Bad usage or input leaves the file alone. Anything else replaces it, or an old pass would stand for a new failure.
func (h *htmlPage) save(err error) error {
	code, cause := ending(err)
	c := htmlreport.Command{Exit: code, Time: time.Now(), Facts: h.facts}
	if !h.ready || h.page == nil && c.Exit == outcome.ExitUsage {
		return err
	}
	if cause != nil {
		// The lines after the first may quote what a service printed.
		c.Trouble, _, _ = strings.Cut(hidePasswords(cause.Error()), "\n")
	}
	if h.page == nil {
		h.page = htmlreport.NoResult{Title: hidePasswords(h.title)}
	}
	var text bytes.Buffer
	failure := h.page.Write(&text, c)
	if failure == nil {
		failure = durable.WriteFile(h.path, text.Bytes())
	}
	if failure != nil {
		return outcome.Exit(outcome.ExitStorage, errors.Join(&reportFileError{"html", failure}, cause))
	}
	return err
}
