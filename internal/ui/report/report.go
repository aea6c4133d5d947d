// Package report writes a backtest or a replay as one self-contained page, to attach to an approval
// or a CI run. Start at [Backtest], [LogReplay] or [RecordingReplay].
//
// A page's size does not grow with what was tried: every list is cut, and says so.
package report

import (
	"embed"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/ui/frame"
)

//go:embed *.html
var files embed.FS

var templates = sync.OnceValue(func() *frame.Templates {
	return frame.MustParse(files, template.FuncMap{"figure": figure, "tone": toneOf})
})

// Page is a report that can be written.
type Page interface {
	// Write writes the whole document, or nothing if that cannot be made.
	Write(w io.Writer, c Command) error
}

// Command is what a page says of the command that made it.
type Command struct {
	Exit    int    // the code that it ends with, which alone decides whether the page reads as a pass
	Trouble string // the error that it ends with, if any
	Time    time.Time
	Facts   []Fact // what it was given; none may hold a secret
}

// The exit codes that a page tells apart.
const (
	exitOK           = 0
	exitChanged      = 1
	exitRefused      = 4
	exitFailed       = 6
	exitInconclusive = 8
)

// Fact is one line of what was compared. One with no value is left out.
type Fact struct{ Name, Value string }

// frontMatter is the top and the bottom of every page.
type frontMatter struct {
	Command
	Title, Lead string
	Verdict     verdict
}

type verdict struct {
	Tone       frame.Tone
	Word, Text string
}

func (f *frontMatter) write(w io.Writer, name, subject string, data any) error {
	return templates().Write(w, name, frame.Page{Title: f.Verdict.Word + " · " + f.Title, Subject: frame.Cut(subject, 200)}, data)
}

// NoResult takes the place of a report that could not be made, so that an older one is not taken for it.
type NoResult struct{ Title string }

// Write implements [Page].
func (n NoResult) Write(w io.Writer, c Command) error {
	f := &frontMatter{Command: c, Title: n.Title, Verdict: verdict{frame.Bad, "No result", "The command could not finish, so nothing counts as checked."}}
	if c.Exit == exitFailed {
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
	frame.Share
	All int64
}

type tally struct {
	Tiles []tile
	Split []frame.Share
	All   int64
}

func share(name string, tone frame.Tone, count int64) frame.Share {
	return frame.Share{Series: frame.Series{Name: name, Tone: tone}, Count: count}
}

func tallyOf(shares ...frame.Share) tally {
	t := tally{Split: frame.Split(shares...)}
	for _, s := range shares {
		t.All += s.Count
	}
	for _, s := range shares {
		t.Tiles = append(t.Tiles, tile{s, t.All})
	}
	return t
}
