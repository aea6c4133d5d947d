// Package browsertest tests HTML pages in headless Chromium. A test binary shares one browser:
// call [Main] from TestMain, and [Open] in each test.
//
// With REPRISE_SCREENSHOTS set to a directory, [Tab.Check] saves screenshots there.
package browsertest

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/reprise/reprise/internal/test/testenv"
)

// Hostile is text that would run, fetch, hide or reorder something if a page did not escape it.
// HostileShown is how a page must show it.
const (
	Hostile      = `"'></pre></title><script>alert(1)</script><img data-hostile src=x>&lt;` + "\u202eevil\x1b[2J"
	HostileShown = `"'></pre></title><script>alert(1)</script><img data-hostile src=x>&lt;` + `\u202eevil\x1b[2J`
)

var browser struct {
	once sync.Once
	ctx  context.Context
	stop context.CancelFunc
	err  error
}

// Main runs the tests, and then ends the browser if one of them started it.
func Main(m *testing.M) int {
	defer Stop()
	return m.Run()
}

// Stop ends the browser. It is for a TestMain that cannot use [Main].
func Stop() {
	if browser.stop != nil {
		browser.stop()
	}
}

func start(t testing.TB) context.Context {
	t.Helper()
	path := testenv.Need(t, "chromium")
	browser.once.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium will not start as root with its sandbox
		allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, stop := chromedp.NewContext(allocator)
		browser.ctx = ctx
		browser.stop = func() {
			stop()
			stopAllocator()
		}
		browser.err = chromedp.Do(ctx)
	})
	if browser.err != nil {
		t.Fatalf("starting Chromium: %v", browser.err)
	}
	return browser.ctx
}
