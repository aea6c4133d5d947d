package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
	_ "time/tzdata" // for a machine that has no zone database
)

// The years for which a [Zone] has rules. Builds of the zone database disagree about earlier ones.
const (
	FirstZoneYear = 1970
	LastZoneYear  = 2199
)

var (
	zoneStart = time.Date(FirstZoneYear, 1, 1, 0, 0, 0, 0, time.UTC)
	zoneEnd   = time.Date(LastZoneYear+1, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Zone is the rules of a time zone, as an artifact stores them.
type Zone struct {
	Name string `json:"name"`
	// Offsets[i], in seconds east of UTC, applies from the Unix time Starts[i] until the next. The first start is 0.
	Starts  []int64 `json:"starts"`
	Offsets []int32 `json:"offsets"`
}

// zoneName matches Area/Location and UTC. It leaves out "Local", and abbreviations such as "EST", which is a fixed
// offset although people write it for a zone with summer time.
var zoneName = regexp.MustCompile(`^(UTC|[A-Z][A-Za-z]+(/[A-Z][A-Za-z0-9_+-]*){1,2})$`)

// LoadZone reads a zone from this machine's database. It is the only function here that does I/O.
func LoadZone(name string) (*Zone, error) {
	unknown := fmt.Errorf("%.60q is not the name of a time zone", name)
	if !zoneName.MatchString(name) {
		return nil, unknown
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil, unknown
	}
	z := &Zone{Name: name}
	for t := zoneStart.In(location); t.Before(zoneEnd); {
		_, offset := t.Zone()
		if len(z.Offsets) == 0 || z.Offsets[len(z.Offsets)-1] != int32(offset) {
			z.Starts = append(z.Starts, t.Unix())
			z.Offsets = append(z.Offsets, int32(offset))
		}
		_, end := t.ZoneBounds()
		switch {
		case end.IsZero():
			return z, nil
		case end.After(t):
			t = end
		default: // on the last day of a leap year, ZoneBounds can give an end that has passed
			t = t.Add(time.Hour)
		}
	}
	return z, nil
}

// Validate reports whether a loaded zone can be used.
func (z *Zone) Validate() error {
	if z == nil || len(z.Starts) == 0 || len(z.Starts) != len(z.Offsets) || z.Starts[0] != 0 || !slices.IsSorted(z.Starts) {
		return errors.New("a time zone's rules are malformed")
	}
	return nil
}

// WallClock returns what clocks in z show at t, as a time in UTC. It returns false outside the years that z covers.
func (z *Zone) WallClock(t time.Time) (time.Time, bool) {
	if t.Before(zoneStart) || !t.Before(zoneEnd) {
		return time.Time{}, false
	}
	i, exact := slices.BinarySearch(z.Starts, t.Unix())
	if !exact {
		i--
	}
	return t.UTC().Add(time.Duration(z.Offsets[i]) * time.Second), true
}
