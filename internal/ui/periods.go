package ui

import (
	"time"

	"github.com/reprise/reprise/internal/render/layout"
)

// periods cuts a stretch of time into the bars of a chart.
type periods struct {
	start  time.Time
	length time.Duration
	count  int
	Name   string // of one period
}

const day = 24 * time.Hour

var roundPeriods = []periods{
	{length: time.Second, Name: "second"},
	{length: 5 * time.Second, Name: "5 seconds"},
	{length: 15 * time.Second, Name: "15 seconds"},
	{length: time.Minute, Name: "minute"},
	{length: 5 * time.Minute, Name: "5 minutes"},
	{length: 15 * time.Minute, Name: "15 minutes"},
	{length: time.Hour, Name: "hour"},
	{length: 6 * time.Hour, Name: "6 hours"},
	{length: day, Name: "day"},
	{length: 7 * day, Name: "week"},
	{length: 28 * day, Name: "4 weeks"},
	{length: 364 * day, Name: "52 weeks"},
	{length: 3640 * day, Name: "520 weeks"},
}

// periodsOf returns the shortest round periods that cover first to last in a few dozen bars.
func periodsOf(first, last time.Time) (p periods) {
	const most = 48
	for _, p = range roundPeriods {
		p.start = first.UTC().Truncate(p.length)
		p.count = p.of(last) + 1
		if p.count <= most {
			break
		}
	}
	return p
}

// of returns the period that t is in.
func (p periods) of(t time.Time) int { return int(t.Sub(p.start) / p.length) }

// bounds returns the first and last second of a period.
func (p periods) bounds(i int) (first, last time.Time) {
	first = p.start.Add(time.Duration(i) * p.length)
	return first, first.Add(p.length - time.Second)
}

// columns returns an empty column for each period.
func (p periods) columns(series int) []layout.Column {
	label := time.TimeOnly
	title := time.DateTime
	switch {
	case p.length >= 28*day:
		label = "Jan 2006"
		title = time.DateOnly
	case p.length >= day:
		label = "Jan 2"
		title = time.DateOnly
	case p.length > time.Hour:
		label = "Jan 2"
	case p.length >= time.Minute:
		label = "15:04"
	}
	columns := make([]layout.Column, p.count)
	for i := range columns {
		first, _ := p.bounds(i)
		columns[i] = layout.Column{Label: first.Format(label), Title: first.Format(title), Counts: make([]int64, series)}
	}
	return columns
}
