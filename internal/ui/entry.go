package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/ledger"
)

// entry is a record that has been verified against the index.
type entry struct {
	*ledger.Record
	Run       *reprise.Record // nil unless it is a well-formed run
	Malformed error           // why a record that says it is a run is not one
}

func entryOf(line ledger.Record) entry {
	e := entry{Record: &line}
	run := new(reprise.Record)
	if err := run.Read(&line); err == nil {
		e.Run = run
	} else if line.IsKind(record.KindRun) {
		e.Malformed = err
	}
	return e
}

// entry reads a line, which may have been appended just now. fault is an error that the index met at another line.
func (s *Site) entry(ctx context.Context, line int64) (_ entry, fault, err error) {
	if s.index == nil {
		return entry{}, nil, errNoLog
	}
	fault = s.index.CatchUp(ctx, nil)
	records, err := s.index.Records(ctx, line)
	switch {
	case err == nil:
		return entryOf(records[0]), fault, nil
	case !errors.Is(err, ledger.ErrNoRecord):
		return entry{}, nil, err
	case fault != nil && line > 0:
		return entry{}, nil, fault
	}
	return entry{}, nil, &problem{
		Status: http.StatusNotFound,
		Title:  "There is no such line",
		Text: fmt.Sprintf("The log has %s, counted from 1. Pick one from the list.",
			layout.Count(s.index.Head().Line, "record")),
	}
}

// journal returns a run's verified journal, or nil, and the card that says how its check came out.
func (s *Site) journal(ctx context.Context, run *reprise.Record) (*reprise.Journal, card) {
	found := check.Run(ctx, s.config.Log, s.config.Store, run)
	if found.Kind == check.Erased {
		// The erasure record was read from the log just now, so it counts only if the index has verified it too.
		if _, err := s.index.Records(ctx, found.Line); err != nil {
			return nil, card{Name: "Journal", Tone: layout.Bad, Verdict: "Missing", Detail: sentence(err.Error())}
		}
	}
	return found.Journal, findingCard("Journal", found.Finding)
}

func (s *Site) archive() *reprise.Archive { return reprise.NewArchive(s.config.Store.NewReader()) }
