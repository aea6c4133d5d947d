//go:build unix

package main

import (
	"strings"
	"testing"
)

// Long text is written in pieces, and a piece may end inside a character.
func TestLongOutputIsEscapedLikeShortOutput(t *testing.T) {
	s := newShell(t)
	text, escaped := strings.Repeat("€\u202ex", 30000), strings.Repeat(`€\u202ex`, 30000)
	s.write("input", `{"s":"`+text+`"}`)
	s.write("respond.dvl", "Print s\nRespond with s\n")
	p := s.start("run respond.dvl --input @input")
	if got := p.exits(0); got != `"`+escaped+"\"\n" {
		t.Errorf("the response has %d bytes: %.60q", len(got), got)
	}
	if got := p.stderr(); got != escaped+"\n" {
		t.Errorf("the print has %d bytes: %.60q", len(got), got)
	}

	s.write("fail.dvl", "Fail with s\n")
	p = s.start("run fail.dvl --input @input --json")
	if got := p.exits(1); got != `{"error":"`+escaped+`","success":false}`+"\n" {
		t.Errorf("the output has %d bytes: %.60q", len(got), got)
	}
	if got := p.stderr(); len(got) > len(escaped)/2 || !strings.Contains(got, "(--json prints it whole)") {
		t.Errorf("the message has %d bytes: %.60q", len(got), got)
	}
}
