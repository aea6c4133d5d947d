package timestamp

import (
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

var spellings = []struct {
	text, want string
	precision  time.Duration
	zoned      bool
}{
	{"2026-01-02T15:04:05Z", "2026-01-02T15:04:05Z", time.Second, true},
	{"2026-01-02t15:04:05.12z", "2026-01-02T15:04:05.12Z", 10 * time.Millisecond, true},
	{"2026-01-02T15:04:05.123456-03:30", "2026-01-02T18:34:05.123456Z", time.Microsecond, true},
	{"2026-01-02T15:04-05:00", "2026-01-02T20:04:00Z", time.Minute, true},
	{"2026-01-02T15:04:05+0100", "2026-01-02T14:04:05Z", time.Second, true},
	{"2026-01-02T15:04:05+01:00[Europe/Paris]", "2026-01-02T14:04:05Z", time.Second, true},
	{"0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z", time.Second, true},
	{"20260102T150405Z", "2026-01-02T15:04:05Z", time.Second, true},
	{"20260102_150405", "2026-01-02T15:04:05Z", time.Second, false},
	{"2026-01-02_15-04-05", "2026-01-02T15:04:05Z", time.Second, false},
	{"2026-01-02 15:04:05.5+00", "2026-01-02T15:04:05.5Z", 100 * time.Millisecond, true},
	{"2026-01-02 15:04", "2026-01-02T15:04:00Z", time.Minute, false},
	{"2026-01-02 15:04:05 UTC", "2026-01-02T15:04:05Z", time.Second, true},
	{"2026-01-02 15:04:05 +0100 CET m=+0.000012345", "2026-01-02T14:04:05Z", time.Second, true},
	{"2026-01-02 15:04:05 -0300 -03", "2026-01-02T18:04:05Z", time.Second, true},
	{"Fri Jan 02 15:04:05 CET 2026", "2026-01-02T14:04:05Z", time.Second, true},
	{"Fri Jan 02 15:04:05 IST 2026", "2026-01-02T15:04:05Z", time.Second, false},
	{"Fri Jan 02 2026 15:04:05 GMT+0100 (Mitteleuropäische Normalzeit)", "2026-01-02T14:04:05Z", time.Second, true},
	{"Fri, 02 Jan 2026 15:04:05 GMT", "2026-01-02T15:04:05Z", time.Second, true},
	{"Friday, 02-Jan-26 15:04:05 GMT", "2026-01-02T15:04:05Z", time.Second, true},
	{"Thu, 01-Jan-70 00:00:01 GMT", "1970-01-01T00:00:01Z", time.Second, true},
	{"Fri, 02-Jan-2026 15:04:05 GMT", "2026-01-02T15:04:05Z", time.Second, true},
	{"Fri Jan  2 15:04:05 2026", "2026-01-02T15:04:05Z", time.Second, false},
	{"Fri Jan 2 15:04:05 2026 -0800", "2026-01-02T23:04:05Z", time.Second, true},
	{"02/Jan/2026:15:04:05 +0100", "2026-01-02T14:04:05Z", time.Second, true},
	{"2026-01-02", "2026-01-02T00:00:00Z", day, false},
	{"2026/01/02", "2026-01-02T00:00:00Z", day, false},
	{"Jan 2, 2026", "2026-01-02T00:00:00Z", day, false},
	{"January 22nd, 2026", "2026-01-22T00:00:00Z", day, false},
	{"2 January 2026", "2026-01-02T00:00:00Z", day, false},
	{"02.01.2026", "2026-01-02T00:00:00Z", day, false},
	{"13/01/2026", "2026-01-13T00:00:00Z", day, false},
	{"Dec. 31, 2026, 3:10 a.m.", "2026-12-31T03:10:00Z", time.Minute, false},
	{"Sept. 1, 2026, midnight", "2026-09-01T00:00:00Z", time.Minute, false},
	{"January 2, 2026 at 12:04\u202fAM", "2026-01-02T00:04:00Z", time.Minute, false},
	{"/Date(1767366245000+0100)/", "2026-01-02T15:04:05Z", time.Millisecond, true},
	{`\/Date(-1000)\/`, "1969-12-31T23:59:59Z", time.Millisecond, true},
	{"2026-01-02T15%3A04%3a05%2B01%3A00", "2026-01-02T14:04:05Z", time.Second, true},
	{"2026-01-02T15%253A04%253A05Z", "2026-01-02T15:04:05Z", time.Second, true},
	{"2026-01-02+15%3A04%3A05", "2026-01-02T15:04:05Z", time.Second, false},
	{"Fri%2C%2002%20Jan%202026%2015%3A04%3A05%20GMT", "2026-01-02T15:04:05Z", time.Second, true},
	{"2026-01-02T15:04:05&#43;01:00", "2026-01-02T14:04:05Z", time.Second, true},
	{"1767366245", "2026-01-02T15:04:05Z", time.Second, true},
	{"1767366245.25", "2026-01-02T15:04:05.25Z", 10 * time.Millisecond, true},
	{"1767366245123", "2026-01-02T15:04:05.123Z", time.Millisecond, true},
	{"1767366245123.5", "2026-01-02T15:04:05.1235Z", 100 * time.Microsecond, true},
	{"1767366245123456", "2026-01-02T15:04:05.123456Z", time.Microsecond, true},
	{"1767366245123456789", "2026-01-02T15:04:05.123456789Z", time.Nanosecond, true},
	{"15:04:05", "1970-01-01T15:04:05Z", time.Second, false},
	{"00:30:00+01:00", "1970-01-01T23:30:00Z", time.Second, true},
	{"3:04 PM", "1970-01-01T15:04:00Z", time.Minute, false},
	{"3 p.m.", "1970-01-01T15:00:00Z", time.Minute, false},
}

func whole(t *testing.T, text string) Stamp {
	t.Helper()
	stamp, ok := At(text, 0)
	if !ok || stamp.End != len(text) {
		t.Errorf("of %q, only %q is read", text, text[:stamp.End])
	}
	return stamp
}

func TestSpellings(t *testing.T) {
	for _, c := range spellings {
		s := whole(t, c.text)
		if got := s.Time.Format(time.RFC3339Nano); got != c.want || s.Precision != c.precision || s.Zoned != c.zoned {
			t.Errorf("%q is %s to %v, zoned %v; want %v", c.text, got, s.Precision, s.Zoned, c)
		}
		if s.Numeric != (strings.Trim(c.text, "0123456789.") == "" && strings.Count(c.text, ".") < 2) {
			t.Errorf("%q: Numeric is %v", c.text, s.Numeric)
		}
		if s.TimeOnly != (strings.HasPrefix(c.want, "1970") && !strings.Contains(c.text, "Jan")) {
			t.Errorf("%q: TimeOnly is %v", c.text, s.TimeOnly)
		}
	}
}

func TestFoundFromEveryOffset(t *testing.T) {
	for _, c := range spellings {
		for _, around := range [][2]string{
			{"", ""}, {"due ", ", ok"}, {`{"a":"`, `"}`}, {"q%3D", "%26b"}, {"x_", ".csv"},
		} {
			text := around[0] + c.text + around[1]
			want, _ := Next(text, 0)
			if got := text[want.Start:want.End]; got != c.text {
				t.Errorf("Next finds %q in %q", got, text)
			}
			for at := range len(text) + 1 {
				got, ok := Covering(text, at)
				if inside := want.Start <= at && at <= want.End; ok != inside || ok && got != want {
					t.Fatalf("Covering(%q, %d) = %q", text, at, text[got.Start:got.End])
				}
			}
		}
	}
}

func TestOnlyValidPartsAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"2026-02-30":                    "",
		"2026-13-01T15:04:05Z":          "",
		"2026-01-02T24:04:05Z":          "",
		"2026-01-02T15:04:61Z":          "",
		"Feb 29, 2026":                  "",
		"13/13/2026":                    "",
		"a2026-01-02 2026-01-02b":       "",
		"2026.1.2 1.2.26 10.1.2.2026":   "",
		"12:34:56:12:34:56 3:16":        "",
		"20260102 978307199 4102444800": "",
		"0.1767366245 01767366245":      "",
		"9999999999999999999 1767366245a 17673662451767366245": "",
		"afternoon Monday May I":                               "",
		"Sat, 02 Jan 2026":                                     "02 Jan 2026",
		"2026-01-02 25:00":                                     "2026-01-02",
		"2026-01-02 10:00-11:00":                               "2026-01-02 10:00|11:00",
		"10:00:00-11:00:00":                                    "10:00:00|11:00:00",
		"2026-01-02 15:04:05 ERROR":                            "2026-01-02 15:04:05",
		"2026-01-02 15:04:05 -12 points":                       "2026-01-02 15:04:05",
		"13:04 PM":                                             "13:04",
		"v1.1767366245.5a":                                     "1767366245",
	} {
		var found []string
		for s, ok := Next(text, 0); ok; s, ok = Next(text, s.End) {
			found = append(found, text[s.Start:s.End])
		}
		if got := strings.Join(found, "|"); got != want {
			t.Errorf("%q has %q, want %q", text, got, want)
		}
	}
}

