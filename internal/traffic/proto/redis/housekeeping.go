package redis

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// keepHouse carries out a command whose purpose is Housekeeping, and returns its reply. Any password is accepted, and
// every script is taken to be loaded.
func (r *responder) keepHouse(c *command) node {
	switch c.name {
	case "PING", "ECHO":
		return r.echo(c)
	case "SELECT":
		if n, err := strconv.Atoi(c.arg(0)); err != nil || n < 0 || len(c.args) != 1 {
			return errorOf("ERR SELECT takes the number of a database")
		}
		r.apply(c)
	case "RESET":
		r.apply(c)
		r.name = ""
		return statusOf("RESET")
	case "QUIT":
		r.closing = true
	case "MULTI":
		r.transaction = &transaction{call: r.newCall(*c)}
	case endExec, endDiscard:
		return errorOf("ERR " + c.name + " without MULTI")
	case "CLIENT SETNAME":
		r.name = c.arg(0)
	case "CLIENT GETNAME":
		if r.name == "" {
			return node{kind: usualNull(r.resp)}
		}
		return bulkOf(r.name)
	case "SCRIPT LOAD":
		return bulkOf(c.sha1)
	case "SCRIPT EXISTS":
		return node{kind: array, items: slices.Repeat([]node{integerOf(1)}, len(c.args))}
	}
	if c.is(unlisted) {
		return errorOf("ERR unknown subcommand '" + strings.TrimPrefix(c.name, "CLIENT ") + "'")
	}
	return okReply
}

func (r *responder) echo(c *command) node {
	switch {
	case len(c.args) > 1, c.name == "ECHO" && len(c.args) == 0:
		return errorOf("ERR wrong number of arguments for '" + strings.ToLower(c.name) + "' command")
	case r.onlyListens():
		return node{kind: array, items: []node{bulkOf("pong"), bulkOf(c.arg(0))}}
	case len(c.args) == 0:
		return statusOf("PONG")
	}
	return bulkOf(c.args[0])
}

// ownName finds the name of the client that asked, in a list of clients. Its last command is the one that it asked
// with.
var ownName = regexp.MustCompile(`( name=)\S*( .* cmd=client(?:\|list|\|info)?\s)`)

// withOwnName gives a recorded list of clients the live client's name, by which it may look for itself.
func withOwnName(list node, name string) node {
	list.text = ownName.ReplaceAllString(list.text, "${1}"+strings.ReplaceAll(name, "$", "$$")+"${2}")
	return list
}

// hasUsualAnswer reports whether c is a Lookup that a client makes as it connects. The recording may lack it, because
// the capture began later, so an answer is made up if need be.
func hasUsualAnswer(c *command) bool {
	return slices.Contains([]string{"HELLO", "CLIENT ID", "COMMAND", "COMMAND DOCS"}, c.name) ||
		c.name == "INFO" && len(c.args) == 0
}

// madeUpVersion is the server's version in an answer that is made up.
const madeUpVersion = "7.0.0"

var lastClientID atomic.Int64

func (r *responder) answerLookup(call *Exchange) {
	c := &call.request
	recorded, found := r.session.Describe(call).Recorded.(*Exchange)
	// Whether a password was right, or needed, has no bearing on a replay.
	found = found && recorded.HasResponse() && recorded.replyOmitted == "" && !refusesSignIn(recorded.reply)
	if found && recorded.Failed() {
		r.send(toRESP2(recorded.reply))
		return
	}
	if c.name == "HELLO" {
		if version := c.arg(0); len(c.args) > 0 && version != "2" && version != "3" {
			r.send(errorOf("NOPROTO unsupported protocol version"))
			return
		}
		r.apply(c)
		if i := slices.IndexFunc(c.args, func(arg string) bool { return strings.EqualFold(arg, "SETNAME") }); i > 0 {
			r.name = c.arg(i + 1)
		}
	}
	// A greeting names the version of RESP, so it cannot be converted.
	if found && recorded.reply.kind != silence && (recorded.resp == r.resp || c.name != "HELLO") {
		if reply, ok := recorded.replyIn(r.resp); ok && !reply.hasHiddenNumber() {
			r.send(reply)
			return
		}
	}
	reply := r.madeUp(c)
	if r.resp == resp2 {
		reply = toRESP2(reply)
	}
	r.send(reply)
}

func refusesSignIn(reply node) bool {
	return reply.failed() && (strings.HasPrefix(reply.text, "WRONGPASS") || strings.HasPrefix(reply.text, "NOAUTH"))
}

// madeUp returns, in RESP3, the least that lets a client go on.
func (r *responder) madeUp(c *command) node {
	id := integerOf(int(lastClientID.Add(1)))
	switch c.name {
	case "HELLO":
		return node{kind: dictionary, items: []node{
			bulkOf("server"), bulkOf("redis"),
			bulkOf("version"), bulkOf(madeUpVersion),
			bulkOf("proto"), integerOf(r.resp),
			bulkOf("id"), id,
			bulkOf("mode"), bulkOf("standalone"),
			bulkOf("role"), bulkOf("master"),
			bulkOf("modules"), {kind: array},
		}}
	case "CLIENT ID":
		return id
	case "INFO":
		return node{kind: verbatim, text: "txt:# Server\r\nredis_version:" + madeUpVersion + "\r\n" +
			"redis_mode:standalone\r\n" +
			"\r\n# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n"}
	case "COMMAND DOCS":
		return node{kind: dictionary}
	}
	return node{kind: array}
}
