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

// A marker may hold a run's input, or a hash that confirms a guess at it, so it is erased with that input.
type marker struct {
	marks.Unrecorded
	marks    ledger.MarkStore // where it is stored
	recorded bool             // a run's journal names it, so it is stale
	toRemove bool
}

// readMarkers reads the markers in the store, and those in the log's own marks, which runs without a store leave.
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
				matches := u.CanonicalInput != nil && s.matches(&journal.Journal{Input: u.CanonicalInput})
				s.noteInput(compact.KeyOf(input), matches)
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
		if !m.recorded && (m.toRemove || p.isSelectedInput(compact.KeyOf(m.InputHash()))) {
			m.toRemove = true
			p.result.Markers = append(p.result.Markers, m.Unrecorded)
		}
	}
}

func (p *plan) removeMarkers(ctx context.Context) error {
	for name, m := range p.markers {
		if !m.toRemove {
			continue
		}
		// The tombstone is written before the marker is removed, and readers check the
		// marker first, so they cannot miss both.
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
