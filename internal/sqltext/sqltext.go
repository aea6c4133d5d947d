// Package sqltext reads PostgreSQL's SQL without a server: where its statements end, which values they hold, which
// columns those values are for, and what they write.
//
// Start with [Split] and [Parse]. The tokens are exactly the server's. The rest is read from the shape of the text and
// not by a full grammar, so any input is accepted, and what the text does not show plainly is left unknown. Time and
// memory are linear in the length of the text.
package sqltext

import (
	"strconv"
	"strings"
)

// A Statement is what the text of one statement shows. It never changes, so it can be cached and shared.
type Statement struct {
	SQL string // as it was given
	// Text is the statement with uniform white space, with no comments and no final semicolon, and with a mark for each
	// literal: '?' for a string, ? for a number and {?} for an Invalid token. The operator ? is written ??. TRUE, FALSE
	// and NULL stay. Two statements with the same Text and the same values of their Literals mean the same.
	Text string

	Tokens   []Token // without the comments and the final semicolon
	Comments []Token
	Literals []Literal // in the order of the text

	// Verb is the first word in upper case, or that of the main statement after a WITH.
	Verb string
	// Table is the table that the statement writes, or else the first that it reads. Tables has each one that it names.
	// A name has its schema, unless that is public.
	Table  string
	Tables []string
	// MayWrite is false only if the text shows no way to change data. A function that is not built in counts as one
	// where the query reads no table.
	MayWrite bool
	// Calls names the functions that it calls and that are not known to only read.
	Calls []string
	// Name is the savepoint, cursor, prepared statement, channel or setting that the statement is about. Its Kind is 0
	// if there is none.
	Name Token
	// CopyColumns is the list of columns of a COPY.
	CopyColumns []string

	opts    Options
	params  map[int]Column
	outputs []output
	labels  map[string]Column // the source of each name given with AS, at any depth
}

// A Literal is a String, BitString, Number or Invalid token.
type Literal struct {
	Token
	Column Column
}

// A Column is what a value is compared with, assigned to or inserted into. Either name is empty if it is not known.
// The values of LIMIT, OFFSET and PASSWORD have those words, in lower case, as their Name.
type Column struct{ Table, Name string }

// An output is an item of the main query's select list, or of its RETURNING.
type output struct {
	label  string
	source Column
}

// Parse reads one statement.
func Parse(sql string, opts Options) *Statement {
	s := &Statement{SQL: sql, opts: opts}
	s.Tokens, s.Comments = scanAll(sql, opts)
	for len(s.Tokens) > 0 && s.Tokens[len(s.Tokens)-1].Is(";") {
		s.Tokens = s.Tokens[:len(s.Tokens)-1]
	}
	s.Text = s.normalize(s.spelling)
	for _, t := range s.Tokens {
		if t.isLiteral() {
			s.Literals = append(s.Literals, Literal{Token: t})
		}
	}
	p := parser{syntax: newSyntax(s.Tokens), s: s}
	p.statement(p.whole())
	s.Verb = strings.ToUpper(s.Verb)
	if s.Table == "" && len(s.Tables) > 0 {
		s.Table = s.Tables[0]
	}
	return s
}

// Param returns the column of $n.
func (s *Statement) Param(n int) Column { return s.params[n] }

// Source returns the column that output column i, which the server calls name, is read from. If the text does not show
// one, it is the column of that name in the main table.
func (s *Statement) Source(i int, name string) Column {
	if 0 <= i && i < len(s.outputs) && s.outputs[i].label == name && s.outputs[i].source.Name != "" {
		return s.outputs[i].source
	}
	if source, ok := s.labels[name]; ok {
		return source
	}
	return Column{s.Table, name}
}

// paramNumber returns the n of $n, or 0 if it is out of range.
func paramNumber(t Token) int {
	n, err := strconv.Atoi(t.Value)
	if err != nil {
		return 0
	}
	return n
}
