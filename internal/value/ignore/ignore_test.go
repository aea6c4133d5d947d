package ignore

import (
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
)

var message = Syntax{Roots: []string{"body", "header"}, Caseless: []string{"header"}, Example: "body.id"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAPathMustStartAtARoot(t *testing.T) {
	for _, text := range []string{".", "id", "*.id", "[0]", "**", "Header.etag"} {
		_, err := message.Parse(text)
		if err == nil || !strings.HasSuffix(err.Error(), "must start with body, header or **, as in body.id") {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if _, err := (Syntax{AllowEverything: true}).Parse("**"); err != nil {
		t.Error(err)
	}
}

func TestOnlyKeysOfCaselessRecordsIgnoreCase(t *testing.T) {
	for _, c := range []struct {
		text, at string
		want     bool
	}{
		{"header.ETag", "header.etag", true},
		{`header["ETAG"]`, "header.etag[1]", true},
		{"header.ETag[0]", "header.etag[1]", false},
		{"**.ETag", "header.etag", true},
		{"**.header.ETag", "header.etag", true},
		{"header.**.ETag", "header.etag", true},
		{"**.ETag", "body.ETag", true},
		{"**.ETag", "body.etag", false},
		{"**.ETag", "body.header.etag", false},
		{"body.ETag", "body.etag", false},
		{"body.**.ETag", "header.etag", false},
	} {
		if got := must(message.Parse(c.text)).Covers(must(value.ParsePath(c.at))); got != c.want {
			t.Errorf("%s covers %s: got %t", c.text, c.at, got)
		}
	}
	if got := must(message.Parse("header.ETag")).Pattern.String(); got != "header.etag" {
		t.Errorf("the pattern is %s", got)
	}
}

func TestBlankKeepsTypes(t *testing.T) {
	list := must(message.ParseList([]string{"body.id", "**.id", "**.ETag"}))
	got := list.Blank(must(value.ParseString(`{"body":{"etag":1,"id":2},"header":{"etag":"a"}}`)))
	const want = `{"body":{"etag":1,"id":"(ignored number)"},"header":{"etag":"(ignored text)"}}`
	if got.String() != want {
		t.Errorf("got %s", got)
	}
}

func TestExcusesCountsHits(t *testing.T) {
	list := must(message.ParseList([]string{"body.id", "body.meta", "header.unused"}))
	hits := make([]int, len(list))
	for _, c := range []struct {
		at             string
		sameType, want bool
	}{
		{"body.id", true, true},
		{"body.id", false, false},
		{"body.meta.a", false, true},
		{"body.meta.b", true, true},
		{"body.total", true, false},
	} {
		if got := list.Excuses(must(value.ParsePath(c.at)), c.sameType, hits); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
	if !slices.Equal(hits, []int{1, 2, 0}) {
		t.Errorf("the hits are %v", hits)
	}
}