func TestOtherReading(t *testing.T) {
	s := whole(t, "01/02/2026")
	if s.Time.Month() != time.January || s.Other.Month() != time.February {
		t.Errorf("the readings are %v and %v", s.Time, s.Other)
	}
	for _, text := range []string{"02/02/2026", "01/13/2026", "13/01/2026", "01.02.2026", "Sun 01/02/2026"} {
		if other := whole(t, text).Other; !other.IsZero() {
			t.Errorf("%q is also %v", text, other)
		}
	}
}

func TestChangesThatAClientWouldNotice(t *testing.T) {
	layouts := map[Layout]string{}
	for _, text := range []string{
		"2026-01-02T15:04:05Z", "2026-01-02T15:04:05", "2026-01-02 15:04:05", "2026-01-02 15:04", "2026-01-02",
		"2026/01/02", "2026-01-02T15:04:05+00:00", "2026-01-02T15:04:05+0000", "2026-01-02T15:04:05+00",
		"2026-01-02T15%3A04%3A05Z", "2026-01-02T15:04:05%2B00:00", "20260102T150405Z", "2026-01-02T15:04:05Z[UTC]",
		"2026-01-02T15:04:05Z[Europe/London]", "1767366245", "1767366245000", "1767366245000000",
		"1767366245000000000", "Fri, 02 Jan 2026 15:04:05 GMT", "Fri, 02 Jan 2026 15:04:05 UTC",
		"Fri, 02 Jan 2026 15:04:05 CET", "Fri, 02 Jan 26 15:04:05 GMT", "Friday, 02 Jan 2026 15:04:05 GMT",
		"02 Jan 2026 15:04:05 GMT", "Jan 2, 2026", "2 Jan 2026", "01/02/2026", "01.02.2026", "15:04", "15:04:05",
		"3:04 PM", "3:04 pm", "3:04\u202fPM", "3:04 p.m.", "2026-01-02 15:04:05 +0000 UTC",
		"2026-01-02 15:04:05 +0000 UTC m=+0.000000001",
	} {
		layout := whole(t, text).Layout
		if other, ok := layouts[layout]; ok {
			t.Errorf("%q and %q have one layout", other, text)
		}
		layouts[layout] = text
	}
	for _, pair := range [][2]string{
		{"Jan 2, 2026", "January 2, 2026"}, {"Jan. 2, 2026", "Feb 2, 2026"}, {"Jan 2, 2026", "Jan 03, 2026"},
		{"2026-01-02", "2026-1-2"}, {"13/01/2026", "01/13/2026"}, {"3:04 PM", "03:04 PM"},
		{"Fri Jan  2 15:04:05 2026", "Fri Jan 2 15:04:05 2026"},
	} {
		if SameFormat(whole(t, pair[0]), whole(t, pair[1])) {
			t.Errorf("%q have the same format", pair)
		}
	}
}

