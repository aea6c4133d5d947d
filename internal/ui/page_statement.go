package ui

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// The bounds of a statement's page.
const (
	gridRows    = 50
	gridColumns = 40
	maxCell     = 500 // bytes
	maxMembers  = 20  // of one message
)

// statementView is what the page of a call to a database has in place of two HTTP messages.
type statementView struct {
	Text     string // with no values
	Messages []statementMessage
}

// A statementMessage is a statement's request or its answer. The viewer knows no database's protocol, so it lays out
// each member of the message's value by its form.
type statementMessage struct {
	Title  string
	Absent bool
	Facts  []fact
	Grids  []grid
}

// A fact is a member that is not a list or a record.
type fact struct {
	Name  string
	Value []token
}

// A grid is one page of a member that is a list or a record.
type grid struct {
	Name        string // its path, which is also the parameter of its pager
	Columns     []string
	MoreColumns int
	Rows        []gridRow
	Pages       pager
}

type gridRow struct {
	Label string // what follows the grid's name in the row's path
	Cells [][]token
}

// statementViewOf describes a statement. It is the only place where a statement's values reach a page.
func statementViewOf(r *http.Request, s proto.Statement, limits recording.Limits, showValues bool) *statementView {
	view := new(statementView)
	if s.HasRequest() {
		view.Text = text.Shorten(s.Text(), maxListed)
	}
	if !showValues {
		return view
	}
	view.Messages = []statementMessage{
		{Title: "Sent", Absent: !s.HasRequest()},
		{Title: "Answer", Absent: !s.HasResponse()},
	}
	view.Messages[0].layOut(r, s.RequestValue(limits))
	view.Messages[0].Facts = slices.DeleteFunc(view.Messages[0].Facts, func(f fact) bool {
		return f.Value[0].Text == view.Text || f.Value[0].Text == "[]" // it would add nothing
	})
	view.Messages[1].layOut(r, s.ResponseValue(limits))
	return view
}

func (m *statementMessage) layOut(r *http.Request, message value.Value) {
	if message.Kind() != value.KindRecord {
		return
	}
	// A record's members are sorted, so the order of the rows' columns is in a member of its own.
	columns := message.Field("columns")
	for i, name := range message.Keys()[:min(message.Len(), maxMembers)] {
		member := message.Values()[i]
		isContainer := member.Kind() == value.KindList || member.Kind() == value.KindRecord
		switch {
		case member.Kind() == value.KindText && member.Text() == "" && name != "reply":
		case name == "columns" && message.Field("rows").Kind() == value.KindList && message.Field("rows").Len() > 0:
		case !isContainer || member.Len() == 0 || name == "columns":
			m.Facts = append(m.Facts, fact{name, cellOf(member, maxListed)})
		case member.Kind() == value.KindRecord:
			m.Grids = append(m.Grids, gridOfRecord(r, name, member))
		default:
			m.Grids = append(m.Grids, gridOfList(r, name, member.Items(), columns.Items()))
		}
	}
}

func gridOfRecord(r *http.Request, name string, record value.Value) grid {
	g := grid{Name: name, Columns: []string{"Value"}}
	var keys []string
	keys, g.Pages = paged(r, name, record.Keys(), gridRows)
	for _, key := range keys {
		g.Rows = append(g.Rows, gridRow{key, [][]token{cellOf(record.Field(key), maxCell)}})
	}
	return g
}

// gridOfList gives a list of like records a column for each member, and any other list one column. The columns that are
// named in order come first.
func gridOfList(r *http.Request, name string, items, order []value.Value) grid {
	g := grid{Name: name, Columns: []string{"Value"}}
	items, g.Pages = paged(r, name, items, gridRows)
	differs := func(item value.Value) bool {
		return item.Kind() != value.KindRecord || !slices.Equal(item.Keys(), items[0].Keys())
	}
	isTable := !slices.ContainsFunc(items, differs) && name != "params"
	if isTable {
		g.Columns = inOrder(items[0].Keys(), order)[:min(items[0].Len(), gridColumns)]
		g.MoreColumns = items[0].Len() - len(g.Columns)
	}
	for i, item := range items {
		row := gridRow{Label: fmt.Sprintf("[%d]", g.Pages.From-1+int64(i))}
		cells := []value.Value{item}
		switch {
		case isTable:
			cells = nil
			for _, column := range g.Columns {
				cells = append(cells, item.Field(column))
			}
		case item.Kind() == value.KindRecord && item.Len() == 1: // a parameter whose column is known
			row.Label += "." + item.Keys()[0]
			cells = item.Values()
		}
		for _, cell := range cells {
			row.Cells = append(row.Cells, cellOf(cell, maxCell))
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

func inOrder(keys []string, order []value.Value) []string {
	places := map[string]int{}
	for i, name := range slices.Backward(order) {
		places[name.Text()] = i - len(order) // before the 0 of a key that is not named
	}
	return slices.SortedStableFunc(slices.Values(keys), func(a, b string) int { return places[a] - places[b] })
}

// cellOf returns the start of a value as text, in which each placeholder is a token of the class "redacted".
func cellOf(v value.Value, room int) (tokens []token) {
	var rest string
	switch v.Kind() {
	case value.KindText:
		rest = v.Text()
	case value.KindList, value.KindRecord:
		rest = string(value.AppendBrief(nil, v, room))
	default:
		return []token{{"atom", text.Shorten(v.String(), room)}}
	}
	rest = text.Shorten(rest, room)
	for {
		start, end, label, ok := redact.FindPlaceholder(rest)
		if !ok {
			return append(tokens, token{"", rest})
		}
		tokens = append(tokens, token{"", rest[:start]}, token{"redacted", "redacted " + label})
		rest = rest[end:]
	}
}
