package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/browsertest"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

func TestRecordedTextStaysText(t *testing.T) {
	const hostile, shown = browsertest.Hostile, browsertest.HostileShown
	// Source and names take no control characters, and JSON has escapes of its own for some.
	markup, _, _ := strings.Cut(hostile[1:], "\u202e")
	inJSON := markup + `\u202eevil\u001b[2J`
	quoted := value.Text(hostile).String()

	dir := files(t.TempDir())
	dir.write("note.txt", hostile)
	program := compile("# " + markup + "\nRule:\n  id: notes\n  version: 1.0.0\nPermissions:\n  Read changing files\n" +
		"Ask \"?\" as name\n" +
		"Read text from \"note.txt\" as note\nRespond with name if name is \"x\"\nRead text from name as other\n" +
		"Respond with other\n")
	opts := dir.writing(t)
	opts.Labels = map[string]string{"note": hostile, strings.ReplaceAll(hostile, "=", ""): "key"}
	for _, input := range []string{`{"name":` + quoted + `}`, `{"name":"x",` + quoted + `:1}`} {
		must(reprise.Run(t.Context(), program, []byte(input), opts))
	}
	forge(t, dir, 2, `"notes"`, quoted, `"1.0.0"`, quoted, `"native"`, quoted)
	must(opts.Log.Append(t.Context(), ledger.Draft{Kind: "note", Members: []byte(`{` + quoted + `:` + quoted + `}`)}))
	forge(t, dir, 4, `"kind":"note"`, `"kind":`+quoted)
	evidence := evidenceOf(t.Context(), program,
		`[{"name":`+quoted+`,"input":{"name":"x"},"effects":[{"ability":"file","op":"read_text","result":""}],"expected":"x"}]`)
	must(release.Writer{Path: dir.path("registry.jsonl")}.Propose(t.Context(), program, evidence, markup))

	c := dir.config(t)
	w := must(c.Catalog.Create(catalog.Options{Name: "odd", Header: recording.Header{Source: hostile}}))
	start := time.Now()
	for _, direction := range []recording.Direction{recording.Out, recording.In} {
		op := exchange(direction, markup, "http://127.0.0.1:1", "/"+hostile+"?"+hostile, quoted, 200, quoted)
		op.Start = start
		op.Destination = hostile
		op.State = recording.Malformed
		op.Reason = hostile
		http1.Of(op).Response.Header = append(http1.Of(op).Response.Header,
			httpmsg.Field{Name: hostile, Value: hostile + "\xff"})
		w.Add(op)
	}
	must(w.Finish(catalog.Ending{Bypassed: []string{hostile}}))

	c.ShowValues = true
	v := visit(t, c)
	tab := v.browse()
	for i, page := range []struct {
		path string
		want map[string]string
	}{
		{link("log", "since", hostile), map[string]string{".notice": markup}},
		{
			"run?line=1",
			map[string]string{
				".head":     shown,
				"#input":    inJSON,
				"#output":   markup,
				"#effects":  markup,
				".comment":  markup,
				".notes":    "</pre></title>",
				"#approval": markup,
			},
		},
		{"run?line=3", map[string]string{"h1": shown + "@" + shown}},
		{"run?line=5", map[string]string{"h1": shown, "#record": inJSON}},
		{"compare?a=1&b=2", map[string]string{".changes del": inJSON, ".changes .path": markup}},
		{"releases", map[string]string{"table": markup}},
		{"version?rule=notes&version=1.0.0", map[string]string{"#cases": shown, "#history": markup, "#source": markup}},
		{"recordings", map[string]string{"table": "</pre>"}},
		{"recording?name=odd", map[string]string{".checks": shown, "#endpoints": shown, "#operations": shown}},
		{
			"operation?name=odd&seq=2",
			map[string]string{
				"h1":                 shown,
				".notice":            shown,
				"#calls":             shown,
				".headers":           shown + " " + shown + `\xff`,
				"#messages .listing": inJSON,
			},
		},
		{"log", map[string]string{".legend": shown, "td.name": shown + " record", ".chip": "note=" + shown}},
	} {
		tab.Visit(v.base + page.path)
		for selector, want := range page.want {
			tab.Want(selector, want)
		}
		tab.Check(fmt.Sprint("hostile-", i))
	}

	// Such a rule can still be chosen, and such a label followed.
	tab.Do(chromedp.SetValue(chromedp.CSS("[name=rule]"), shown))
	tab.Follow(chromedp.Click(chromedp.CSS(".filter button")))
	tab.Want(".pager", "1 to 1 of 1")
	tab.Follow(chromedp.Click(chromedp.CSS(".chip:last-of-type")))
	tab.Want(".pager", "1 to 3 of 3")
}
