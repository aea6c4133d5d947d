package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/ledger"
)

// entry is a record that has been held against the index.
type entry struct {
	*ledger.Record
	Run       *reprise.Record // nil unless it is a well-formed run
	Malformed error           // why a record that says it is a run is not one
}

func entryOf(line ledger.Record) entry {
	e, run := entry{Record: &line}, new(reprise.Record)
	if err := run.Read(&line); err == nil {
		e.Run = run
	} else if line.IsKind(record.KindRun) {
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
	} else if !record.RuntimeOf(run).Known() {
		c.Verdict, c.Detail = "Not checked", "The run's runtime is unknown. If a newer reprise wrote it, upgrade."
		return nil, c
	}
	j, err := s.archive().Journal(ctx, run)
	found := runs.Diagnose(ctx, s.config.Log, s.config.Journal, run.Line, err)
	switch {
	case found.State == runs.Available:
		c.Tone, c.Verdict, c.Detail = layout.Good, "Matches the record", "The input, effects and output have the hashes that the record names."
	case found.State == runs.Erased && s.isVerified(ctx, found.ErasedBy):
		c.Tone, c.Verdict, c.Line = layout.Plain, "Erased", found.ErasedBy
		c.Detail = "The input, effects and output were removed on purpose, as line " + humanize.Comma(found.ErasedBy) + " records."
	case found.State == runs.Erased, found.State == runs.Missing, found.State == runs.Unexplained:
		c.Tone, c.Verdict, c.Detail = layout.Bad, "Missing", "No erasure accounts for this. "+sentence(err.Error())
	case isFault(err):
		c.Tone, c.Verdict, c.Detail = layout.Bad, "Does not match the record", sentence(err.Error())
	default:
		c.Verdict, c.Detail = "Could not be read", sentence(err.Error())
	}
	return j, c
}

func (s *Site) archive() *reprise.Archive { return reprise.NewArchive(s.config.Journal.NewReader()) }

// isVerified reports whether the index has verified the record at a line.
func (s *Site) isVerified(ctx context.Context, line int64) bool {
	_, err := s.index.Records(ctx, line)
	return err == nil
}
