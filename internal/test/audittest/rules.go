package audittest

import (
	"context"
	"fmt"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/rule"
)

// These are bodies for [Governed]. Each takes an input with a "name".
const (
	// Greet has no effects.
	Greet = "Respond with name\n"
	// TwoBodies, with [Site.EchoProbe], stores one large body of its own and one that all its runs share.
	TwoBodies = "Call probe service with name as own\nCall probe service with \"common\" as all\n" + Greet
	// PauseTwice asks for x, calls the probe, and asks for y.
	PauseTwice = "Checkpoint \"first\" asking for x\nCall probe service with 1 as p\n" +
		"Checkpoint \"second\" asking for y\nRespond with list of name, y\n"
)

const allowAll = `Rule:
  id: t.rule
  version: 1.0.0
Permissions:
  Filesystem operations
  Read changing files
  HTTP requests
  Clock
  Random
  Call probe service
`

// Governed compiles a body under a header that allows it everything.
func Governed(body string) *rule.Program {
	return must(rule.Compile("t.dvl", []byte(allowAll+body), rule.Limits{}))
}

// OnProbe registers the service "probe", which calls f, and answers 1 unless that fails.
func (s *Site) OnProbe(f func() error) {
	s.setProbe(func(context.Context, []byte) ([]byte, error) { return []byte("1"), f() })
}

// AnswerProbe registers the service "probe" with a fixed answer.
func (s *Site) AnswerProbe(answer string) {
	s.setProbe(func(context.Context, []byte) ([]byte, error) { return []byte(answer), nil })
}

// EchoProbe registers the service "probe", which repeats its request until the answer is stored as a large body.
func (s *Site) EchoProbe() {
	s.setProbe(func(_ context.Context, request []byte) ([]byte, error) {
		return fmt.Appendf(nil, "%q", strings.Repeat(string(request), 70_000/len(request))), nil
	})
}

func (s *Site) setProbe(service reprise.Service) {
	s.Services = map[string]reprise.Service{"Probe": service}
}
