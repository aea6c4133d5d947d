package postgres

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A connection is the state that a server keeps for one client, as far as it decides what a statement means. The
// decoder and the responder both make their requests with it.
type connection struct {
	dialect
	options                    sqltext.Options
	origin, database, settings string

	status       byte
	modes        modes
	transaction  string // the normalised BEGIN, or ""
	number       int    // of the explicit or implicit transaction, or 0
	transactions int

	// Drivers name savepoints and cursors by thread or by address, so a request has an ordinal in place of the name.
	savepoints []savepoint // the innermost last
	declared   int         // how many savepoints the transaction has had
	cursors    map[string]*cursor

	statements map[string]*prepared
	portals    map[string]*portal
	described  []*prepared // the last few that may give the types for a binary COPY
}

type savepoint struct {
	name    string
	ordinal int
}

type cursor struct {
	ordinal      int
	declaration  *query
	fetches      int
	held, binary bool
}

func newConnection(origin string) connection {
	c := connection{
		origin:     origin,
		status:     statusIdle,
		cursors:    make(map[string]*cursor),
		statements: make(map[string]*prepared),
		portals:    make(map[string]*portal),
	}
	c.setParameter("TimeZone", "UTC")
	return c
}

// setParameter takes note of a ParameterStatus.
func (c *connection) setParameter(name, setting string) {
	c.set(name, setting)
	if name == "standard_conforming_strings" {
		c.options.BackslashEscapes = setting == "off"
	}
}

func (c *connection) newRequest(op string) request {
	return request{op: op, origin: c.origin, database: c.database, settings: c.settings}
}

// newDescribe returns the request for a statement's description.
func (c *connection) newDescribe(a *analysis) request {
	r := c.newRequest(opDescribe)
	c.resolve(&r, query{analysis: a})
	r.fetch = 0
	return r
}

// newStatement returns the request for a statement that is about to run. shared says that it is one of several in a
// simple query, which have an implicit transaction.
func (c *connection) newStatement(q query, shared bool) request {
	r := c.newRequest(opStatement)
	c.resolve(&r, q)
	a := q.analysis
	if shared && c.number == 0 && a.purpose == proto.Work {
		c.numberTransaction()
	}
	r.transaction = c.transaction
	r.number = c.number
	if a.action == actBegin && c.status == statusIdle {
		r.transaction = a.modes.begin()
		if r.number == 0 {
			r.number = c.transactions + 1
		}
	}
	return r
}

// resolve sets r's query to q, without the names that mean something only on this connection.
func (c *connection) resolve(r *request, q query) {
	a := q.analysis
	r.query = q
	name := a.name.Value
	switch a.action {
	case actSavepoint:
		r.analysis = a.withName("savepoint_" + strconv.Itoa(c.declared+1))
	case actRelease, actRollbackTo:
		if i := c.findSavepoint(name); i >= 0 {
			r.analysis = a.withName("savepoint_" + strconv.Itoa(c.savepoints[i].ordinal))
		}
	case actDeclare:
		r.analysis = a.withName(cursorName(c.freeOrdinal()))
	case actFetch, actClose:
		if open := c.cursors[name]; open != nil {
			r.analysis = a.withName(cursorName(open.ordinal))
			r.cursor = open.declaration
			r.fetch = open.fetches
		}
	case actPrepare:
		r.analysis = a.withName("statement")
	case actExecute:
		if p := c.statements[name]; p != nil {
			r.analysis = expand(a, p.analysis)
		}
	}
}

// findSavepoint returns the position of the innermost savepoint that has a name, or -1.
func (c *connection) findSavepoint(name string) int {
	for i, s := range slices.Backward(c.savepoints) {
		if s.name == name {
			return i
		}
	}
	return -1
}

func cursorName(ordinal int) string { return "cursor_" + strconv.Itoa(ordinal) }

// freeOrdinal returns the number for a new cursor. It does not depend on the cursors that have been closed.
func (c *connection) freeOrdinal() (ordinal int) {
	for _, open := range c.cursors {
		ordinal = max(ordinal, open.ordinal)
	}
	return ordinal + 1
}

