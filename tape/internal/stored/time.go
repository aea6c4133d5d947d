package stored

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
)

// Time is an instant with its zone, in a form that reads the same on any machine.
type Time struct {
	// Time is RFC 3339. Unix is used where that form cannot express it: before the year 0, after
	// 9999, or at an offset with seconds. It is seconds, nanoseconds and the offset.
	Time string    `json:"time,omitzero"`
	Unix *[3]int64 `json:"unix,omitzero"`

	Zone     string `json:"zone,omitzero"`     // the abbreviation, unless it is UTC
	Location string `json:"location,omitzero"` // the IANA name, if it had one
}

// TimeOf drops t's monotonic reading, and fixes the local zone at its offset.
func TimeOf(t time.Time) Time {
	zone, offset := t.Zone()
	s := Time{Time: t.Format(time.RFC3339Nano)}
	if back, err := time.Parse(time.RFC3339Nano, s.Time); err != nil || !back.Equal(t) {
		s = Time{Unix: &[3]int64{t.Unix(), int64(t.Nanosecond()), int64(offset)}}
	}
	if zone != "UTC" {
		s.Zone = zone
	}
	if name := t.Location().String(); name != zone && t.Location() != time.Local {
		s.Location = name
	}
	return s
}

// Get reverses [TimeOf]. The location is used if this machine's rules for it give the
// recorded offset.
func (s Time) Get() (t time.Time, err error) {
	if s.Unix != nil {
		t = time.Unix(s.Unix[0], s.Unix[1]).In(time.FixedZone("", int(s.Unix[2])))
	} else if t, err = time.Parse(time.RFC3339Nano, s.Time); err != nil {
		return t, errors.New(`"time" must be in RFC 3339 form`)
	}
	_, offset := t.Zone()
	if s.Location != "" {
		if location, err := time.LoadLocation(s.Location); err == nil {
			if zone, there := t.In(location).Zone(); there == offset && zone == s.Zone {
				return t.In(location), nil
			}
		}
	}
	if offset == 0 && s.Zone == "" {
		return t.UTC(), nil
	}
	return t.In(time.FixedZone(s.Zone, offset)), nil
}

// Instant is a time.Time whose JSON form is a [Time].
type Instant time.Time

// MarshalJSON implements json.Marshaler.
func (i Instant) MarshalJSON() ([]byte, error) { return json.Marshal(TimeOf(time.Time(i))) }

// UnmarshalJSON implements json.Unmarshaler.
func (i *Instant) UnmarshalJSON(text []byte) error {
	var s Time
	if err := json.Unmarshal(text, &s); err != nil {
		return err
	}
	t, err := s.Get()
	*i = Instant(t)
	return err
}
