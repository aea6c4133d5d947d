package ui

import (
	"errors"
	"net/http"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/ui/logindex"
	"github.com/reprise/reprise/ledger"
)

// problem is why a page, or a part of one, has nothing to show, and what to do about it.
type problem struct {
	Status      int
	Tone        layout.Tone // empty if there is simply nothing to show
	Title, Text string
	Next        string
	Command     string
}

func (p *problem) Error() string { return p.Title + ": " + p.Text }

func (p *problem) view() view { return view{"problem.html", p.Title, p} }

func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, logindex.ErrChanged):
		return &problem{
			Status: http.StatusConflict,
			Tone:   layout.Bad,
			Title:  "The log has been changed",
			Text:   sentence(err.Error()),
			Next: "The viewer shows only records that it has verified. " +
				"Keep a copy of the log as it is, then start the viewer again to see what it holds now.",
		}
	case isFault(err):
		return &problem{
			Status: http.StatusConflict,
			Tone:   layout.Bad,
			Title:  "Verification failed",
			Text:   sentence(err.Error()),
			Next:   "Keep a copy of the files as they are, and compare them with a backup.",
		}
	case errors.Is(err, ledger.ErrNewerFormat):
		return &problem{
			Status: http.StatusConflict,
			Tone:   layout.Doubt,
			Title:  "This needs a newer reprise",
			Text:   sentence(err.Error()),
		}
	}
	return &problem{
		Status: http.StatusInternalServerError,
		Tone:   layout.Doubt,
		Title:  "This could not be read",
		Text:   sentence(err.Error()),
		Next:   "Reload the page once that is fixed.",
	}
}

// isFault is [check.IsFault] with the faults of the index and of recordings.
func isFault(err error) bool {
	return check.IsFault(err) || errors.Is(err, logindex.ErrChanged) || errors.Is(err, recording.ErrDamaged)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
