package postgres

import (
	"cmp"
	"hash/maphash"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
	"github.com/reprise/reprise/internal/traffic/route"
)

// An Exchange is a statement with its answer. It implements [proto.Statement] and [proto.Spooled]. Copies share their
// slices and pointers, so nothing writes through those.
type Exchange struct {
	request  request
	response response
	answered bool
}

// An operation lets one allocation hold an operation and its exchange.
type operation struct {
	recording.Operation
	exchange Exchange
}

type request struct {
	op       string // empty if no request was seen
	origin   string
	database string // empty if the start of the connection was not seen
	// settings has the startup parameters that can change what a statement does, such as "search_path=shop".
	settings string
	// transaction is the normalised BEGIN of the open transaction, and number is its number on the connection. An
	// implicit transaction has only a number.
	transaction string
	number      int

	query
	cursor  *query // the declaration of the cursor that the statement reads
	fetch   int    // how many statements have read the cursor before this one, or how many rows of a portal were read
	copied  rows   // what COPY FROM STDIN was sent
	aborted bool   // the client ended COPY with an error

	channel  string      // of a notification
	startup  []parameter // of a greeting: the parameters by which the client asked for a spelling of values
	redacted []string    // the paths that were
}

type response struct {
	description *description  // nil if the statement gives no rows, or its columns were never described
	paramTypes  []pgvalue.OID // as far as they are known
	copy        *copyStart
	rows        rows
	tag         string
	suspended   bool // the client did not ask for the rest of the rows
	notices     []notice
	err         notice
	commitErr   notice      // the statement succeeded, and then its implicit transaction could not commit
	parameters  []parameter // that the server reported
	own         bool        // a notification came from the connection that it was sent to
}

// A parameter is a setting of the server's.
type parameter struct{ name, value string }

func lookUp(parameters []parameter, name string) (setting string, ok bool) {
	for _, p := range slices.Backward(parameters) {
		if strings.EqualFold(p.name, name) {
			return p.value, true
		}
	}
	return "", false
}

// withParameter returns a copy of parameters that has p.
func withParameter(parameters []parameter, p parameter) []parameter {
	parameters = slices.Clone(parameters)
	if i := slices.IndexFunc(parameters, func(old parameter) bool { return old.name == p.name }); i >= 0 {
		parameters[i] = p
		return parameters
	}
	return append(parameters, p)
}

// A copyStart is how the server began a COPY.
type copyStart struct{ columns int }

// Kind implements [recording.Exchange].
func (x *Exchange) Kind() (ability, op string) { return Ability, cmp.Or(x.request.op, opStatement) }

// HasRequest implements [recording.Exchange].
func (x *Exchange) HasRequest() bool { return x.request.op != "" }

// HasResponse implements [recording.Exchange].
func (x *Exchange) HasResponse() bool { return x.answered }

// Weight implements [recording.Exchange].
func (x *Exchange) Weight() int {
	n := 512 + x.request.weight()
	for _, r := range [...]*rows{&x.request.copied, &x.response.rows} {
		n += cap(r.data) + int(r.size)
	}
	for _, notice := range x.response.notices {
		n += notice.weight()
	}
	return n + x.response.err.weight()
}

// AppendParts appends the rows that were copied in and those of the answer.
func (x *Exchange) AppendParts(dst []recording.Part) []recording.Part {
	if x.request.copied.kept() {
		dst = append(dst, recording.Part{Path: "args.rows", Data: &x.request.copied.data})
	}
	if x.answered && x.response.rows.kept() {
		dst = append(dst, recording.Part{Path: "result.rows", Data: &x.response.rows.data})
	}
	return dst
}

func (r *rows) kept() bool { return r.count > 0 && r.omitted == "" }

// Load implements [proto.Spooled].
func (x *Exchange) Load() error {
	if err := x.request.copied.load(); err != nil {
		return err
	}
	return x.response.rows.load()
}

// Release implements [proto.Spooled].
func (x *Exchange) Release() {
	x.request.copied.spooled.Release()
	x.response.rows.spooled.Release()
}

