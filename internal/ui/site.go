// Package ui is the viewer: a read-only site over an audit log, a registry and recordings.
// Start with [New] and [Site.Serve].
//
// Each page has a file that gathers its data and a template that shows it. No page has a script.
package ui

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/replay"
	"github.com/reprise/reprise/internal/ui/logindex"
	"github.com/reprise/reprise/ledger"
)

// Config says what to show. Each page says what to do about the parts that it lacks.
type Config struct {
	Log   *ledger.Log
	Store ledger.Store
	// StoreDenied says that the log has a store, which could not be opened for lack of permission.
	StoreDenied bool

	Seals    []check.SealFile
	SealKeys []seal.PublicKey

	Registry    string // a path
	TrustedKeys []seal.PublicKey

	Catalog    catalog.Catalog
	Replay     replay.Settings // says which requests are writes
	ShowValues bool            // of recordings

	// Progress is called as New reads the log.
	Progress func(done, total int64)
}

// Site is the viewer. It is safe for concurrent use.
type Site struct {
	config Config
	access access

	index       *logindex.Index // nil without a log
	quick, slow *checker        // of the log without its store, and with it
	registry    registryWatcher
	recordings  recordingCache
}

//go:embed templates
var templateFiles embed.FS

// templates are parsed on first use, so that other commands do not wait for that.
var templates = sync.OnceValue(func() *layout.Templates {
	files, _ := fs.Sub(templateFiles, "templates") // which fails only on a malformed name
	funcs := template.FuncMap{"flagged": flagged, "link": link, "sentence": sentence, "tone": toneOf}
	return layout.MustParse(files, funcs)
})

// New reads the log. One that fails verification is not an error, because the site has to show the failure.
// Checks in the background last until ctx ends.
func New(ctx context.Context, c Config) (*Site, error) {
	s := &Site{config: c, access: newAccess()}
	s.registry.path = c.Registry
	s.registry.keys = c.TrustedKeys
	if c.Log == nil {
		return s, nil
	}
	s.index = logindex.New(c.Log)
	if err := s.index.CatchUp(ctx, c.Progress); err != nil && !isFault(err) {
		return nil, err
	}
	s.startCheckers(ctx)
	return s, ctx.Err()
}

// Serve answers on a loopback listener until ctx ends.
func (s *Site) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler:           s.Handler(),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	// Nothing is written, so no request is worth waiting for.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// The sections, which are also the addresses of their first pages.
const (
	sectionLog        = "log"
	sectionReleases   = "releases"
	sectionRecordings = "recordings"
)

// Handler returns the site behind its guard. Pages are all in one directory, so links are relative.
func (s *Site) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /log", s.page(sectionLog, s.logPage))
	mux.HandleFunc("POST /verify", s.verifyAgain)
	mux.Handle("GET /run", s.page(sectionLog, s.runPage))
	mux.Handle("POST /run", s.page(sectionLog, s.runPage))
	mux.HandleFunc("GET /receipt", s.sendReceipt)
	mux.Handle("GET /compare", s.page(sectionLog, s.comparePage))
	mux.Handle("GET /releases", s.page(sectionReleases, s.releasesPage))
	mux.Handle("GET /version", s.page(sectionReleases, s.versionPage))
	mux.Handle("GET /data", s.page(sectionReleases, s.dataPage))
	mux.Handle("GET /recordings", s.page(sectionRecordings, s.recordingsPage))
	mux.Handle("GET /recording", s.page(sectionRecordings, s.recordingPage))
	mux.Handle("GET /operation", s.page(sectionRecordings, s.operationPage))
	mux.Handle("/", s.page("", func(*http.Request) (view, error) {
		return view{}, &problem{
			Status: http.StatusNotFound,
			Title:  "There is no such page",
			Text:   "Choose a section above.",
		}
	}))
	return s.guard(mux)
}

// home returns the first section that has something to show.
func (s *Site) home() string {
	if s.index == nil {
		if entries, _ := s.config.Catalog.List(); len(entries) > 0 {
			return sectionRecordings
		} else if s.config.Registry != "" {
			return sectionReleases
		}
	}
	return sectionLog
}

// view is a page that is ready to be shown.
type view struct {
	template, title string
	data            any
}

func (s *Site) page(section string, gather func(*http.Request) (view, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := gather(r)
		if err != nil {
			s.showProblem(w, section, err)
			return
		}
		s.write(w, http.StatusOK, s.frame(section), v)
	}
}

func (s *Site) showProblem(w http.ResponseWriter, section string, err error) {
	p := problemOf(err)
	s.write(w, p.Status, s.frame(section), p.view())
}

func (s *Site) frame(section string) (page layout.Page) {
	for _, name := range []string{sectionLog, sectionReleases, sectionRecordings} {
		page.Nav = append(page.Nav, layout.Link{
			Text:    strings.ToUpper(name[:1]) + name[1:],
			URL:     s.access.base + name,
			Current: name == section,
		})
	}
	switch {
	case section == sectionLog && s.index != nil:
		page.Subject = s.config.Log.String()
	case section == sectionReleases:
		page.Subject = s.config.Registry
	case section == sectionRecordings:
		page.Subject = s.config.Catalog.Dir
	}
	return page
}

func (s *Site) write(w http.ResponseWriter, status int, page layout.Page, v view) {
	var document bytes.Buffer
	page.Title = v.title
	if err := templates().Write(&document, v.template, page, v.data); err != nil {
		http.Error(w, "reprise could not draw this page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = document.WriteTo(w) // an error means that the browser has disconnected
}
