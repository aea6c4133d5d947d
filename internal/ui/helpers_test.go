package ui

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/test/browsertest"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/ledger"
)

var (
	demoDir  string
	demoOnce sync.Once
)

func TestMain(m *testing.M) {
	demoDir = must(os.MkdirTemp("", "reprise-ui-"))
	code := browsertest.Main(m)
	try(os.RemoveAll(demoDir))
	os.Exit(code)
}

func try(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	try(err)
	return v
}

// files is a directory, laid out as the demo's is.
type files string

func (f files) path(name string) string { return filepath.Join(string(f), name) }
func (f files) read(name string) string { return string(must(os.ReadFile(f.path(name)))) }
func (f files) write(name, text string) { try(os.WriteFile(f.path(name), []byte(text), 0o600)) }

// edit changes the first match in a line of a file.
func (f files) edit(name string, line int, from, to string) {
	lines := strings.SplitAfter(f.read(name), "\n")
	if !strings.Contains(lines[line-1], from) {
		panic("no " + from + " in " + lines[line-1])
	}
	lines[line-1] = strings.Replace(lines[line-1], from, to, 1)
	f.write(name, strings.Join(lines, ""))
}

// cut keeps the first lines of a file.
func (f files) cut(name string, lines int) {
	f.write(name, strings.Join(strings.SplitAfter(f.read(name), "\n")[:lines], ""))
}

// copyOfDemo returns files that a test may change.
func copyOfDemo(t *testing.T) files {
	demoOnce.Do(func() { writeDemo(t, files(demoDir), 6) })
	dir := t.TempDir()
	try(os.CopyFS(dir, os.DirFS(demoDir)))
	return files(dir)
}

// writing opens the log and its journal for more runs.
func (f files) writing(t *testing.T) reprise.Options {
	opts := reprise.Options{Dir: string(f),
		Log:     must(ledger.OpenFile(t.Context(), f.path("audit.jsonl"), ledger.Options{Write: true})),
		Journal: must(ledger.OpenDir(t.Context(), f.path("audit.jsonl.attachments"), ledger.Options{Write: true}))}
	t.Cleanup(func() {
		_ = opts.Log.Close()
		_ = opts.Journal.Close()
	})
	return opts
}

// config returns a Config for everything in the directory.
func (f files) config(t *testing.T) Config {
	c := Config{Catalog: catalog.New(f.path(".reprise"), nil)}
	c.Log, _ = ledger.OpenFile(t.Context(), f.path("audit.jsonl"), ledger.Options{})
	if journal, err := ledger.OpenDir(t.Context(), f.path("audit.jsonl.attachments"), ledger.Options{}); err == nil {
		c.Store = journal
		t.Cleanup(func() { _ = journal.Close() })
	}
	if claim, err := seal.ReadClaim(f.path("audit.seal")); err == nil {
		c.Seals = []check.SealFile{{Path: "audit.seal", Claim: claim}}
		c.SealKeys = must(seal.ReadPublicKeys(f.path("audit.pub")))
	}
	if _, err := os.Stat(f.path("registry.jsonl")); err == nil {
		c.Registry = f.path("registry.jsonl")
		c.TrustedKeys, _ = seal.ReadPublicKeys(f.path("maya.pub"), f.path("tom.pub"))
	}
	return c
}

// visitor is a client that has the session cookie of a site.
type visitor struct {
	*testing.T
	*http.Client
	site         *Site
	origin, base string
}

func visit(t *testing.T, c Config) *visitor {
	site := must(New(t.Context(), c))
	server := httptest.NewServer(site.Handler())
	t.Cleanup(server.Close)
	v := &visitor{t, &http.Client{Jar: must(cookiejar.New(nil))}, site, server.URL, server.URL + site.access.base}
	response, err := v.Get(server.URL + site.Entrance())
	try(err)
	try(response.Body.Close())
	return v
}

func (v *visitor) fetch(method, page string) (int, string) {
	response, err := v.Do(must(http.NewRequest(method, v.base+page, nil)))
	try(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

var (
	checkTag = regexp.MustCompile(`<\w+ class="(?:check|notice|badge) (\w+)"[^>]*>`)
	blockTag = regexp.MustCompile(`(?s)<style>.*</style>|</?(?:h\d|p|td|th|div|dt|dd|li|strong)\b[^>]*>`)
	anyTag   = regexp.MustCompile(`<[^>]*>`)
)

// text returns the words of a page, with the tone in brackets before each check, notice and badge.
func (v *visitor) text(method, page string) string {
	_, body := v.fetch(method, page)
	body = anyTag.ReplaceAllString(blockTag.ReplaceAllString(checkTag.ReplaceAllString(body, " [$1] "), " "), "")
	return strings.Join(strings.Fields(html.UnescapeString(body)), " ")
}

// want gets a page that must have each of parts, or lack it if it begins with "!".
func (v *visitor) want(page string, parts ...string) {
	v.Helper()
	method, path, named := strings.Cut(page, " ")
	if !named {
		method = http.MethodGet
		path = page
	}
	text := v.text(method, path)
	for _, part := range parts {
		if part, lacks := strings.CutPrefix(part, "!"); strings.Contains(text, part) == lacks {
			v.Errorf("%s: has %q is %t in: %.2500s", page, part, lacks, text)
		}
	}
}

// browse opens the site in a browser.
func (v *visitor) browse() *browsertest.Tab {
	tab := browsertest.Open(v.T)
	tab.Visit(v.origin + v.site.Entrance())
	return tab
}
