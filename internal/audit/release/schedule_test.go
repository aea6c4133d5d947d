package release

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

func noonOf(day string) time.Time { return must(time.Parse(time.DateOnly, day)).Add(12 * time.Hour) }

// on sets the day of the steps that follow.
func (d *fixture) on(day string) { d.Now = func() time.Time { return noonOf(day) } }

// schedule lists the published versions with their dates.
func (d *fixture) schedule() string {
	var list []string
	for _, v := range d.read().All() {
		if v.Status == Published {
			list = append(list, fmt.Sprintf("%s %v", v.Version, v.Dates()))
		}
	}
	return strings.Join(list, ", ")
}

// datedVersions are approved on 2030-06-01 by newDatedFixture.
var datedVersions = map[string]string{
	"0.1.0": "",
	"1.0.0": "2020-01-01",
	"1.0.1": "2020-01-01",
	"1.1.0": "2025-01-01",
	"1.2.0": "2021-01-01 2021-12-31",
	"2.0.0": "2040-01-01",
	"2.0.1": "2040-01-01",
	"2.1.0": "2040-07-01",
	"2.2.0": "2040-01-01 2040-12-31",
	"3.0.0": "2050-01-01",
}

// newDatedFixture returns a function that gives a fresh copy of a registry of datedVersions.
func newDatedFixture(t *testing.T) func() *fixture {
	first := newFixture(t)
	first.on("2030-06-01")
	for version, dates := range datedVersions {
		first.all("propose "+version+" ann "+dates, "approve "+version+" bob")
	}
	text := must(os.ReadFile(first.Path))
	return func() *fixture {
		d := newFixture(t)
		d.on("2030-06-01")
		must(0, os.WriteFile(d.Path, text, 0o600))
		return d
	}
}

