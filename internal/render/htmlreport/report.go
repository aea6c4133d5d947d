// Package htmlreport writes a backtest or a replay as one self-contained page, to attach to an approval
// or a CI run. Start at [Backtest], [LogReplay] or [RecordingReplay].
//
// A page's size does not grow with what was tried: every list is cut, and says so.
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
	// Write writes the whole document, or nothing if that cannot be made.
	Write(w io.Writer, c Command) error
}

// Command is what a page says of the command that made it.
type Command struct {
	Exit    outcome.ExitCode // the code that it ends with, which alone decides whether the page reads as a pass
	Trouble string           // the error that it ends with, if any
	Time    time.Time
	Facts   []Fact // what it was given; none may hold a secret
}

// Fact is one line of what was compared. One with no value is left out.
type Fact struct{ Name, Value string }

// frontMatter is the top and the bottom of every page.
type frontMatter struct {
	Command
	Title, Lead string
	Verdict     verdict
}

type verdict struct {
	Tone       layout.Tone
	Word, Text string
}

func (f *frontMatter) write(w io.Writer, name, subject string, data any) error {
	return templates().Write(w, name, layout.Page{Title: f.Verdict.Word + " · " + f.Title, Subject: text.Shorten(subject, 200)}, data)
}

// NoResult takes the place of a report that could not be made, so that an older one is not taken for it.
type NoResult struct{ Title string }

// Write implements [Page].
func (n NoResult) Write(w io.Writer, c Command) error {
	f := &frontMatter{Command: c, Title: n.Title, Verdict: verdict{layout.Bad, "No result", "The command could not finish, so nothing counts as checked."}}
	if c.Exit == outcome.ExitVerifyFailed {
		f.Verdict.Word, f.Verdict.Text = "Failed", "What was recorded does not verify, so nothing counts as checked."
	}
	return f.write(w, "none.html", "", f)
}

// some is the first items of a list, and how many more it has.
type some[T any] struct {
	Items []T
	More  int
}

func first[T any](most int, all []T) some[T] {
	return some[T]{all[:min(len(all), most)], max(len(all)-most, 0)}
}

// A tile is how many had one outcome.
type tile struct {
	layout.Share
	All int64
}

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
