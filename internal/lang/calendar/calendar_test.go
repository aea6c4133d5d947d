package calendar

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestAFrozenZoneAgreesWithTheDatabase(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{
		"UTC", "America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Kathmandu",
		"Africa/Casablanca", "America/Argentina/Buenos_Aires", "Etc/GMT+5",
	} {
		z, err := LoadZone(name)
		if err != nil || z.Validate() != nil {
			t.Fatal(name, err)
		}
		location, _ := time.LoadLocation(name)
		instants := []int64{zoneEnd.Unix() - 1}
		for _, start := range z.Starts {
			instants = append(instants, start, max(start-1, 0))
		}
		for range 3000 {
			instants = append(instants, random.Int64N(zoneEnd.Unix()))
		}
		for _, seconds := range instants {
			instant := time.Unix(seconds, 0).In(location)
			if got, _ := z.WallClock(instant); got.Format(time.DateTime) != instant.Format(time.DateTime) {
				t.Fatalf("%s: got %v, want %v", name, got, instant)
			}
		}
	}
}

func TestOnlyFullNamesAreZones(t *testing.T) {
	for _, name := range []string{"", "Local", "EST", "New York", "america/new_york", "America/Gotham", "../UTC"} {
		if _, err := LoadZone(name); err == nil {
			t.Errorf("%q was loaded", name)
		}
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"2024-07-06T23:30:00-04:00":            "2024-07-07T03:30:00Z",
		"2024-07-06 00:10:00.5+05:45":          "2024-07-05T18:25:00.5Z",
		"2024-07-06t00:00:00.1234567891234z":   "2024-07-06T00:00:00.123456789Z",
		"2016-12-31T23:59:60Z":                 "2016-12-31T23:59:59.999999999Z",
		"2023-02-29T00:00:00Z":                 "",
		"2024-07-06T23:30:00":                  "",
		"2024-07-06T23:30:00Z and other words": "",
	} {
		got, ok := ParseTime(text)
		if ok != (want != "") || ok && got.Format(time.RFC3339Nano) != want {
			t.Errorf("%s: got %v, %t", text, got, ok)
		}
	}
}

func TestBusinessDaysAgreeWithCounting(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	day := func() time.Time { return time.Date(2027, 1, random.IntN(60), 0, 0, 0, 0, time.UTC) }
	for range 2000 {
		dates := make([]time.Time, random.IntN(40))
		for i := range dates {
			dates[i] = day()
		}
		from := day()
		n := random.IntN(41) - 20
		step := max(-1, min(n, 1))
		want := from
		for counted := 0; counted != n; {
			want = want.AddDate(0, 0, step)
			if want.Weekday()%6 != 0 && !slices.Contains(dates, want) {
				counted += step
			}
		}
		h := NewHolidays(dates)
		if got := h.Add(int64(n), from); !got.Equal(want) || h.Between(from, want) != int64(n) {
			t.Fatalf("%d days from %v, skipping %v: got %v, want %v", n, from, dates, got, want)
		}
	}
}
