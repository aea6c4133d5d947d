// Package postgres implements [proto.Protocol] for version 3 of PostgreSQL's protocol. Start with [Protocol].
//
// An operation is one executed statement, however the driver prepared it and in whichever format its values travelled.
// The decoder (decoder.go) and the responder (respond.go) follow a connection with the same code (connection.go), so
// the same statement has the same identity (identity.go) in a recording and in a replay. What a statement is for comes
// from its SQL (analysis.go). Package pgvalue converts its values.
package postgres

import (
	"cmp"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value/ignore"
)

// Ability is the ability of the protocol's entries, and the scheme of its origins.
const Ability = "postgres"

// The ops of its entries.
const (
	opStatement    = "statement"
	opDescribe     = "describe"     // a statement's parameters and columns, or why it could not be prepared
	opConnect      = "connect"      // the server's greeting
	opNotification = "notification" // a message on a channel
)

// Protocol is PostgreSQL's protocol. It is also a [proto.Opener] and a [proto.Responder].
type Protocol struct{}

// Info implements [proto.Protocol].
func (Protocol) Info() proto.Info {
	return proto.Info{Ability: Ability, Name: "PostgreSQL", Noun: "query", Roots: dbredact.SQLRoots, Paths: pathSyntax}
}

var pathSyntax = ignore.Syntax{
	Roots: []string{
		"sql", "database", "settings", "transaction", "params", "comments", "cursor", "rows", "error", "values",
		"where",
	},
	Example: "params[2].updated_at",
}

// StartsMessage implements [proto.Protocol].
func (Protocol) StartsMessage(data []byte) (from proto.Side, ok bool) {
	if startsFirstPacket(data) || startsClientMessages(data) {
		return proto.Client, true
	}
	return proto.Server, startsServerMessages(data)
}

// Empty implements [proto.Protocol].
func (Protocol) Empty() proto.Exchange { return new(Exchange) }

func maxBody(limits recording.Limits) int {
	return int(min(cmp.Or(limits.MaxBody, defaultMaxBody), maxMessage))
}
