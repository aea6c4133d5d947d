package pgvalue

import (
	"strings"
	"sync"
	"time"
)

// zones has the named zones that have been loaded, of which there are only a few hundred.
var zones sync.Map

// Zone returns the zone for a value of the server's TimeZone parameter, or UTC if it is not known here. Either way a
// timestamp's text has its offset, and so names the right instant.
func Zone(name string) *time.Location {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location)
	}
	if zone, err := time.LoadLocation(name); err == nil && name != "Local" && !strings.ContainsAny(name, ".") {
		zones.Store(strings.Clone(name), zone)
		return zone
	}
	// A POSIX zone, such as GMT-01:00 or <+05>-05, has a name and then an offset that counts westwards.
	_, offset, bracketed := strings.Cut(name, ">")
	if !bracketed {
		offset = strings.TrimLeft(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	}
	if !strings.HasPrefix(offset, "-") && !strings.HasPrefix(offset, "+") {
		offset = "+" + offset
	}
	s := newScanner(offset)
	west := s.offset()
	if !s.done() {
		return time.UTC
	}
	return time.FixedZone("", int(-west))
}
