package erase

import (
	"context"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// A marker may hold a run's input, or a hash that confirms a guess at it, so it goes with that input.
type marker struct {
	marks.Unrecorded
	marks    ledger.MarkStore // that has it
	recorded bool             // a run's journal names it, so it is stale
	going    bool
}

// readMarkers also reads the log's own, which are those of the runs that had no journal.
func (s *survey) readMarkers(ctx context.Context) error {
	s.markers = map[string]*marker{}
	for _, markStore := range []ledger.MarkStore{s.store, s.own().Marks()} {
		err := markStore.EachMark(ctx, marks.MarkerPrefix, func(name string) error {
			u, there, err := marks.ReadUnrecorded(ctx, markStore, name)
			if !there {
				return err
			}
			s.markers[name] = &marker{Unrecorded: u, marks: markStore}
			if input := u.InputHash(); !input.IsZero() {
				s.noteInput(compact.KeyOf(input), u.CanonicalInput != nil && s.matches(&journal.Journal{Input: u.CanonicalInput}))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) planMarkers() {
	for _, name := range slices.Sorted(maps.Keys(p.markers)) {
		m := p.markers[name]
		if !m.recorded && (m.going || p.isPickedInput(compact.KeyOf(m.InputHash()))) {
			m.going = true
			p.result.Markers = append(p.result.Markers, m.Unrecorded)
		}
	}
}

func (p *plan) removeMarkers(ctx context.Context) error {
	for name, m := range p.markers {
		if !m.going {
			continue
		}
		// The tombstone comes first, and is looked for last, so nobody can miss both.
		if !m.recorded {
			if err := marks.WriteTombstone(ctx, m.marks, m.Unrecorded); err != nil {
				return err
			}
		}
		if err := m.marks.Unmark(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
