package stored

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestANamedLocationKeepsItsRules(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	winter := TimeOf(time.Date(2024, 1, 1, 12, 0, 0, 0, berlin))
	for location, want := range map[string]string{
		"Europe/Berlin": "2024-07-01 12:00:00 +0200 CEST",
		"Asia/Tokyo":    "2024-07-01 12:00:00 +0100 CET", // Its rules do not give the recorded offset.
		"No/Such":       "2024-07-01 12:00:00 +0100 CET",
	} {
		winter.Location = location
		if got, err := winter.Get(); err != nil || got.AddDate(0, 6, 0).String() != want {
			t.Errorf("in %s, six months on is %v (%v)", location, got.AddDate(0, 6, 0), err)
		}
	}
}
