package baseline

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
)

func path(t *testing.T, text string) value.Path {
	p, err := value.ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func learned(t *testing.T, l *Learner) *Baseline {
	b, err := l.Baseline("abc")
	if err != nil {
		t.Fatal(err)
	}
	return b
}

const file = `{
  "format": 1,
  "recording_sha256": "abc",
  "entries": [
    {"route": "GET /a", "kind": "fresh", "path": "body.a.@href", "after": "/p/", "before": "?", "shape": "hex"},
    {"route": "GET /a", "kind": "unordered", "path": "body.tags"},
    {"route": "POST /a", "kind": "paced"}
  ],
  "skips": [
    {"route": "POST /login", "why": "authentication"}
  ]
}
`

func TestFileFormat(t *testing.T) {
	var l Learner
	l.Add("POST /a", []Finding{{Kind: Paced}})
	l.Add("GET /a", []Finding{
		{Kind: Unordered, Path: path(t, "body.tags")},
		{Kind: Fresh, Path: path(t, "body.a.@href"), Context: ContextOf("/p/", "?x"), Shape: Hex},
	})
	l.AddSkip(Skip{Route: "POST /login", Why: "authentication"})
	if data, err := learned(t, &l).Marshal(); err != nil || string(data) != file {
		t.Errorf("wrote %s, %v", data, err)
	}
	b, err := Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	tags := path(t, "body.tags")
	if !b.ForRoute("GET /a").Names(Unordered, tags) || b.ForRoute("GET /b").Names(Unordered, tags) ||
		!b.Accepts(Skip{Route: "POST /login", Why: "authentication"}) || b.Accepts(Skip{Route: "POST /login"}) {
		t.Errorf("read %+v", b)
	}
	for _, c := range [][3]string{
		{`"format": 1`, `"format": 2`, "upgrade reprise"},
		{`"format": 1,`, ``, "not a baseline"},
		{`"hex"`, `"any"`, "entry 1"},
		{`"unordered"`, `"ignored"`, "entry 2"},
		{`body.tags`, `body[`, "entry 2"},
		{`"after"`, `"near"`, "near"},
	} {
		_, err := Parse([]byte(strings.Replace(file, c[0], c[1], 1)))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: %v", c[1], err)
		}
	}
}

func TestItemsMergeIfNearlyAllVaried(t *testing.T) {
	for _, c := range []struct{ varied, length, places int }{{3, 3, 1}, {2, 3, 2}, {95, 100, 1}, {50, 100, 50}} {
		var l Learner
		for i := range c.varied {
			at := value.Path{{Key: "body"}, {Kind: value.StepIndex, Index: i}}
			l.Add("GET /", []Finding{{Kind: Varies, Path: at, Lengths: []int{c.length}, Shape: Number}})
		}
		if got := l.Places(); len(got) != c.places || c.places == 1 && got[0].Path != "body[*]" {
			t.Errorf("%d of %d: %v", c.varied, c.length, got)
		}
	}
}

func TestRoutes(t *testing.T) {
	at := path(t, "header.x")
	for _, c := range []struct {
		finding Finding
		on      string // routes, of one letter each
		want    string
	}{
		{Finding{Kind: Varies, Shape: Number, Shared: true}, "a", "a"},
		{Finding{Kind: Varies, Shape: Number, Shared: true}, "ab", "*"},
		{Finding{Kind: Varies, Shape: Duration, Shared: true}, "a", "*"},
		{Finding{Kind: Varies, Shape: Number}, "ab", "ab"},
		{Finding{Kind: Varies, Shape: Word, Shared: true}, "ab", "ab"},
		{Finding{Kind: Fresh, Shape: Hex, Shared: true}, "ab", "ab"},
		{Finding{Kind: Fresh, ByForm: true}, "a", ""},
	} {
		var l Learner
		c.finding.Path = at
		for _, route := range c.on {
			l.Add(string(route), []Finding{c.finding})
		}
		got := ""
		for _, e := range learned(t, &l).Entries {
			got += e.Route
		}
		if got != c.want {
			t.Errorf("%+v on %s applies to %q", c.finding, c.on, got)
		}
	}
}

func TestAPlaceThatHadANewValueIsNotStable(t *testing.T) {
	var l Learner
	l.Add("GET /", []Finding{
		{Kind: Stable, Path: path(t, "body[0].id")}, {Kind: Fresh, ByForm: true, Path: path(t, "body[1].id")},
		{Kind: Stable, Path: path(t, "body[0].owner")},
	})
	if got := l.Places(); len(got) != 1 || got[0].Path != "body[*].owner" {
		t.Error(got)
	}
}

func TestShapeOf(t *testing.T) {
	for _, c := range []struct {
		was, now string
		want     Shape
	}{
		{"2026-03-10", "2027-01-01", Time},
		{"980µs", "1.2ms", Duration},
		{"0", "1.5", Number},
		{"1", "-1", SignedNumber},
		{"9f86d081884c7d65", "60303ae22b99886", Hex},
		{"x7Gq2LmZp9Rt", "Hn3%2Bc6YfQ1/E", Token},
		{"x7Gq2LmZp9Rt", "Hn3Jc6YfQ1uE/", Word},
		{"x7Gq2LmZp9Rt", "Hn3J", Word},
		{"a b", "c", Text},
		{"a", "undefined", ""},
	} {
		if got := ShapeOf(c.was, c.now); got != c.want {
			t.Errorf("%s and %s are %q, want %q", c.was, c.now, got, c.want)
		}
	}
}

func TestContextOf(t *testing.T) {
	for texts, want := range map[[2]string]Context{
		{"", "\n"}:                            {},
		{"/orders/17/a9/", "/edit"}:           {After: "/orders/#/#/", Before: "/"},
		{"something rather lengthy in ", "€"}: {After: " rather lengthy in ", Before: "€"},
	} {
		if got := ContextOf(texts[0], texts[1]); got != want {
			t.Errorf("%q: %q", texts, got)
		}
	}
}
