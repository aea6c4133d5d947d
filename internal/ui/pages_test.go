package ui

import (
	"fmt"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

func TestFiltersPickWhatTheLogCommandDoes(t *testing.T) {
	c := copyOfDemo(t).config(t)
	v := visit(t, c)
	middle := time.Now().UTC().Truncate(day).Add(-15 * day)
	for query, filter := range map[string]reprise.Filter{
		"":                                      {},
		"rule=shop.pricing":                     {RuleID: "shop.pricing"},
		"rule=shop.pricing@1.1.0":               {RuleID: "shop.pricing", RuleVersion: "1.1.0"},
		"outcome=failed":                        {Ending: reprise.EndedInFailure},
		"label=application=1002":                {Labels: map[string]string{"application": "1002"}},
		"since=" + middle.Format(time.DateOnly): {Since: middle},
		"until=" + middle.Format(time.DateOnly): {Until: middle.Add(day)},
	} {
		listing := must(reprise.List(t.Context(), c.Log, nil, filter, ledger.ScanOptions{},
			func(*ledger.Record, *reprise.Record) error {
				return nil
			}))
		v.want("log?"+query, fmt.Sprintf("1 to %d of %d ", min(listing.Matched, rowsPerPage), listing.Matched))
	}
	v.want("log?outcome=not+a+run", "1 to 1 of 1", "erasure record")
	v.want("log?label=order=none", "No record matches")
	v.want("log?since=soon", "That filter cannot be used", `not "soon"`)
	v.want("log?label=order", "key=value, such as")
}

func TestPagingIsStableWhileTheLogGrows(t *testing.T) {
	dir := copyOfDemo(t)
	v := visit(t, dir.config(t))
	_, first := v.fetch(http.MethodGet, "log")
	next := html.UnescapeString(regexp.MustCompile(`rel="next" href="([^"#]*)`).FindStringSubmatch(first)[1])
	appendRun(t, dir, nil)
	v.want(next, "26 to 50 of 124", "A B 99 ")
	v.want("log", "1 to 25 of 125")
}

func TestNoAddressBreaksAPage(t *testing.T) {
	v := visit(t, copyOfDemo(t).config(t))
	for _, bad := range []string{
		"", "0", "-1", "x", "125", "99999999999999999999", "140737488355327", "%00", "..%2F..", "%ff",
	} {
		for _, page := range []string{
			"log?rows=%s&through=%[1]s", "log?rule=%s&since=%[1]s", "run?line=%s",
			"run?line=4&effects=%s&source=%[1]s", "receipt?line=%s",
			"compare?a=4&b=%s", "compare?a=4&b=5&steps=%s", "releases?rule=%s", "releases?rules=%s", "version?rule=%s",
			"recording?name=%s",
			"recording?name=checkout&operations=%s&status=%[1]s", "operation?name=checkout&seq=%s",
		} {
			if status, body := v.fetch(http.MethodGet, fmt.Sprintf(page, bad)); status >= 500 ||
				!strings.Contains(body, "<h1") {
				t.Errorf("%s gives %d: %s", fmt.Sprintf(page, bad), status,
					v.text(http.MethodGet, fmt.Sprintf(page, bad)))
			}
		}
	}
}

func TestADownloadedReceiptVerifies(t *testing.T) {
	c := copyOfDemo(t).config(t)
	v := visit(t, c)
	for page, replays := range map[string]bool{
		"receipt?line=4": false,
		"receipt?line=4&journal=1&disclose=file:rates.json": true,
	} {
		_, file := v.fetch(http.MethodGet, page)
		checked := must(receipt.Verify(t.Context(), strings.NewReader(file), c.SealKeys))
		if checked.Record.Line != goldLine ||
			(checked.Replay != nil && checked.Replay.Outcome == reprise.Passed) != replays {
			t.Errorf("%s is of line %d, with the replay %v", page, checked.Record.Line, checked.Replay)
		}
	}
	v.want(link("receipt", "line", erasedLine, "journal", 1), "no journal to put in the receipt")
	for page, want := range map[string]string{
		"receipt?line=4&journal=1":                                       "Not ticked: file:rates.json",
		"receipt?line=4&journal=1&disclose=file:rates.json&disclose=all": "no source named",
	} {
		if status, _ := v.fetch(http.MethodGet, page); status != http.StatusConflict {
			t.Errorf("%s: status %d", page, status)
		}
		v.want(page, want, "!attachments")
	}
}

func TestComparingHighlightsTheFirstDivergence(t *testing.T) {
	v := visit(t, copyOfDemo(t).config(t))
	v.want("compare?a=4&b=4", "[good] The same", "!first divergence")
	v.want("compare?a=2&b=3", "They first differ at effect 3", "Input [plain] same",
		"Effect 3 [info] first divergence", "Output [doubt] differs")
	v.want("compare?a=1&b=2", "Effect 3 [doubt] differs", "This run made no such call")
	v.want("compare?a=4&b=7", "Line 7 cannot be compared", "The run was erased")
	v.want("compare?a=8&b=4", "not the record of a run")
}

func TestARecordingsValuesAreHiddenUnlessAskedFor(t *testing.T) {
	c := copyOfDemo(t).config(t)
	hidden := visit(t, c)
	for _, page := range []string{
		"recordings",
		"recording?name=checkout",
		"operation?name=checkout&seq=3",
		"operation?name=checkout&seq=1",
	} {
		status, body := hidden.fetch(http.MethodGet, page)
		if status != http.StatusOK || strings.Contains(body, inQuery) || strings.Contains(body, inHeader) ||
			strings.Contains(body, inBody) {
			t.Errorf("%s gives %d, or shows a value", page, status)
		}
	}
	hidden.want("recording?name=checkout&path=quantity", "No operation matches") // nor can one be searched for
	hidden.want("operation?name=checkout&seq=3", "X-Client", "--show-values")
	c.ShowValues = true
	visit(t, c).want("operation?name=checkout&seq=3", inQuery, inHeader, inBody)
}

func TestOperationsAreFilteredAndPairedWithTheirCalls(t *testing.T) {
	dir := copyOfDemo(t)
	c := dir.config(t)
	v := visit(t, c)
	for query, n := range map[string]int{
		"":                             160,
		"direction=out":                40,
		"state=incomplete":             3,
		"status=2xx&path=POST+/orders": 20,
		"path=GET+/orders/{id}":        41,
	} {
		v.want("recording?name=checkout&"+query, fmt.Sprintf(" of %d ", n))
	}
	v.want("operation?name=checkout&seq=3", "/v1/limits", "/v1/charges", "!overlapped")
	v.want("operation?name=checkout&seq=2", "Made for", "POST /orders")
	v.want("operation?name=checkout&seq=8", "[doubt] This operation is incomplete", "the client hung up",
		"None was seen")

	w := must(c.Catalog.Create(catalog.Options{Name: "busy"}))
	start := time.Now()
	for _, direction := range []recording.Direction{recording.Out, recording.In, recording.In} {
		op := exchange(direction, "GET", "http://127.0.0.1:1", "/", "", 200, "")
		op.Start = start
		op.Duration = time.Second
		w.Add(op)
	}
	must(w.Finish(catalog.Ending{Lost: 2}))
	v.want("operation?name=busy&seq=2", "overlapped 1 other")
	v.want("recording?name=busy", "[doubt] Capture 2 operations lost")
}

func TestAnOperationWithAnUnknownAbilityIsShownAsUnsupported(t *testing.T) {
	dir := files(t.TempDir())
	c := Config{Catalog: catalog.Catalog{Dir: dir.path(".reprise")}}
	path := filepath.Join(c.Catalog.RecordingsDir(), "later", recording.FileName)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(`{"format":1,"id":"0123456789ab","kind":"recording","source":"relay"}
{"ability":"telex","args":{},"connection":1,"direction":"out","duration_us":1,"op":"send","result":{},`+
		`"seq":1,"start_us":1,"state":"complete"}
{"inbound":0,"kind":"end","lost":0,"outbound":1,"states":{"complete":1}}
`), 0o600))
	v := visit(t, c)
	v.want("recording?name=later", "telex", "unsupported")
	v.want("operation?name=later&seq=1", "This operation is unsupported", "upgrade reprise", "!No body")
}

