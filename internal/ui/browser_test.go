package ui

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/reprise/reprise/internal/test/browsertest"
)

func TestEachPageInABrowser(t *testing.T) {
	c := copyOfDemo(t).config(t)
	c.ShowValues = true
	v := visit(t, c)
	tab := v.browse()
	for _, page := range []struct {
		name, path, selector string
		want                 []string
	}{
		{"log", "log", ".check.good", []string{"Intact", "Sealed", "Verified", "All published"}},
		{
			"run",
			link("run", "line", goldLine),
			"main",
			[]string{`"total": 1188`, "discount_rate = 0.175", "file.read_json", "Approved by Tom"},
		},
		{"loan", link("run", "line", resumedLine), "#effects", []string{"http.request GET", "→ 200", "checkpoint"}},
		{"erased", link("run", "line", erasedLine), ".checks", []string{"Erased", "as line 8 records"}},
		{"erasure", link("run", "line", erasureLine), "#record", []string{"at the customer's request"}},
		{
			"compare",
			link("compare", "a", goldLine, "b", silverLine),
			".first",
			[]string{"Input first divergence", `input.customer.tier "gold" "silver"`},
		},
		{
			"releases",
			"releases",
			"main",
			[]string{"The registry verifies", "1.2.0 is in force today", "2.0.0 proposed", "1.0.0 retired"},
		},
		{
			"version",
			"version?rule=shop.pricing&version=1.1.0",
			"main",
			[]string{"approved by Tom", "never run", "response.discount", "replaced by 1.2.0"},
		},
		{"recordings", "recordings", "table", []string{"checkout", "finished"}},
		{
			"recording",
			"recording?name=checkout",
			"main",
			[]string{"Matches its record", "GET /orders/{id}", "not complete"},
		},
		{
			"operation",
			"operation?name=checkout&seq=3",
			"main",
			[]string{"POST https://pay.example.com/v1/charges", inBody},
		},
	} {
		if status := tab.Visit(v.base + page.path); status != http.StatusOK {
			t.Errorf("%s: status %d", page.path, status)
		}
		tab.Want(page.selector, page.want...)
		tab.Check(page.name)
	}
}

func TestTheFormOfAReceiptWithItsJournal(t *testing.T) {
	v := visit(t, copyOfDemo(t).config(t))
	tab := v.browse()
	tab.Visit(v.base + link("run", "line", resumedLine))
	tab.Want("#receipt", "checkpoint:", "in 1 call")
	const form = `document.querySelector("#receipt form")`
	if browsertest.Eval[bool](tab, form+".checkValidity()") {
		t.Error("it can be sent with nothing ticked")
	}
	query := browsertest.Eval[string](tab, form+`.querySelectorAll("[type=checkbox]").forEach(box => box.click());`+
		"new URLSearchParams(new FormData("+form+")).toString()")
	if status, file := v.fetch(http.MethodGet, "receipt?"+query); status != http.StatusOK ||
		!strings.HasPrefix(file, `{"attachments"`) {
		t.Errorf("%s: status %d", query, status)
	}
}

func TestEmptyAndErrorPagesSayWhatToDo(t *testing.T) {
	v := visit(t, files(t.TempDir()).config(t))
	tab := v.browse()
	for page, want := range map[string]string{
		"log":        "reprise ui audit.jsonl",
		"releases":   "--registry",
		"recordings": "reprise record",
		"nowhere":    "Choose a section",
	} {
		tab.Visit(v.base + page)
		tab.Want("main", want)
		tab.Check("empty-" + page)
	}
	if status := tab.Visit(v.origin + "/"); status != http.StatusForbidden {
		t.Errorf("with no token the status is %d", status)
	}
	tab.Want("main", "needs its token")
	tab.Check("no-token")

	dir := copyOfDemo(t)
	dir.edit("audit.jsonl", 40, `"instruction_count":`, `"instruction_count":1`)
	tab = visit(t, dir.config(t)).browse()
	tab.Want(".check.bad", "Broken at line 41")
	tab.Check("broken")
}

// tabTo presses Tab until the focus is on an element, which must then be outlined.
func tabTo(t *testing.T, tab *browsertest.Tab, selector string) {
	t.Helper()
	for range 40 {
		tab.Do(chromedp.KeyEvent(kb.Tab))
		if browsertest.Eval[bool](tab, fmt.Sprintf(`document.activeElement.matches(%q)`, selector)) {
			if browsertest.Eval[string](tab, `getComputedStyle(document.activeElement).outlineStyle`) != "solid" {
				t.Errorf("the focus on %s cannot be seen", selector)
			}
			return
		}
	}
	t.Fatalf("Tab does not reach %s", selector)
}

func TestByKeyboardAlone(t *testing.T) {
	v := visit(t, copyOfDemo(t).config(t))
	tab := v.browse()
	enter := chromedp.KeyEvent(kb.Enter)
	if address := browsertest.Eval[string](tab,
		`location.href + document.referrer + document.cookie`); strings.Contains(address, v.site.access.token) ||
		strings.Contains(address, v.site.access.session) {
		t.Errorf("a secret is within the page's reach: %s", address)
	}
	tabTo(t, tab, ".skip")
	tab.Do(enter)
	tabTo(t, tab, "[name=label]")
	tab.Do(chromedp.KeyEvent("order=1003"))
	tab.Follow(enter)
	tab.Want(".pager", "1 to 1 of 1")
	tabTo(t, tab, ".rows a")
	tab.Follow(enter)
	tab.Want(".trail", "line 4")

	tabTo(t, tab, "#replay")
	tab.Follow(enter)
	tab.Want(".notice.good", "Replay passed", "2 effects")
	tabTo(t, tab, ".effect summary")
	tab.Do(enter)
	tab.Want("#effects", "Answered", `"quote_days": 14`)
	tab.Check("replayed")

	tab.Visit(v.base + "log?rule=shop.pricing@1.0.0&outcome=success&rows=99")
	tabTo(t, tab, "[name=a]")
	tab.Do(chromedp.KeyEvent(" "))
	tabTo(t, tab, "[name=b]")
	tab.Do(chromedp.KeyEvent(kb.ArrowDown))
	tab.Follow(enter)
	tab.Want(".notice", "They first differ at the input")
}