// expand returns a prepared statement with the arguments of an EXECUTE in place of its parameters.
func expand(execute, body *analysis) *analysis {
	t := execute.tokens()[2:]
	var args []string
	for t.takeAny("(", ",") != "" {
		arg := t.until(",", ")")
		if len(arg) == 0 {
			return execute
		}
		text := execute.SQL[arg[0].Start:arg[len(arg)-1].End]
		if isCast := len(arg) == 3 && arg[1].Is("::"); len(arg) > 1 && !isCast || text[0] == '-' {
			text = "(" + text + ")"
		}
		args = append(args, text)
	}
	var sql strings.Builder
	copied := 0
	for _, token := range body.Tokens {
		if token.Kind != sqltext.Param {
			continue
		}
		const maxGrowth = 16
		n, _ := strconv.Atoi(token.Value)
		if n < 1 || n > len(args) || sql.Len() > maxGrowth*(len(body.SQL)+len(execute.SQL)) {
			return execute
		}
		sql.WriteString(body.SQL[copied:token.Start])
		sql.WriteString(args[n-1])
		copied = token.End
	}
	return analyze(sql.String()+body.SQL[copied:], body.options)
}

// succeeded applies a statement. a is its SQL as the client sent it, and r its request.
func (c *connection) succeeded(a *analysis, r *request) {
	name := a.name.Value
	switch a.action {
	case actBegin:
		c.begin(c.modes.with(a.modes))
	case actSetTransaction:
		if c.status == statusOpen {
			c.begin(c.modes.with(a.modes))
		}
	case actCommit, actRollback, actPrepareTransaction:
		chained := c.modes
		c.endTransaction()
		if a.chain {
			c.begin(chained)
		}
	case actSavepoint:
		c.declared++
		c.savepoints = append(c.savepoints, savepoint{name, c.declared})
	case actRelease:
		c.savepoints = c.savepoints[:max(c.findSavepoint(name), 0)]
	case actRollbackTo:
		c.savepoints = c.savepoints[:c.findSavepoint(name)+1]
		c.begin(c.modes)
	case actDeclare:
		t := a.tokens()
		options := t.until("for")
		c.cursors[name] = &cursor{
			ordinal:     c.freeOrdinal(),
			declaration: new(r.query),
			held:        slices.ContainsFunc(options, func(token sqltext.Token) bool { return token.Is("with") }),
			binary:      slices.ContainsFunc(options, func(token sqltext.Token) bool { return token.Is("binary") }),
		}
	case actFetch:
		if open := c.cursors[name]; open != nil {
			open.fetches++
		}
	case actClose:
		delete(c.cursors, name)
	case actCloseAll:
		clear(c.cursors)
	case actPrepare:
		t := a.tokens()
		t.until("as")
		c.statements[name] = &prepared{analysis: analyze(strings.TrimSpace(a.SQL[t.next().End:]), a.options)}
	case actDeallocate:
		delete(c.statements, name)
	case actDiscardAll:
		clear(c.cursors)
		fallthrough
	case actDeallocateAll:
		maps.DeleteFunc(c.statements, func(name string, _ *prepared) bool { return name != "" })
	}
}

// failed applies an error. a is the statement that was running, or nil.
func (c *connection) failed(a *analysis) {
	if c.status == statusIdle || a != nil && (a.action == actCommit || a.action == actPrepareTransaction) {
		c.endTransaction()
	} else {
		c.status = statusFailed
	}
}

// ready applies a ReadyForQuery.
func (c *connection) ready(status byte) {
	if status == statusIdle {
		c.endTransaction()
		return
	}
	if c.status == statusIdle {
		c.begin(modes{}) // its start was not seen
	}
	c.status = status
}

func (c *connection) begin(m modes) {
	if c.number == 0 {
		c.numberTransaction()
	}
	c.status = statusOpen
	c.modes = m
	c.transaction = m.begin()
}

func (c *connection) numberTransaction() {
	c.transactions++
	c.number = c.transactions
}

func (c *connection) endTransaction() {
	c.status = statusIdle
	c.modes = modes{}
	c.transaction = ""
	c.number = 0
	c.declared = 0
	c.savepoints = nil
	clear(c.portals)
	if len(c.cursors) > 0 {
		maps.DeleteFunc(c.cursors, func(_ string, open *cursor) bool { return !open.held })
	}
}
