package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/ledger"
)

// entry is a record that has been held against the index.
type entry struct {
	*ledger.Record
	Run       *reprise.Record // nil unless it is a well-formed run
	Malformed error           // why a record that says it is a run is not one
}

func entryOf(record ledger.Record) entry {
	e, run := entry{Record: &record}, new(reprise.Record)
	if err := run.Read(&record); err == nil {
		e.Run = run
	} else if record.IsKind(reprise.KindRun) {
		e.Malformed = err
	}
	return e
}

// entry reads a line, which may have been appended just now. fault is what is wrong with the log elsewhere.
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
	return entry{}, nil, &problem{Status: http.StatusNotFound, Title: "There is no such line",
		Text: fmt.Sprintf("The log has %s, counted from 1. Pick one from the list.", layout.Count(s.index.Head().Line, "record"))}
}

// journal reads a run's journal with an archive of its own. Without one, the check says why.
func (s *Site) journal(ctx context.Context, run *reprise.Record) (*reprise.Journal, check) {
	c := check{Name: "Journal", Tone: layout.Doubt}
	if run.Journal.IsZero() {
		c.Verdict, c.Detail = "None was kept", "The run was recorded without a journal, so only the hashes of its input and output are known."
		return nil, c
	} else if s.config.Journal == nil {
		c.Verdict, c.Detail = "Not found", "There was no journal beside the log. If it is elsewhere, start the viewer with --journal."
		return nil, c
	} else if run.Runtime != reprise.RuntimeNative && run.Runtime != reprise.RuntimeGo {
		c.Verdict, c.Detail = "Not checked", "The run's runtime is unknown. If a newer reprise wrote it, upgrade."
		return nil, c
	}
	j, err := s.archive().Journal(ctx, run)
	switch {
	case err == nil:
		c.Tone, c.Verdict, c.Detail = layout.Good, "Matches the record", "The input, effects and output have the hashes that the record names."
	case errors.Is(err, ledger.ErrMissing):
		if by := s.erasedBy(ctx, run.Line); by != 0 {
			c.Tone, c.Verdict, c.Line = layout.Plain, "Erased", by
			c.Detail = "The input, effects and output were removed on purpose, as line " + humanize.Comma(by) + " records."
		} else {
			c.Tone, c.Verdict, c.Detail = layout.Bad, "Missing", "No erasure accounts for this. "+sentence(err.Error())
		}
	case isFault(err):
		c.Tone, c.Verdict, c.Detail = layout.Bad, "Does not match the record", sentence(err.Error())
	default:
		c.Verdict, c.Detail = "Could not be read", sentence(err.Error())
	}
	return j, c
}

func (s *Site) archive() *reprise.Archive { return reprise.NewArchive(s.config.Journal.NewReader()) }

// erasedBy returns the line of a verified record that erased a run, or 0.
func (s *Site) erasedBy(ctx context.Context, line int64) int64 {
	by, _ := reprise.ErasedBy(ctx, s.config.Log, line) // with an error, nothing accounts for it
	if _, err := s.index.Records(ctx, by); err != nil {
		return 0
	}
	return by
}
