package cli

import (
	"bytes"
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/htmlreport"
)

// An htmlPage collects the page that --html asks for while a command runs, and saves it at the end.
type htmlPage struct {
	path    string
	enabled bool   // the flag was given, and its path has been checked
	title   string // used if the command ends without a report
	facts   []htmlreport.Fact
	page    htmlreport.Page // nil until there is a report
}

func (h *htmlPage) addFlag(flags *pflag.FlagSet) {
	flags.StringVar(&h.path, "html", "", "also write the report to this `file` as one self-contained page")
}

// prepareReports checks the paths of the page and of the command's other report files, and then enables the page.
func (a *app) prepareReports(h *htmlPage, inputs []string, others ...reportFile) error {
	err := a.checkReportFiles(inputs, append(others, reportFile{"html", h.path}))
	h.enabled = err == nil && h.path != ""
	return err
}

// addFact adds a line to the page's description of the command.
func (h *htmlPage) addFact(name, value string) {
	h.facts = append(h.facts, htmlreport.Fact{Name: name, Value: hidePasswords(value)})
}

// addFlagFacts adds a fact for each of the named flags that was given. None of them may be able to hold a secret.
func (h *htmlPage) addFlagFacts(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		if !flag.Changed {
			continue
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		h.addFact("--"+name, strings.Join(values, ", "))
	}
}

// save writes the page of a command that is about to return err, and returns the error to use instead.
// Bad usage or input leaves the file alone. Any other failure replaces it, so that an earlier pass is not mistaken
// for this command's result.
func (h *htmlPage) save(err error) error {
	code, cause := exitStatus(err)
	if !h.enabled || h.page == nil && code == outcome.ExitUsage {
		return err
	}
	command := htmlreport.Command{Exit: code, Time: time.Now(), Facts: h.facts}
	if cause != nil {
		command.Trouble = errorSummary(cause)
	}
	if h.page == nil {
		h.page = htmlreport.NoResult{Title: hidePasswords(h.title)}
	}
	var buf bytes.Buffer
	saveErr := h.page.Write(&buf, command)
	if saveErr == nil {
		saveErr = durable.WriteFile(h.path, buf.Bytes())
	}
	if saveErr != nil {
		return outcome.Exit(outcome.ExitStorage, errors.Join(&reportFileError{"html", saveErr}, cause))
	}
	return err
}