// Summary implements [proto.Exchange].
func (x *Exchange) Summary() proto.Summary {
	if !x.HasRequest() {
		return proto.Summary{}
	}
	to := x.Target()
	return proto.Summary{Method: to.Method, Path: to.Path, Redacted: x.request.redacted}
}

// Target has the verb, and the table or the channel.
func (x *Exchange) Target() route.Target {
	r := &x.request
	verb := r.statement().Verb
	subject := r.subject().Table
	switch {
	case r.op == opConnect:
		verb = "CONNECT"
		subject = r.database
	case r.op == opNotification:
		verb = "NOTIFICATION"
		subject = r.channel
	case r.statement().namesChannel():
		subject = r.statement().Name.Value
	}
	return route.Target{Method: cmp.Or(verb, "EMPTY"), Origin: r.origin, Path: "/" + url.PathEscape(subject)}
}

// subject returns the statement that names the request's table and columns.
func (r *request) subject() *analysis {
	if r.cursor != nil {
		return r.cursor.statement()
	}
	return r.statement()
}

// Route implements [proto.Replayable].
func (x *Exchange) Route() string { return x.Text() }

// Text implements [proto.Statement].
func (x *Exchange) Text() string {
	r := &x.request
	switch {
	case r.op == opConnect:
		return "CONNECT " + printable(r.database)
	case r.op == opNotification:
		return "NOTIFICATION " + printable(r.channel)
	case r.cursor != nil:
		return printable(r.statement().Text + " (" + r.cursor.statement().Text + ")")
	}
	return printable(r.statement().Text)
}

func printable(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

// MayWrite goes by the SQL.
func (x *Exchange) MayWrite() bool {
	r := &x.request
	return r.op == "" || r.op == opStatement && r.statement().MayWrite && x.Purpose() == proto.Work
}

// Purpose implements [proto.Statement].
func (x *Exchange) Purpose() proto.Purpose {
	r := &x.request
	switch r.op {
	case opConnect, opDescribe:
		return proto.Lookup
	case opNotification:
		return proto.Push
	}
	a := r.statement()
	switch {
	case x.response.err.code() == codeInFailedTransaction:
		// Whether such a statement gets as far as being executed depends on the driver's cache.
		return proto.Housekeeping
	case r.number == 0 && (a.action == actCommit || a.action == actRollback):
		return proto.Housekeeping
	}
	return a.purpose
}

// Transaction implements [proto.Statement].
func (x *Exchange) Transaction() int { return x.request.number }

// Rows implements [proto.Statement].
func (x *Exchange) Rows() int {
	if _, count, ok := cutCount(x.response.tag); ok {
		return count
	}
	return x.response.rows.count
}

// cutCount splits a tag such as "INSERT 0 3" before its last number.
func cutCount(tag string) (prefix string, count int, ok bool) {
	i := strings.LastIndexByte(tag, ' ') + 1
	count, err := strconv.Atoi(tag[i:])
	return tag[:i], count, err == nil && count >= 0
}

func withCount(tag string, count int) string {
	if prefix, _, ok := cutCount(tag); ok {
		return prefix + strconv.Itoa(count)
	}
	return tag
}

// Failed implements [proto.Statement].
func (x *Exchange) Failed() bool { return x.response.failure() != nil }

func (r *response) failure() notice {
	if r.err != nil {
		return r.err
	}
	return r.commitErr
}

// Clone implements [proto.Replayable].
func (x *Exchange) Clone() proto.Replayable { return new(*x) }

var hashSeed = maphash.MakeSeed()

// StoredAnswer implements [proto.Replayable]. Its hash covers the rows, the tag and the error.
func (x *Exchange) StoredAnswer() proto.StoredAnswer {
	if !x.answered {
		return proto.StoredAnswer{}
	}
	r := &x.response
	rest := [...]string{r.tag, r.failure().code(), r.failure().get(fieldMessage)}
	return proto.StoredAnswer{
		Hash:    uint32(maphash.Bytes(hashSeed, r.rows.data)+maphash.Comparable(hashSeed, rest)) | 1,
		Omitted: r.rows.omitted,
	}
}