const page = `Order 1042 of 17 May was sent to 221 Market Street, Monday or not; no more than 3.5 kg at 12 EUR. `

func TestNothingAllocates(t *testing.T) {
	text := page + "Fri, 02 Jan 2026 15:04:05 GMT"
	if n := testing.AllocsPerRun(10, func() {
		for at := range text {
			Covering(text, at)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkCoveringMiss(b *testing.B) {
	text := strings.Repeat(page, 3)
	for b.Loop() {
		Covering(text, len(text)-5)
	}
}

func BenchmarkCoveringHit(b *testing.B) {
	for b.Loop() {
		Covering("2026-01-02T15:04:05.123456Z", 18)
	}
}

func FuzzCovering(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.text, 5)
	}
	f.Fuzz(func(t *testing.T, text string, at int) {
		longest := 0
		for start := range len(text) {
			s, ok := At(text, start)
			if !ok {
				continue
			}
			if s.Start != start || s.End <= start || s.End > len(text) || s.Precision <= 0 || !SameFormat(s, s) {
				t.Fatalf("At(%d) = %+v", start, s)
			}
			if alone, _ := At(text[start:s.End], 0); !alone.Time.Equal(s.Time) || alone.Layout != s.Layout {
				t.Fatalf("%q is %+v in its text, and %+v alone", text[start:s.End], s, alone)
			}
			if start <= at && at <= s.End {
				longest = max(longest, s.End-start)
			}
		}
		if s, _ := Covering(text, at); s.End-s.Start != longest {
			t.Fatalf("Covering finds %d bytes, want %d", s.End-s.Start, longest)
		}
	})
}
