package timestamp

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/reprise/reprise/internal/test/testenv"
)

const zoneName = "America/New_York"

// instants has every month, both sides of daylight time, and the round times that formatters shorten.
func instants(t *testing.T) []time.Time {
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var times []time.Time
	for month := time.January; month <= time.December; month++ {
		midnight := time.Date(2026, month, 1+random.IntN(28), 0, 0, 0, 0, zone)
		times = append(times, midnight, midnight.Add(12*time.Hour))
		for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond} {
			times = append(times, midnight.Add(time.Duration(random.Int64N(int64(day))).Truncate(unit)))
		}
	}
	return times
}

// checkFormatters takes one row for each instant, with one column for each formatter.
func checkFormatters(t *testing.T, times []time.Time, rows [][]string) {
	if len(rows) != len(times) {
		t.Fatalf("%d rows for %d times", len(rows), len(times))
	}
	for column := range rows[0] {
		var earlier []Stamp
		for i, row := range rows {
			s := whole(t, row[column])
			want := times[i]
			if !s.Zoned {
				_, offset := want.Zone()
				want = want.Add(time.Duration(offset) * time.Second)
			}
			if s.TimeOnly {
				want = time.Unix(0, want.UnixNano()%int64(day))
			}
			want = want.Truncate(s.Precision)
			if !want.Equal(s.Time) && !want.Equal(s.Other) {
				t.Errorf("%q is read as %v, want %v", row[column], s.Time, want.UTC())
				break
			}
			for j, other := range earlier {
				if !SameFormat(s, other) {
					t.Fatalf("%q and %q differ in format", row[column], rows[j][column])
				}
			}
			earlier = append(earlier, s)
		}
	}
}

func TestGoFormatters(t *testing.T) {
	times := instants(t)
	var rows [][]string
	for _, at := range times {
		row := []string{
			at.String(), at.UTC().String(), at.UTC().Format(http.TimeFormat), url.QueryEscape(at.String()),
			url.QueryEscape(at.Format(time.RFC3339Nano)), url.PathEscape(at.Format(time.RFC1123)),
			fmt.Sprint(at.Unix()), fmt.Sprint(at.UnixMilli()), fmt.Sprint(at.UnixMicro()), fmt.Sprint(at.UnixNano()),
		}
		for _, layout := range []string{
			time.ANSIC, time.UnixDate, time.RubyDate, time.RFC822, time.RFC822Z, time.RFC850, time.RFC1123,
			time.RFC1123Z, time.RFC3339, time.RFC3339Nano, time.Kitchen, time.DateTime, time.DateOnly, time.TimeOnly,
		} {
			row = append(row, at.Format(layout))
		}
		rows = append(rows, row)
	}
	checkFormatters(t, times, rows)
}

func TestOtherLanguagesFormatters(t *testing.T) {
	times := instants(t)
	for program, script := range map[string]string{
		"node":             "testdata/formats.js",
		"/usr/bin/python3": "testdata/formats.py",
		"java":             "testdata/Formats.java",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(testenv.Need(t, program), script)
			if strings.HasSuffix(script, ".py") && exec.Command(program, "-c", "import django").Run() != nil {
				testenv.Lacks(t, "install python3-django to run this test")
			}
			for _, at := range times {
				cmd.Args = append(cmd.Args, strconv.FormatInt(at.UnixMilli(), 10))
			}
			cmd.Env = append(os.Environ(), "TZ="+zoneName, "LC_ALL=C.UTF-8")
			cmd.Stderr = t.Output()
			out, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			var rows [][]string
			for line := range strings.Lines(string(out)) {
				rows = append(rows, strings.Split(strings.TrimSpace(line), "\t"))
			}
			checkFormatters(t, times, rows)
		})
	}
}
