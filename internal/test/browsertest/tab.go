package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// Tab is one test's tab. The test fails if a page in it logs an error, breaks its
// content security policy, or requests anything but a document from the origin that was visited.
type Tab struct {
	t   testing.TB
	ctx context.Context

	mu        sync.Mutex
	origin    string
	problems  []string
	unchecked bool
}

const desktop, phone = 1280, 375

// Open returns a new tab, which ends with the test.
func Open(t testing.TB) *Tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(start(t))
	tab := &Tab{t: t}
	if err := chromedp.Listen(ctx, tab.watch); err != nil {
		t.Fatal(err)
	}
	var cancel context.CancelFunc
	tab.ctx, cancel = context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(func() {
		cancel()
		closeTab()
		tab.mu.Lock()
		defer tab.mu.Unlock()
		for _, problem := range tab.problems {
			t.Error(problem)
		}
	})
	tab.emulate(desktop, "light")
	return tab
}

// OpenUnchecked is [Open] for pages that are not ours, which may run scripts, request anything and log errors.
func OpenUnchecked(t testing.TB) *Tab {
	t.Helper()
	tab := Open(t)
	tab.mu.Lock()
	defer tab.mu.Unlock()
	tab.unchecked = true
	return tab
}

func (tab *Tab) watch(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	if tab.unchecked {
		return
	}
	switch e := event.(type) {
	case *log.EventEntryAdded:
		// The test checks a document's status itself, and any other request is reported below.
		if e.Entry.Source != "network" && (e.Entry.Level == "error" || e.Entry.Level == "warning") {
			tab.problems = append(tab.problems, "the console says: "+e.Entry.Text)
		}
	case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
		tab.problems = append(tab.problems, "a script ran")
	case *network.EventRequestWillBeSent:
		to := e.Request.URL
		ownDocument := e.Type == "Document" && strings.HasPrefix(to, tab.origin)
		if !ownDocument && !strings.HasPrefix(to, "data:") {
			tab.problems = append(tab.problems, "the page requested "+to)
		}
	}
}

func (tab *Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

// Do runs actions that stay on the page.
func (tab *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	tab.must(chromedp.Do(tab.ctx, actions...))
}

// Follow runs actions that lead to another page, waits for it, and returns its status.
func (tab *Tab) Follow(actions ...chromedp.Action[chromedp.Void]) int {
	tab.t.Helper()
	response, err := chromedp.RunResponse(tab.ctx, actions...)
	tab.must(err)
	return int(response.Status)
}

// Visit goes to an address and returns its status.
func (tab *Tab) Visit(address string) int {
	tab.t.Helper()
	u, err := url.Parse(address)
	tab.must(err)
	tab.mu.Lock()
	tab.origin = u.Scheme + "://" + u.Host + "/"
	tab.mu.Unlock()
	return tab.Follow(chromedp.Navigate(address))
}

// Load opens a document from a file, as the recipient of a report would.
func (tab *Tab) Load(document []byte) {
	tab.t.Helper()
	path := filepath.Join(tab.t.TempDir(), "page.html")
	tab.must(os.WriteFile(path, document, 0o600))
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	tab.Visit(address.String())
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	result, err := chromedp.Run(tab.ctx, chromedp.Evaluate[T](expression))
	tab.must(err)
	return result
}

// Text returns the visible text of every element that matches a CSS selector, with white space collapsed.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join(" ")`, selector)
	text := Eval[string](tab, script)
	return strings.Join(strings.Fields(text), " ")
}

// Want fails the test unless the [Tab.Text] of a selector contains each of parts.
func (tab *Tab) Want(selector string, parts ...string) {
	tab.t.Helper()
	text := tab.Text(selector)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tab.t.Errorf("%s does not show %q, but: %.3000s", selector, part, text)
		}
	}
}

// faults is a script that returns the problems of a page, out of those that no page may have.
const faults = `[
	[document.styleSheets.length != 1, "its stylesheet was not applied"],
	[document.querySelectorAll("h1").length != 1, "it does not have one h1"],
	[document.querySelector("script, img, iframe, [data-hostile], [style]"), "text became markup"],
	[/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/.test(document.documentElement.textContent),
		"it contains a control character"],
	[document.documentElement.innerHTML.includes("ZgotmplZ"), "the template refused a value"],
	[[...document.querySelectorAll("input:not([type=hidden]), select")].some(e => !e.labels.length && !e.ariaLabel),
		"a field has no label"],
	[document.documentElement.scrollWidth > document.documentElement.clientWidth, "it is wider than the screen"],
	[[...document.querySelectorAll(".card")].some(e => e.scrollWidth > e.clientWidth + 1),
		"a card clips its content"],
].filter(f => f[0]).map(f => f[1])`

// Check fails the test if the page is malformed or too wide, on a desktop or a phone.
// name appears in messages and in the names of screenshots.
func (tab *Tab) Check(name string) {
	tab.t.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", phone}, {"dark", "dark", desktop}, {"light", "light", desktop}} {
		dir := os.Getenv("REPRISE_SCREENSHOTS")
		if dir == "" && view.scheme == "dark" {
			continue
		}
		tab.emulate(view.width, view.scheme)
		for _, fault := range Eval[[]string](tab, faults) {
			tab.t.Errorf("%s (%s): %s", name, view.name, fault)
		}
		if dir != "" {
			picture, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
			tab.must(err)
			tab.must(os.WriteFile(filepath.Join(dir, name+"-"+view.name+".png"), picture, 0o600))
		}
	}
}

func (tab *Tab) emulate(width int64, scheme string) {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(width, 800))
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	tab.must(err)
}
