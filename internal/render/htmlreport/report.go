// Package htmlreport writes a backtest or a replay as one self-contained page, to attach to an approval
// or a CI run. Start at [Backtest], [LogReplay] or [RecordingReplay].
//
// A page's size is bounded, however much was replayed: every list is shortened, and says how many items it omits.
// A page has no pass rule of its own. It reads as a pass only if the command's exit code is 0.
package htmlreport

import (
	"embed"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
)

//go:embed *.html
var files embed.FS

var templates = sync.OnceValue(func() *layout.Templates {
	return layout.MustParse(files, template.FuncMap{"figure": figure, "tone": toneOf})
})

// Page is a report that can be written.
type Page interface {
	// Write writes the whole document, or nothing if it cannot be rendered.
	Write(w io.Writer, c Command) error
}

// Command describes the command that produced a page.
type Command struct {
	Exit    outcome.ExitCode // its exit code, which alone decides whether the page reads as a pass
	Trouble string           // its error message, if any
	Time    time.Time
	Facts   []Fact // its arguments and settings, none of which may include a secret
}

// Fact is one row of a page's "What was compared" table. A fact with no value is omitted.
type Fact struct{ Name, Value string }

// frontMatter is the data that every page has: its heading, its verdict and its facts.
type frontMatter struct {
	Command
	Title, Lead string
	Verdict     verdict
}

// verdict is the banner at the top of a page.
type verdict struct {
	Tone       layout.Tone
	Word, Text string
}

func (f *frontMatter) write(w io.Writer, name, subject string, data any) error {
	page := layout.Page{Title: f.Verdict.Word + " · " + f.Title, Subject: text.Shorten(subject, 200)}
	return templates().Write(w, name, page, data)
}

// NoResult is written when there is no report, so that an older file at the same path is not mistaken for one.
type NoResult struct{ Title string }

// Write implements [Page].
func (n NoResult) Write(w io.Writer, c Command) error {
	f := &frontMatter{Command: c, Title: n.Title}
	f.Verdict = verdict{layout.Bad, "No result", "The command could not finish, so nothing counts as checked."}
	if c.Exit == outcome.ExitVerifyFailed {
		f.Verdict = verdict{layout.Bad, "Failed", "What was recorded does not verify, so nothing counts as checked."}
	}
	return f.write(w, "none.html", "", f)
}

// An excerpt is the first items of a list, and the number of items omitted.
type excerpt[T any] struct {
	Items []T
	More  int
}

// first returns at most n items of all.
func first[T any](n int, all []T) excerpt[T] {
	n = min(n, len(all))
	return excerpt[T]{Items: all[:n], More: len(all) - n}
}

// A tile shows the count of one outcome.
type tile struct {
	layout.Share
	All int64
}

// A tally is the row of tiles under the verdict, and a bar that shows their proportions.
type tally struct {
	Tiles []tile
	Split []layout.Share
	All   int64
}

func share(name string, tone layout.Tone, count int64) layout.Share {
	return layout.Share{Series: layout.Series{Name: name, Tone: tone}, Count: count}
}

func tallyOf(shares ...layout.Share) tally {
	t := tally{Split: layout.Split(shares...)}
	for _, s := range shares {
		t.All += s.Count
	}
	for _, s := range shares {
		t.Tiles = append(t.Tiles, tile{s, t.All})
	}
	return t
}
