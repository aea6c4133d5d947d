package sqltext

// Split returns the statements of a query, each with its comments and without its semicolon. It leaves out those that
// the server would find empty.
func Split(query string, opts Options) []Span {
	var (
		spans   []Span
		current statementEnd
		start   = -1
		end     int
	)
	s := scanner{sql: query, opts: opts}
	for {
		t, more := s.next()
		if more && !current.isAt(t) {
			if start < 0 {
				start = t.Start
			}
			end = t.End
			continue
		}
		if current.tokens > 0 {
			spans = append(spans, Span{start, end})
		}
		if !more {
			return spans
		}
		current = statementEnd{}
		start = -1
	}
}

// A statementEnd finds the semicolon that ends a statement. Those in the parentheses of a rule's actions, and those in
// a routine's BEGIN ATOMIC ... END, do not.
type statementEnd struct {
	tokens   int
	previous Token
	depth    int
	creating bool // all the words so far are of CREATE OR REPLACE
	routine  bool
	atomic   bool
}

// isAt is given each token in turn.
func (e *statementEnd) isAt(t Token) bool {
	switch {
	case t.Kind == Comment:
		return false
	case t.Is(";") && e.depth == 0 && !e.atomic:
		return true
	case t.Is("("):
		e.depth++
	case t.Is(")"):
		e.depth = max(0, e.depth-1)
	case e.routine && e.depth == 0 && t.Is("atomic") && e.previous.Is("begin"):
		e.atomic = true
		t = Token{Kind: Punctuation, Value: ";"}
	case t.Is("end") && e.previous.Is(";"):
		// The END of a CASE never stands where a statement could start.
		e.atomic = false
	case e.creating && (t.Is("function") || t.Is("procedure")):
		e.routine = true
	}
	e.creating = e.tokens == 0 && t.Is("create") || e.creating && (t.Is("or") || t.Is("replace"))
	e.tokens++
	e.previous = t
	return false
}
