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

	// These count connections to a database.
	DatabaseTLS  int // encrypted ones, which TLS does not count
	Joined       int // those that were open before the capture began
	OtherClients int // those that the service did not make, which are left out
}

func (r *Report) count(op *recording.Operation) {
	switch {
	case op.Reason == proto.ReasonTLS && op.IsStatement():
		r.DatabaseTLS++
	case op.Reason == proto.ReasonTLS:
		r.TLS++
	case op.Reason == reasonJoined:
		r.Joined++
	case op.Reason == proto.ReasonHTTP2:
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
	if r.DatabaseTLS > 0 {
		warnings = append(warnings, text.Count(r.DatabaseTLS, "database connection")+
			" used TLS and cannot be read from packets\n"+
			"hint: use reprise record -- COMMAND with the relay, which reads TLS; or turn TLS off for the capture, "+
			"with sslmode=disable or redis:// in the service's connection string")
	}
	if r.Joined > 0 {
		warnings = append(warnings, "the capture missed the start of "+text.Count(r.Joined, "database connection")+
			", where the database is chosen and statements are prepared\n"+
			"hint: start the capture before the service, or restart the service once the capture is running")
	}
	if r.OtherClients > 0 {
		warnings = append(warnings, "left out "+text.Count(r.OtherClients, "connection")+
			" that other programs made to a database in the service's cgroup")
	}
	return warnings
}
