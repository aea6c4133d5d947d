// Package redis implements [proto.Protocol] and [proto.Responder] for Redis and the servers that share its protocol,
// RESP, in versions 2 and 3. Start with [Protocol].
//
// An [Exchange] is one command with its reply, one transaction from MULTI to its end, or one message that the server
// sent unasked. table.go says what each command is for and gives its arguments names.
//
// Recording uses the decoder (decoder.go) and the stored form (store.go). Replay uses a command's identity
// (identity.go), the walk over its values (walk.go) and the server of recorded answers (respond.go).
package redis

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value/ignore"
)

// Ability is the ability of Redis's entries, and the scheme of its servers' origins.
const Ability = "redis"

// Protocol is RESP.
type Protocol struct{}

// Info implements [proto.Protocol].
func (Protocol) Info() proto.Info {
	return proto.Info{Ability: Ability, Name: "Redis", Noun: "command", Roots: dbredact.RedisRoots, Paths: pathSyntax}
}

// The roots of paths into an exchange.
const (
	rootKey      = "key"
	rootArgs     = "args"
	rootCommands = "commands"
	rootReply    = "reply"
)

var pathSyntax = ignore.Syntax{
	Roots:   []string{rootKey, rootArgs, rootCommands, rootReply},
	Example: "args.value.updated_at",
}

// Empty implements [proto.Protocol].
func (Protocol) Empty() proto.Exchange { return new(Exchange) }

// StartsMessage recognises only a command. A reply has too little form: +OK is also how a mail server greets.
func (Protocol) StartsMessage(data []byte) (from proto.Side, ok bool) {
	return proto.Client, startsCommand(data) || startsInline(data)
}

var commandStart = regexp.MustCompile(`^\*[1-9][0-9]{0,9}\r\n\$[1-9][0-9]?\r\n([A-Za-z][\w.-]*)\r\n`)

// startsCommand reports whether data starts with an array whose first item is a command. A reply can be an array of
// strings too, so the name must be in the table, or have the dot of a module's command.
func startsCommand(data []byte) bool {
	if len(data) == 0 || kind(data[0]) != array {
		return false
	}
	found := commandStart.FindSubmatch(data)
	return found != nil &&
		(specs[string(appendUpper(nil, string(found[1])))] != nil || bytes.ContainsRune(found[1], '.'))
}

// inlineOpeners are the commands by which a connection is recognised if they are sent as a plain line. Others, such
// as GET, SET and QUIT, also start the requests of HTTP, memcached and mail.
var inlineOpeners = []string{"PING", "ECHO", "HELLO", "AUTH", "SELECT", "INFO", "ROLE", "DBSIZE", "MULTI"}

func startsInline(data []byte) bool {
	const longest = 256
	line, _, whole := strings.Cut(string(data[:min(len(data), longest)]), "\n")
	words := strings.Fields(strings.ToUpper(line))
	if !whole || len(words) == 0 || !slices.Contains(inlineOpeners, words[0]) {
		return false
	}
	// HTTP and SIP end the line with their version, NATS follows INFO with JSON, and FTP has AUTH TLS.
	last := words[len(words)-1]
	return !strings.ContainsAny(line, "/{") && last != "TLS" && last != "SSL"
}
