package redis

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// state is what a server remembers of a connection. The decoder follows it, and the responder keeps it.
type state struct {
	resp     int
	database int
	// subscribed has the channels or the patterns of each family.
	subscribed [families]map[string]bool
}

// A family is a kind of subscription. Each has its own commands and its own word for a message.
type family int

const (
	channels family = iota
	patterns
	shards
	families
)

// familyOf returns the family of a command that subscribes or unsubscribes, and whether it is one.
func familyOf(name string) (_ family, subscribes, ok bool) {
	switch name {
	case "SUBSCRIBE", "UNSUBSCRIBE":
		return channels, name == "SUBSCRIBE", true
	case "PSUBSCRIBE", "PUNSUBSCRIBE":
		return patterns, name == "PSUBSCRIBE", true
	case "SSUBSCRIBE", "SUNSUBSCRIBE":
		return shards, name == "SSUBSCRIBE", true
	}
	return 0, false, false
}

var messageFamilies = map[string]family{"MESSAGE": channels, "PMESSAGE": patterns, "SMESSAGE": shards}

func pushSpecNamed(name string) *spec {
	if s := pushSpecs[name]; s != nil {
		return s
	}
	return pushSpecs[otherPush]
}

// apply makes the change of a command that has succeeded.
func (s *state) apply(c *command) {
	switch c.name {
	case "SELECT":
		s.database, _ = strconv.Atoi(c.arg(0))
	case "HELLO":
		if version, _ := strconv.Atoi(c.arg(0)); version == resp2 || version == resp3 {
			s.resp = version
		}
	case "RESET":
		*s = state{resp: resp2}
	}
}

func (s *state) subscribe(f family, channel string, on bool) {
	if !on {
		delete(s.subscribed[f], channel)
		return
	}
	if s.subscribed[f] == nil {
		s.subscribed[f] = map[string]bool{}
	}
	s.subscribed[f][channel] = true
}

// onlyListens reports whether the connection is in RESP2's mode for subscribers, in which an array can be a message.
func (s *state) onlyListens() bool {
	return s.resp == resp2 && len(s.subscribed[channels])+len(s.subscribed[patterns])+len(s.subscribed[shards]) > 0
}

// confirm carries out a command that subscribes or unsubscribes, and returns the server's confirmations.
func (s *state) confirm(c *command) (confirmations []node) {
	f, on, _ := familyOf(c.name)
	add := func(channel node) {
		count := len(s.subscribed[channels]) + len(s.subscribed[patterns])
		if f == shards {
			count = len(s.subscribed[shards])
		}
		items := []node{bulkOf(strings.ToLower(c.name)), channel, integerOf(count)}
		confirmations = append(confirmations, node{kind: pushKind(s.resp), items: items})
	}
	names := c.args
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(s.subscribed[f]))
	}
	for _, channel := range names {
		s.subscribe(f, channel, on)
		add(bulkOf(channel))
	}
	if len(names) == 0 {
		add(node{kind: usualNull(s.resp)})
	}
	return confirmations
}

func pushKind(resp int) kind {
	if resp == resp3 {
		return push
	}
	return array
}

// replyMode follows CLIENT REPLY, with which a client turns replies off.
type replyMode struct{ off, skipsNext bool }

// silences reports whether a command, which is the connection's next, gets no reply.
func (m *replyMode) silences(c *command) bool {
	skipped := m.skipsNext
	m.skipsNext = false
	switch {
	case c.name == "RESET" && len(c.args) == 0:
		m.off = false
	case c.name != "CLIENT REPLY" || len(c.args) != 1:
	case strings.EqualFold(c.args[0], "ON"):
		m.off = false
		return false
	case strings.EqualFold(c.args[0], "OFF"):
		m.off = true
	case strings.EqualFold(c.args[0], "SKIP"):
		m.skipsNext = !m.off
		return true
	}
	return m.off || skipped
}
