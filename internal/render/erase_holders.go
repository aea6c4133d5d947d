package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/text"
)

// A holderList counts the holders of an [Erasure], and keeps the first few.
type holderList struct {
	first []erase.Holder
	count int
}

func (l *holderList) add(h erase.Holder, limit int) {
	l.count++
	if len(l.first) < limit {
		l.first = append(l.first, h)
	}
}

func (l *holderList) write(w io.Writer, title string) {
	if l.count == 0 {
		return
	}
	fmt.Fprintln(w, bold(title+" "+text.Count(l.count, "other run")+":"))
	for _, h := range l.first {
		fmt.Fprintln(w, "  "+text.Escape(describeHolder(h)))
	}
	if l.count > len(l.first) {
		fmt.Fprintf(w, "  and %d more; --json lists them all\n", l.count-len(l.first))
	}
	for _, hint := range l.hints() {
		fmt.Fprintln(w, "hint:", text.Escape(hint))
	}
}

func describeHolder(h erase.Holder) string {
	name := fmt.Sprintf("line %d%s", h.Line, ofLog(h.Log))
	if h.Marker != "" {
		name = "the marker " + h.Marker
	} else if !h.Orphan.IsZero() {
		name = fmt.Sprintf("the journal %.12s, which has no record", h.Orphan.String())
	}
	var places []string
	for _, o := range h.Occurrences {
		place := "at " + o.Path
		if o.InText {
			place = "within " + o.Path
		}
		if o.Effect != "" {
			place += " (" + strings.TrimSpace(o.Effect+" "+o.Source) + ")"
		}
		places = append(places, place)
	}
	return name + ": " + strings.Join(places, ", ")
}

// hints says how to erase the holders.
func (l *holderList) hints() (hints []string) {
	add := func(hint string) {
		if !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	var lines []string // of the holders in this log
	for _, h := range l.first {
		switch {
		case h.Log != "":
			add("erase from " + h.Log + " too, and name this log with --other-log")
		case h.Marker != "":
			add("to erase a marker, use a --where that matches its input")
		case h.Line == 0:
			add("--all-orphans removes the journals that have no record")
		default:
			lines = append(lines, strconv.FormatInt(h.Line, 10))
		}
	}
	if len(lines) > shownLines {
		lines = append(lines[:shownLines], "...")
	}
	if lines != nil {
		add("to erase those runs too, use --line " + strings.Join(lines, ",") +
			`, or --where with a path that is shown after "at"`)
	}
	return hints
}
