package layout_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/test/browsertest"
)

func TestMain(m *testing.M) { os.Exit(browsertest.Main(m)) }

func TestAPageIsSelfContainedAndEscapesText(t *testing.T) {
	templates := layout.MustParse(fstest.MapFS{"body.html": {Data: []byte(
		"<h1>{{.Text}}</h1>\r\n<section class=card>{{template \"chart\" .Chart}}</section>")}}, nil)
	series := []layout.Series{{Name: browsertest.Hostile, Tone: layout.Good}, {Name: "failed", Tone: layout.Bad}}
	chart := layout.Stacked("Runs", series, []layout.Column{
		{Label: browsertest.Hostile, Counts: []int64{1_000_000, 1}},
		{Label: "b", Counts: []int64{500_000, 0}},
	})
	var page strings.Builder
	data := map[string]any{"Text": browsertest.Hostile, "Chart": chart}
	if err := templates.Write(&page, "body.html", layout.Page{Title: browsertest.Hostile}, data); err != nil {
		t.Fatal(err)
	}
	tab := browsertest.Open(t)
	tab.Load([]byte(page.String()))
	tab.Check("layout")
	tab.Want("h1", browsertest.HostileShown)
	heights := browsertest.Eval[[]float64](tab,
		`[...document.querySelectorAll(".plot rect")].map(r => r.getBoundingClientRect().height)`)
	if len(heights) != 3 || heights[1] < 1 || heights[0] < 1.99*heights[2] || heights[0] > 2.01*heights[2] {
		t.Errorf("bars of 1,000,000, 1 and 500,000 are %v pixels high", heights)
	}
}

func TestPercentNeverRoundsToNoneOrAll(t *testing.T) {
	for want, of := range map[string][2]int64{
		"0%":     {0, 0},
		"<0.1%":  {1, 1e6},
		"66.7%":  {2, 3},
		"50%":    {1, 2},
		">99.9%": {999_999, 1e6},
		"100%":   {7, 7},
	} {
		if got := layout.Percent(of[0], of[1]); got != want {
			t.Errorf("%d of %d is %s, want %s", of[0], of[1], got, want)
		}
	}
}
