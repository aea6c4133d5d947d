// Package protocols lists the protocols that this version of reprise implements.
package protocols

import (
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/proto/postgres"
	"github.com/reprise/reprise/internal/traffic/proto/redis"
)

// All has one line for each protocol.
var All = proto.Table{
	http1.Protocol{},
	postgres.Protocol{},
	redis.Protocol{},
}

// Default is the protocol that a captured connection is taken to speak.
var Default proto.Protocol = http1.Protocol{}

// Responder returns the protocol in which to answer calls to origin. For an unknown scheme, or none, that is HTTP/1,
// which also serves HTTPS and acts as a proxy.
func Responder(origin string) proto.Responder {
	if responder, ok := All.Responder(origin); ok {
		return responder
	}
	return http1.Protocol{}
}