func TestSchedules(t *testing.T) {
	const open, ended, next = "1.0.0 from 2020-01-01", "1.0.0 2020-01-01 to 2039-12-31", "2.0.0 from 2040-01-01"
	fresh := newDatedFixture(t)
	// A step is that of fixture.do, "on DAY", or "!" and one that is refused.
	for steps, want := range map[string]string{
		"publish 1.0.0; publish 2.0.0; !publish 1.0.0; !publish 2.0.0; !replace 2.0.0": ended + ", " + next,

		"publish 1.0.0; replace 2.0.0":                ended + ", " + next,
		"publish 2.0.0; publish 1.0.0":                ended + ", " + next,
		"publish 0.1.0; publish 2.0.0":                "0.1.0 until 2039-12-31, " + next,
		"publish 1.0.0; publish 2.2.0":                ended + ", 2.2.0 2040-01-01 to 2040-12-31",
		"publish 1.0.0; publish 1.1.0":                "1.0.0 2020-01-01 to 2024-12-31, 1.1.0 from 2025-01-01",
		"publish 1.0.0; replace 1.1.0":                "1.1.0 from 2025-01-01",
		"publish 1.0.0; !publish 1.2.0":               open,
		"publish 1.1.0; !publish 1.0.0":               "1.1.0 from 2025-01-01",
		"publish 1.0.0; publish 3.0.0; publish 2.0.0": ended + ", 2.0.0 2040-01-01 to 2049-12-31, 3.0.0 from 2050-01-01",

		// The successor is withdrawn, corrected or put off before it starts.
		"publish 1.0.0; publish 2.0.0; on 2039-12-31; retire 2.0.0":   open,
		"publish 1.0.0; publish 2.0.0; replace 1.0.0":                 open,
		"publish 1.0.0; publish 2.0.0; retire 2.0.0; publish 2.0.0":   ended + ", " + next,
		"publish 1.0.0; publish 2.0.0; !publish 2.0.1; replace 2.0.1": ended + ", 2.0.1 from 2040-01-01",
		"publish 1.0.0; publish 2.0.0; replace 2.1.0": "1.0.0 2020-01-01 to 2040-06-30, " +
			"2.1.0 from 2040-07-01",
		"publish 1.0.0; publish 2.1.0; replace 2.0.0": ended + ", " + next,
		"publish 1.0.0; publish 2.0.0; publish 3.0.0; retire 2.0.0": "1.0.0 2020-01-01 to 2049-12-31, " +
			"3.0.0 from 2050-01-01",
		"publish 1.0.0; publish 2.0.0; retire 1.0.0; retire 2.0.0":    "",
		"publish 1.0.0; publish 2.0.0; !publish 1.0.1; replace 1.0.1": "1.0.1 2020-01-01 to 2039-12-31, " + next,
		"publish 1.0.0; publish 2.0.0; replace 1.0.1; replace 1.0.0":  ended + ", " + next,
		"publish 1.0.0; publish 2.0.0; replace 1.0.1; retire 2.0.0":   "1.0.1 from 2020-01-01",

		// It is stopped or rolled back after it has started.
		"publish 1.0.0; publish 2.0.0; on 2040-01-01; retire 2.0.0":                  ended,
		"publish 1.0.0; publish 2.0.0; on 2040-01-01; retire 2.0.0; publish 1.0.0":   open,
		"publish 1.0.0; publish 2.0.0; on 2040-01-01; !publish 1.0.0; replace 1.0.0": open,
		"publish 1.0.0; publish 2.0.0; publish 3.0.0; on 2041-01-01; replace 1.0.0": "1.0.0 2020-01-01 to " +
			"2049-12-31, 3.0.0 from 2050-01-01",
	} {
		d := fresh()
		for step := range strings.SplitSeq(steps, "; ") {
			if day, ok := strings.CutPrefix(step, "on "); ok {
				d.on(day)
			} else if refused, ok := strings.CutPrefix(step, "!"); ok {
				d.refuses(refused, "published")
			} else if err := d.do(step); err != nil {
				t.Errorf("%s: %s: %v", steps, step, err)
			}
		}
		if got := d.schedule(); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}

func TestNoStepOnAFutureVersionChangesToday(t *testing.T) {
	const today = "2030-06-01"
	fresh := newDatedFixture(t)
	var versions []string
	for version := range datedVersions {
		versions = append(versions, version)
	}
	slices.Sort(versions)
	for seed := range 12 {
		d := fresh()
		before := d.read()
		for i := range 12 {
			verb := rapid.SampledFrom([]string{"publish", "publish", "replace", "retire"}).Example(seed*100 + i)
			v := before.Version(id(rapid.SampledFrom(versions).Example(seed*1000 + i + 7)))
			err := d.do(verb + " " + v.Version)
			if err != nil && (!is[*RefusalError](err) || verb == "replace" && v.Status != Published) {
				t.Fatalf("%s %s: %v", verb, v.Version, err)
			}
			after := d.read()
			was, _ := before.InForce("t.rule", today)
			now, _ := after.InForce("t.rule", today)
			if v.From > today && was != nil && (now == nil || now.Version != was.Version) ||
				verb == "publish" && was != nil && now == nil {
				t.Fatalf("%s %s took %s out of force: %s", verb, v.Version, was.Version, d.schedule())
			}
			for _, w := range after.All() {
				if w.DatesAt(before.Head.Line) != before.Version(w.Identity).Dates() {
					t.Fatalf("%s %s changed the past of %s", verb, v.Version, w.Version)
				}
				if w.Status == Published && slices.ContainsFunc(after.published(w), func(u *Version) bool {
					return u.Dates().Overlap(w.Dates())
				}) {
					t.Fatal("an overlap:", d.schedule())
				}
			}
			before = after
		}
	}
}

func TestForgedEndsDoNotVerify(t *testing.T) {
	fresh := newDatedFixture(t)
	for name, c := range map[string]struct {
		action         Action
		version        string
		ended, lastDay string
	}{
		"a gap":                   {supersede, "3.0.0", "1.1.0", "2035-01-01"},
		"an overlap":              {supersede, "3.0.0", "1.1.0", "2050-01-01"},
		"no day":                  {supersede, "3.0.0", "1.1.0", "2049-12-32"},
		"an unpublished version":  {supersede, "3.0.0", "2.0.0", "2049-12-31"},
		"ends that are hidden":    {Publish, "3.0.0", "1.1.0", "2049-12-31"},
		"a stop that brings back": {Retire, "1.1.0", "1.0.0", ""},
	} {
		d := fresh()
		d.all("publish 1.0.0", "publish 1.1.0")
		r := d.read()
		s := stepOn(r.Version(id(c.version)), c.action, "")
		s.Ends = map[string]string{c.ended: c.lastDay}
		d.forge(s)
		if _, err := Read(t.Context(), d.Path, nil); !is[*InvalidError](err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAStoredReplacementByALaterVersionStillRetires(t *testing.T) {
	d := newDatedFixture(t)()
	d.all("publish 1.0.0")
	s := stepOn(d.read().Version(id("2.0.0")), Publish, "")
	s.Replaces = []string{"1.0.0"}
	d.forge(s)
	if got := d.schedule(); got != "2.0.0 from 2040-01-01" || d.read().NextGap("t.rule", "2030-06-01") != "2030-06-01" {
		t.Error(got)
	}
	d.all("publish 1.0.0")
	if gap := d.read().NextGap("t.rule", "2030-06-01"); gap != "" {
		t.Error("no version on", gap)
	}
}

func TestRestoringAnEndDateNeedsAPublishingKey(t *testing.T) {
	ann, annPublic := newKey(t, "ann")
	bob, bobPublic := newKey(t, "bob")
	stranger, _ := newKey(t, "ann")
	d := newFixture(t)
	d.Trusted = []seal.PublicKey{annPublic, bobPublic}
	as := func(key *seal.Key, commands ...string) { d.Key = key; d.all(commands...) }
	as(ann, "propose 1.0.0 ann", "propose 2.0.0 ann 2999-01-01")
	as(bob, "approve 1.0.0 bob", "approve 2.0.0 bob", "publish 1.0.0", "publish 2.0.0", "retire 2.0.0")
	must(d.read().InForce("t.rule", "2999-01-01"))
	as(bob, "publish 2.0.0")
	as(nil)
	d.refuses("retire 2.0.0", "--key")
	as(stranger)
	d.refuses("retire 2.0.0", "without a trusted key")

	// A good signature on a plain retirement does not cover ends that were added to it.
	r := d.read()
	s := stepOn(r.Version(id("2.0.0")), Retire, "")
	s.Signature = must(bob.Sign(s.purpose(), s.statement(r.Head.Hash, forgedAt)))
	s.Ends = map[string]string{"1.0.0": ""}
	d.forge(s)
	r = d.read()
	if _, err := r.InForce("t.rule", "2999-01-01"); !is[*RefusalError](err) || len(r.CheckSignatures()) != 1 {
		t.Errorf("%v, %v", err, r.CheckSignatures())
	}
}

func TestAuditChecksTheDayOfEachRun(t *testing.T) {
	d := newDatedFixture(t)()
	d.all("publish 1.0.0")
	stale := d.read().Head.Hash
	d.all("publish 2.0.0")
	ended := d.read().Head.Hash
	r := d.read()
	for name, c := range map[string]struct {
		version, at, asOf, chosenOn string
		head                        ledger.Digest
		resumed                     bool
		want                        string
	}{
		"in force":    {version: "1.0.0", head: ended, at: "2039-12-31", want: "ok"},
		"ended":       {version: "1.0.0", head: ended, at: "2040-01-01", want: "breach"},
		"not started": {version: "2.0.0", head: ended, at: "2039-12-31", want: "breach"},
		"across midnight": {
			version:  "1.0.0",
			head:     ended,
			at:       "2040-01-01",
			chosenOn: "2039-12-31",
			want:     "ok",
		},
		"chosen too late": {
			version:  "1.0.0",
			head:     ended,
			at:       "2040-01-01",
			chosenOn: "2040-01-01",
			want:     "breach",
		},
		"chosen long before": {
			version:  "1.0.0",
			head:     ended,
			at:       "2040-01-02",
			chosenOn: "2039-12-31",
			want:     "other day",
		},
		"as of yesterday": {
			version: "1.0.0",
			head:    ended,
			at:      "2040-01-01",
			asOf:    "2039-12-31",
			want:    "other day",
		},
		"as of today": {version: "2.0.0", head: ended, at: "2040-01-01", asOf: "2040-01-01", want: "ok"},
		"as of a day outside": {
			version: "1.0.0",
			head:    ended,
			at:      "2039-01-01",
			asOf:    "2040-01-01",
			want:    "breach",
		},
		"resumed": {
			version:  "1.0.0",
			head:     ended,
			at:       "2041-01-01",
			chosenOn: "2039-12-31",
			resumed:  true,
			want:     "ok",
		},
		"resumed with no day":      {version: "1.0.0", head: ended, at: "2041-01-01", resumed: true, want: "ok"},
		"a stale registry":         {version: "1.0.0", head: stale, at: "2040-01-01", want: "late"},
		"a stale one, before then": {version: "1.0.0", head: stale, at: "2039-12-31", want: "ok"},
	} {
		run := &reprise.Record{
			RuleID:      "t.rule",
			RuleVersion: c.version,
			Runtime:     record.RuntimeNative,
			Artifact:    r.Version(id(c.version)).Artifact,
			Registry:    c.head,
			Time:        noonOf(c.at),
			AsOf:        c.asOf,
			ChosenOn:    c.chosenOn,
		}
		if c.resumed {
			run.Resumes = ledger.Digest{1}
		}
		a := NewAudit(r)
		audited, _, err := a.examine(&runs.Run{Record: *run, Diagnosis: runs.Diagnosis{State: runs.NotRead}})
		if err := errors.Join(err, a.count(new(ledger.Record), &audited)); err != nil {
			t.Fatal(err)
		}
		want := map[string][3]int64{"breach": {1, 0, 0}, "late": {0, 1, 0}, "other day": {0, 0, 1}}[c.want]
		if [3]int64{a.Unpublished, a.Late, a.OtherDay} != want {
			t.Errorf("%s: %+v, want %s", name, a, c.want)
		}
	}
}
