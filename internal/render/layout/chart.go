package layout

import (
	"strings"

	"github.com/dustin/go-humanize"
)

// Series is one colour of a chart.
type Series struct {
	Name string
	Tone Tone
}

// Column is one bar of a chart.
type Column struct {
	Label  string  // shown under the bar, if there is room
	Title  string  // the full name, for the tooltip and the table; Label if empty
	URL    string  // optional
	Counts []int64 // one for each series, from the bottom up
}

// Chart is drawn by the template "chart", with its figures in a table below. Its
// positions are percentages, so that it fills any width and its text keeps its size.
type Chart struct {
	Title  string
	Series []Series
	Totals []int64 // of each series
	Bars   []bar
	Grid   []gridLine
}

type bar struct {
	Column
	X, Width, Middle float64
	Tip              string
	Labelled         bool
	Minor            bool // its label is dropped on a narrow screen
	Parts            []barPart
}

type barPart struct {
	Tone      Tone
	Y, Height float64
}

type gridLine struct {
	Y     float64
	Label string
}

// Stacked lays out a stacked bar chart.
func Stacked(title string, series []Series, columns []Column) *Chart {
	c := &Chart{Title: title, Series: series, Totals: make([]int64, len(series))}
	var tallest int64
	for _, column := range columns {
		var sum int64
		for i, n := range column.Counts {
			sum += n
			c.Totals[i] += n
		}
		tallest = max(tallest, sum)
	}
	step := gridStep(tallest)
	top := max((tallest+step-1)/step, 1) * step
	for n := int64(0); n <= top; n += step {
		label := strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
		c.Grid = append(c.Grid, gridLine{Y: 100 - share(n, top), Label: label})
	}

	const maxLabels = 8
	const maxWidth = 9.0
	every := (len(columns) + maxLabels - 1) / maxLabels
	slot := 100 / float64(len(columns))
	for i, column := range columns {
		if column.Title == "" {
			column.Title = column.Label
		}
		b := bar{Column: column, Width: min(slot*0.78, maxWidth), Middle: slot * (float64(i) + 0.5), Tip: column.Title}
		b.X = b.Middle - b.Width/2
		b.Labelled = i%every == every/2
		b.Minor = len(columns) > 3 && i/every%3 != 1
		b.stack(series, top)
		c.Bars = append(c.Bars, b)
	}
	return c
}

func (b *bar) stack(series []Series, top int64) {
	const minSize = 1.0 // one failure among a million runs must still show
	y := 100.0
	for i, n := range b.Counts {
		if n > 0 {
			height := max(share(n, top), minSize)
			y -= height
			b.Parts = append(b.Parts, barPart{series[i].Tone, y, height})
			b.Tip += "\n" + series[i].Name + ": " + humanize.Comma(n)
		}
	}
}

// gridStep returns the smallest step of 1, 2 or 5 times a power of ten that reaches tallest in six steps.
func gridStep(tallest int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, step := range []int64{power, 2 * power, 5 * power} {
			if step >= (tallest+5)/6 {
				return step
			}
		}
	}
}

// Bin is one bar of a histogram.
type Bin struct {
	Label, Title string // as in [Column]
	Count        int64
	Series       int // which one it belongs to, such as decreases or increases
}

// Histogram lays out bars of one colour each.
func Histogram(title string, series []Series, bins []Bin) *Chart {
	columns := make([]Column, len(bins))
	for i, bin := range bins {
		columns[i] = Column{Label: bin.Label, Title: bin.Title, Counts: make([]int64, len(series))}
		columns[i].Counts[bin.Series] = bin.Count
	}
	return Stacked(title, series, columns)
}

// Meter is a thin bar for a table's cell, drawn by the template "meter".
type Meter struct {
	Tone    Tone
	Percent float64
}

// Share is one part of a whole.
type Share struct {
	Series
	Count    int64
	X, Width float64 // set by [Split]
}

// Split lays out a whole as one bar, for the template "split".
func Split(shares ...Share) []Share {
	var all int64
	for _, s := range shares {
		all += s.Count
	}
	const minSize = 0.6
	var sum float64
	for i := range shares {
		if s := &shares[i]; s.Count > 0 {
			s.X = sum
			s.Width = max(share(s.Count, all), minSize)
			sum += s.Width
		}
	}
	for i := range shares {
		if s := &shares[i]; s.Count > 0 {
			s.X, s.Width = 100*s.X/sum, 100*s.Width/sum
		}
	}
	return shares
}