func TestLargeRunsArePagedOrCut(t *testing.T) {
	dir := files(t.TempDir())
	source := "Rule:\n  id: big\n  version: 1.0.0\nPermissions:\n  Clock\nAsk \"?\" as items\n" +
		"For each item in items:\n  Get the current date as today\n" +
		strings.Repeat("# a remark\n", 1000) + "Respond with today\n"
	item := fmt.Sprintf("%q,", strings.Repeat("é", 2000))
	for _, n := range []int{120, 119} {
		must(reprise.Run(t.Context(), compile(source), []byte(`{"items": [`+strings.Repeat(item, n-1)+`1]}`),
			dir.writing(t)))
	}
	v := visit(t, dir.config(t))
	v.want("run?line=1", "This is only the start of 465 KiB", "1 to 50 of 120", "1 to 500 of 1,009", "true, 120 times",
		"115 more values")
	v.want("run?line=1&effects=3&source=3", "101 to 120 of 120", "Respond with today")
	v.want("compare?a=1&b=2&steps=5", "Effect 120 [doubt] differs")
	if _, body := v.fetch(http.MethodGet, "run?line=1"); len(body) > 256<<10 {
		t.Errorf("the page has %d bytes", len(body))
	}
}

func TestAListingIsTheValueOrItsStart(t *testing.T) {
	const text = `{"a":[1,2.5,{"b":null}],"long":["` + "0123456789012345678901234567890123456789" +
		`","é\n\"...",true],"none":{},"z":9007199254740993}`
	join := func(l *listing) (all string) {
		for _, token := range l.Tokens {
			all += token.Text
		}
		return all
	}
	whole := join(listJSON([]byte(text), maxListed))
	if got := must(value.Parse([]byte(whole))).String(); got != text {
		t.Fatalf("it reads back as %s", got)
	}
	for room := range len(whole) + 1 {
		l := listJSON([]byte(text), room)
		if l.Cut != (room < len(whole)) || !strings.HasPrefix(whole, strings.TrimSuffix(join(l), "…")) {
			t.Errorf("in %d bytes, with Cut %t, it is %s", room, l.Cut, join(l))
		}
	}
}
