package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// reviewZone loads the zone that "in zone" names, or notes that it is computed.
func (r *resolver) reviewZone(e syntax.Expr) {
	name, constant := r.constantOf(e)
	if !constant {
		r.computedZone = e
		return
	}
	if err := r.loadZone(name.Text()); err != nil {
		r.Report(syntax.Errorf(e.Position(), "%v", err).
			Hintf(`write a name from the IANA database, such as "America/New_York" or "UTC"`))
	}
}

func (r *resolver) loadZone(name string) error {
	if r.zones[name] != nil {
		return nil
	}
	zone, err := calendar.LoadZone(name)
	if err == nil {
		r.zones[name] = zone
	}
	return err
}

// freezeZones puts in a the rules of every zone that it can use. If it computes a zone's name, those are all the
// zones that are named in its constants, its types, its tables and its own files.
func (r *resolver) freezeZones(a *bytecode.Artifact) {
	if r.computedZone != nil {
		r.loadZonesIn(a.Constants)
		r.loadZonesOf(a.InputType())
		for _, t := range a.Tables {
			for _, row := range t.Rows {
				r.loadZonesIn(row.Results)
			}
		}
		for _, f := range a.Data {
			r.loadZonesIn([]value.Value{f.Value})
		}
		if len(r.zones) == 0 {
			r.Report(syntax.Errorf(r.computedZone.Position(), "the rule names no time zone, so it cannot keep this one's rules").
				Hintf(`write the name here, take it from a table, or give the input a type such as: one of "Europe/Paris", "UTC"`))
		}
	}
	a.Zones = slices.SortedFunc(maps.Values(r.zones), func(a, b *calendar.Zone) int { return strings.Compare(a.Name, b.Name) })
}

func (r *resolver) loadZonesIn(values []value.Value) {
	for _, v := range values {
		if v.Kind() == value.KindText {
			_ = r.loadZone(v.Text()) // most texts are not zones
		}
		r.loadZonesIn(v.Items())
		r.loadZonesIn(v.Values())
	}
}

func (r *resolver) loadZonesOf(t *types.Type) {
	r.loadZonesIn(t.Choices)
	if t.Element != nil {
		r.loadZonesOf(t.Element)
	}
	for _, f := range t.Fields {
		r.loadZonesOf(f.Type)
	}
}
