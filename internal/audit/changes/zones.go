package changes

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/lang/calendar"
)

// Zone is a time zone whose rules differ, as they do once a country has changed its clocks' dates.
type Zone struct {
	Name string `json:"name"`
	How  How    `json:"how"`
	// From is the first instant at which the two versions have different offsets, and these are the offsets then.
	From      time.Time `json:"from,omitzero"`
	OldOffset string    `json:"old_offset,omitzero"`
	NewOffset string    `json:"new_offset,omitzero"`
}

func compareZones(old, now []*calendar.Zone) []Zone {
	zones := []Zone{}
	for _, p := range pairBy(old, now, func(z *calendar.Zone) string { return z.Name }) {
		z := Zone{Name: p.latest().Name, How: p.how()}
		if z.How != Changed || z.findFirstDifference(p.old, p.now) {
			zones = append(zones, z)
		}
	}
	return zones
}

func (z *Zone) findFirstDifference(old, now *calendar.Zone) (found bool) {
	starts := slices.Concat(old.Starts, now.Starts)
	slices.Sort(starts)
	for _, start := range starts {
		t := time.Unix(start, 0).UTC()
		if offsetAt(old, t) != offsetAt(now, t) {
			z.From = t
			z.OldOffset = offsetAt(old, t)
			z.NewOffset = offsetAt(now, t)
			return true
		}
	}
	return false
}

// offsetAt returns a zone's offset from UTC at an instant, such as -05:00, or "" if its rules do not cover that.
func offsetAt(z *calendar.Zone, t time.Time) string {
	clock, covered := z.WallClock(t)
	if !covered {
		return ""
	}
	offset := clock.Sub(t)
	layout := "-07:00"
	if offset%time.Minute != 0 {
		layout = "-07:00:00"
	}
	return t.In(time.FixedZone("", int(offset.Seconds()))).Format(layout)
}
