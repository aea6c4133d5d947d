package reassembly

import (
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Report counts what a capture lost or could not decode.
type Report struct {
	Lossy    int // connections with a gap
	OneSided int // connections of which only one direction was seen
	Cut      int // packets of which only the start was captured
	TLS      int // connections
	HTTP2    int // connections
}

func (r *Report) count(op *recording.Operation) {
	switch op.Reason {
	case proto.ReasonTLS:
		r.TLS++
	case proto.ReasonHTTP2:
		r.HTTP2++
	}
}

// Unreadable returns a warning, with a hint, for each kind of connection that cannot be decoded.
func (r Report) Unreadable() (warnings []string) {
	if r.TLS > 0 {
		warnings = append(warnings, text.Count(r.TLS, "connection")+" used TLS and cannot be read from packets\n"+
			"hint: capture behind the point where TLS ends; for a service's own HTTPS calls, "+
			"use reprise record -- COMMAND with the relay")
	}
	if r.HTTP2 > 0 {
		warnings = append(warnings, text.Count(r.HTTP2, "connection")+" used HTTP/2, which reprise does not decode\n"+
			"hint: have the client or the proxy in front of the service use HTTP/1.1")
	}
	return warnings
}
