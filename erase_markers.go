package reprise

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/ledger"
)

// A marker may hold a run's input, or a hash that confirms a guess at it, so it goes with that input.
type marker struct {
	Unrecorded
	marks    ledger.MarkStore // that has it
	recorded bool             // a run's journal names it, so it is stale
	going    bool
}

// readMarkers also reads the log's own, which are those of the runs that had no journal.
func (s *survey) readMarkers(ctx context.Context) error {
	s.markers = map[string]*marker{}
	for _, marks := range []ledger.MarkStore{s.store, s.own().Marks()} {
		err := marks.EachMark(ctx, markerPrefix, func(name string) error {
			u, there, err := readMark(ctx, marks, name)
			if !there {
				return err
			}
			s.markers[name] = &marker{Unrecorded: u, marks: marks}
			if input := u.inputHash(); !input.IsZero() {
				s.noteInput(compact.KeyOf(input), u.input != nil && s.matches(&Journal{Input: u.input}))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *erasurePlan) planMarkers() {
	for _, name := range slices.Sorted(maps.Keys(p.markers)) {
		m := p.markers[name]
		if !m.recorded && (m.going || p.isPickedInput(compact.KeyOf(m.inputHash()))) {
			m.going = true
			p.result.Markers = append(p.result.Markers, m.Unrecorded)
		}
	}
}

func (p *erasurePlan) removeMarkers(ctx context.Context) error {
	for name, m := range p.markers {
		if !m.going {
			continue
		}
		// The tombstone comes first, and is looked for last, so nobody can miss both.
		if !m.recorded {
			if err := m.leaveTombstone(ctx); err != nil {
				return err
			}
		}
		if err := m.marks.Unmark(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// leaveTombstone keeps what stops a retry or a batch from running the marker's input again, and nothing of that input.
func (m *marker) leaveTombstone(ctx context.Context) error {
	u := Unrecorded{
		Mark: tombstonePrefix + m.Mark, Started: m.Started,
		RuleID: m.RuleID, RuleVersion: m.RuleVersion, BatchID: m.BatchID, BatchInput: m.BatchInput,
	}
	text, err := json.Marshal(storedMark{Format: 1, Unrecorded: u})
	if err != nil {
		return err
	}
	return ensureMark(ctx, m.marks, u.Mark, text)
}
