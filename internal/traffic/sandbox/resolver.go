package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// resolverAddr is the address of our DNS server. It is also the default of a client that has no resolv.conf.
var resolverAddr = netip.MustParseAddrPort("127.0.0.1:53")

var errNotIsolated = errors.New("the copy is not isolated")

// ServeNames answers an isolated copy's DNS queries until Stop. For each A query, one at a time, it calls lookup with
// the name in lower case without its final dot. No query is passed on.
func (s *Sandbox) ServeNames(lookup func(name string) (netip.Addr, bool)) error {
	if !s.Isolated() {
		return errNotIsolated
	}
	conn, err := s.listenUDP(resolverAddr)
	if err != nil {
		return err
	}
	s.closeAtStop(conn)
	go serveNames(conn, lookup)
	return nil
}

func serveNames(conn net.PacketConn, lookup func(string) (netip.Addr, bool)) {
	buf := make([]byte, 4096)
	for {
		n, from, err := conn.ReadFrom(buf)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buf[:n]) != nil || query.Response || len(query.Questions) != 1 {
			continue
		}
		answer := answerQuery(query, lookup)
		if packed, err := answer.Pack(); err == nil {
			_, _ = conn.WriteTo(packed, from) // on a failure the client retries
		}
	}
}

func answerQuery(query dnsmessage.Message, lookup func(string) (netip.Addr, bool)) dnsmessage.Message {
	answer := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID:                 query.ID,
			Response:           true,
			Authoritative:      true,
			RecursionDesired:   query.RecursionDesired,
			RecursionAvailable: true,
		},
		Questions: query.Questions,
	}
	q := query.Questions[0]
	if q.Type != dnsmessage.TypeA {
		return answer
	}
	addr, ok := lookup(strings.ToLower(strings.TrimSuffix(q.Name.String(), ".")))
	if !ok || !addr.Is4() {
		answer.RCode = dnsmessage.RCodeNameError
		return answer
	}
	answer.Answers = []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: 3600},
		Body:   &dnsmessage.AResource{A: addr.As4()},
	}}
	return answer
}
