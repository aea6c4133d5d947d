package postgres

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
)

// A prepared is a prepared statement.
type prepared struct {
	analysis    *analysis
	declared    []pgvalue.OID // by the client
	inferred    []pgvalue.OID // by the server, if the client has asked
	description *description  // nil unless the client has been sent one
}

func (p *prepared) paramTypes() []pgvalue.OID {
	if p.inferred != nil {
		return p.inferred
	}
	return p.declared
}

func typeAt(types []pgvalue.OID, i int) pgvalue.OID {
	if i < len(types) {
		return types[i]
	}
	return 0
}

// paramCount returns how many parameters the server takes the statement to have.
func (p *prepared) paramCount() int {
	const maxParams = 1<<16 - 1
	count := len(p.declared)
	for _, token := range p.analysis.Tokens {
		if token.Kind == sqltext.Param && p.analysis.action != actPrepare {
			n, _ := strconv.Atoi(token.Value)
			count = max(count, n)
		}
	}
	return min(count, maxParams)
}

// A portal is a statement with its values.
type portal struct {
	statement *prepared // nil if its Parse was not seen, or it is over the limit
	params    []cell
	results   formats
	done      bool // it has run to its end

	run    *run    // the decoder's, while it is suspended
	result *result // the responder's, while it is suspended
}

// readParse reads a Parse. The statement is nil if the message is not whole.
func (c *connection) readParse(body string, whole bool) (name string, _ *prepared, ok bool) {
	r := reader{rest: body}
	name = strings.Clone(r.cString())
	if !whole {
		return name, nil, true
	}
	sql := strings.TrimRight(c.decode(r.cString()), "; \t\r\n")
	p := &prepared{declared: r.types()}
	if !r.done() {
		return "", nil, false
	}
	p.analysis = analyze(sql, c.options)
	return name, p, true
}

// types reads a count and that many OIDs.
func (r *reader) types() []pgvalue.OID {
	list := reader{rest: r.take(4 * r.count())}
	types := make([]pgvalue.OID, 0, len(list.rest)/4)
	for list.rest != "" {
		types = append(types, list.number(4))
	}
	return types
}

// readBind reads a Bind. The portal keeps body's memory.
func (c *connection) readBind(body string, whole bool) (name string, _ *portal, ok bool) {
	r := reader{rest: body}
	name = r.cString()
	p := c.statements[r.cString()]
	if !whole || p == nil {
		return name, new(portal), true
	}
	codes := r.formats()
	count := r.count()
	if 4*count > len(r.rest) {
		return "", nil, false
	}
	params := make([]cell, count)
	for i := range params {
		if data, null := r.value(); !null {
			params[i] = c.param(typeAt(p.declared, i), typeAt(p.inferred, i), codes.binary(i), data)
		}
	}
	results := r.formats()
	return name, &portal{statement: p, params: params, results: results}, r.done()
}

// cutTarget reads a Describe or a Close.
func cutTarget(body string) (isStatement bool, name string) {
	r := reader{rest: body}
	kind := r.take(1)
	return kind == "S", r.cString()
}

func firstName(body string) string {
	name, _, _ := strings.Cut(body, "\x00")
	return name
}

func secondName(body string) string {
	_, rest, _ := strings.Cut(body, "\x00")
	return firstName(rest)
}

// describeCursor returns the request for the columns of a cursor that SQL declared.
func (c *connection) describeCursor(name string) request {
	return c.newDescribe(analyze("FETCH "+quoteName(name), c.options))
}

// noteDescribed remembers a statement that may have been described only to learn the types of a table's columns. A
// binary COPY does not say what they are, so drivers ask in that way first.
func (c *connection) noteDescribed(p *prepared) {
	const kept = 64
	t := p.analysis.tokens()
	t.until("where")
	if p.description == nil || p.analysis.Verb != "SELECT" || len(p.analysis.Tables) != 1 || len(t) > 0 {
		return
	}
	c.described = slices.DeleteFunc(c.described, func(old *prepared) bool { return old.analysis.SQL == p.analysis.SQL })
	c.described = append(c.described[max(len(c.described)-kept, 0):], p)
}

// copyTypes returns the columns of a binary COPY, or nil if the connection has not described them.
func (c *connection) copyTypes(a *analysis) *description {
	if !a.copy.binary {
		return nil
	}
	for _, p := range slices.Backward(c.described) {
		same := slices.EqualFunc(p.description.columns, a.CopyColumns, func(c column, name string) bool {
			return c.name == name
		})
		all := len(a.CopyColumns) == 0 && p.analysis.Tokens[min(1, len(p.analysis.Tokens)-1)].Is("*")
		if p.analysis.Table == a.Table && (same || all) {
			return p.description
		}
	}
	return nil
}

// A startup is what a client's StartupMessage says, apart from who it is.
type startup struct {
	database    string
	settings    string
	spelling    []parameter // such as TimeZone
	application string
	extensions  []string // of the protocol
	replication bool
}

// spellingParameters decide how values are spelled, and not what they are.
var spellingParameters = setOf("client_encoding datestyle extra_float_digits intervalstyle timezone")

// readStartup reads the parameters of a StartupMessage.
func readStartup(body string) (s startup, ok bool) {
	var user string
	var settings []string
	r := reader{rest: body}
	for len(r.rest) > 1 && !r.bad {
		p := parameter{name: r.cString(), value: r.cString()}
		name := strings.ToLower(p.name)
		switch {
		case name == "user":
			user = p.value
		case name == "database":
			s.database = p.value
		case name == "application_name":
			s.application = p.value
		case name == "replication":
			s.replication = !slices.Contains([]string{"false", "off", "no", "0"}, strings.ToLower(p.value))
		case strings.HasPrefix(name, "_pq_."):
			s.extensions = append(s.extensions, p.name)
		case spellingParameters[name]:
			s.spelling = append(s.spelling, p)
		case p.value != "":
			settings = append(settings, name+"="+p.value)
		}
	}
	slices.Sort(settings)
	slices.SortFunc(s.spelling, func(a, b parameter) int { return strings.Compare(a.name, b.name) })
	s.settings = strings.Join(settings, " ")
	s.database = cmp.Or(s.database, user)
	return s, !r.bad && r.rest == "\x00"
}

// start applies a StartupMessage, and returns the request for the server's greeting.
func (c *connection) start(s startup) request {
	c.database = s.database
	c.settings = s.settings
	r := c.newRequest(opConnect)
	r.startup = s.spelling
	return r
}
