package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/text"
)

// holderReport gathers the runs that an erasure leaves, though they have the value.
type holderReport struct {
	likely, chance holderList
}

// holderList counts holders, and keeps the first few.
type holderList struct {
	first []erase.Holder
	count int
}

func (r *holderReport) add(h erase.Holder) {
	list, shown := &r.chance, shownLines
	if h.Likely {
		list, shown = &r.likely, shownRuns
	}
	list.count++
	if len(list.first) < shown {
		list.first = append(list.first, h)
	}
}

func (r *holderReport) print(w io.Writer) {
	r.likely.print(w, "the value is still stored in %s:")
	r.chance.print(w, "the same short value, perhaps by chance, is in %s:")
}

func (l *holderList) print(w io.Writer, title string) {
	if l.count == 0 {
		return
	}
	fmt.Fprintln(w, heading(fmt.Sprintf(title, text.Count(l.count, "other run"))))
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
	add := func(format string, args ...any) {
		if hint := fmt.Sprintf(format, args...); !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	var own lineTally
	for _, h := range l.first {
		switch {
		case h.Log != "":
			add("erase through %s too, and name this log with --other-log", h.Log)
		case h.Marker != "":
			add("a marker goes with a --where that matches its input")
		case h.Line == 0:
			add("--all-orphans removes the journals that have no record")
		default:
			own.add(h.Line)
		}
	}
	if own.count > 0 {
		more := ""
		if own.count > len(own.first) {
			more = ",..."
		}
		add("to erase those runs too, whole, use --line %s%s, or --where with a path that stands after \"at\"", own.join(","), more)
	}
	return hints
}
