package ui

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/receipt"
)

func (s *Site) sendReceipt(w http.ResponseWriter, r *http.Request) {
	line := number(r.URL.Query(), "line")
	file, err := s.receipt(r, line)
	if err != nil {
		s.showProblem(w, sectionLog, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="line-%d.receipt"`, line))
	_, _ = w.Write(file) // an error means that the browser has disconnected
}

func (s *Site) receipt(r *http.Request, line int64) ([]byte, error) {
	ctx := r.Context()
	_, fault, err := s.entry(ctx, line)
	if err != nil {
		return nil, err
	}
	status := s.status(ctx, fault) // it may be out of date, but making the receipt verifies the sealed records again
	if !status.seals(line) {
		return nil, &problem{
			Status: http.StatusConflict,
			Title:  "A receipt needs a seal that covers the record",
			Text:   status.sealCardOf(line).Detail,
		}
	}
	opts := receipt.Options{Disclose: r.URL.Query()["disclose"]}
	if r.URL.Query().Has("journal") {
		opts.Store = s.config.Store
		if opts.Store == nil {
			err = reprise.ErrNoJournal
		}
	}
	var file []byte
	if err == nil {
		file, err = receipt.Create(ctx, s.config.Log, status.Sealed.Claim, line, opts)
	}
	if errors.Is(err, reprise.ErrErased) || errors.Is(err, reprise.ErrNoJournal) || errors.Is(err, reprise.ErrNotRun) {
		return nil, &problem{
			Status: http.StatusConflict,
			Title:  "There is no journal to put in the receipt",
			Text:   "A receipt without the journal can still be made.",
		}
	}
	if refused, ok := errors.AsType[*receipt.DisclosureError](err); ok {
		return nil, disclosureProblem(refused)
	}
	return file, err
}

// maxSources is how many sources of a run a page names. A longer list is left to the command.
const maxSources = 50

func disclosureProblem(e *receipt.DisclosureError) *problem {
	p := &problem{
		Status: http.StatusConflict,
		Title:  "The journal goes in a receipt only with all that the run read",
		Text:   sentence(e.Error()),
		Next:   "Tick each item on the run's page, or download the receipt without the journal.",
	}
	if len(e.Unnamed) > 0 {
		p.Text += " Not ticked: " + strings.Join(e.Unnamed[:min(len(e.Unnamed), maxSources)], ", ")
	}
	return p
}
