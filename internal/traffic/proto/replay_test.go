package proto_test

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// This file adds to the toy protocol what a replay needs.

const storeOrigin = "lines://store.test"

func (lines) Respond(conn net.Conn, opts proto.RespondOptions) {
	for in := bufio.NewScanner(conn); in.Scan(); {
		reply := opts.Answerer.Answer(parseCommand(in.Text()))
		if recorded, ok := reply.Recorded.(*command); ok {
			fmt.Fprintln(conn, recorded.reply)
		} else {
			fmt.Fprintln(conn, "ERROR", reply.Refusal)
		}
	}
}

func (c *command) Target() route.Target {
	return route.Target{Method: c.verb, Origin: storeOrigin, Path: "/" + c.key}
}

func (c *command) Clone() proto.Replayable { return new(*c) }

func (c *command) Route() string { return c.key }

func (c *command) Identity(proto.IdentityOptions) proto.Identity {
	return proto.Identity{Value: value.Record(
		value.Field{Key: "key", Value: value.Text(c.key)},
		value.Field{Key: "value", Value: value.Record(value.Field{Key: c.key, Value: value.Text(c.value)})},
	)}
}

func (c *command) StoredAnswer() proto.StoredAnswer {
	return proto.StoredAnswer{Hash: crc32.ChecksumIEEE([]byte(c.reply))}
}

func (c *command) WalkRequest(v proto.Visitor) proto.Replayable {
	walked := *c
	walked.value = v.Visit(proto.Site{Path: value.Path{{Key: "value"}}, Subject: c.key}, c.value)
	return c.orCopy(walked)
}

func (c *command) WalkResponse(v proto.Visitor) proto.Replayable {
	walked := *c
	walked.reply = v.Visit(proto.Site{Path: value.Path{{Key: "reply"}}, Subject: c.key}, c.reply)
	return c.orCopy(walked)
}

func (c *command) orCopy(walked command) *command {
	if walked == *c {
		return c
	}
	return &walked
}

// replayLines answers requests from a recording, over a connection on loopback.
func replayLines(t *testing.T, path string, requests []string) (replies, problems []string, _ answer.Counts) {
	table := proto.Table{lines{}}
	rec := must(recording.Open(path, table.Parse))
	defer rec.Close()
	index := must(answer.NewIndex(rec, answer.IndexOptions{
		Scan: func(visit func(*recording.Operation, recording.Line) error) error {
			_, err := rec.Visit(t.Context(), visit)
			return err
		},
	}))
	values := fresh.NewTable()
	keyring := must(catalog.Catalog{}.Keyring(rec))
	book := answer.NewBook(index, answer.BookOptions{
		Compare:  compare.Options{Values: values, Keyring: keyring},
		Secrets:  credential.NewSource(rec.ID, keyring, values),
		Redactor: must(redact.New(redact.Options{})),
		Report:   func(p answer.Problem) { problems = append(problems, p.Call.String()+": "+p.Reason) },
	})
	responder, ok := table.Responder(storeOrigin)
	if !ok {
		t.Fatal("the table has no responder")
	}
	server := answer.NewServer(answer.ServerOptions{Answerer: book})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server.Serve(listener, responder, storeOrigin)

	conn := must(net.Dial("tcp", listener.Addr().String()))
	defer conn.Close()
	in := bufio.NewReader(conn)
	for _, request := range requests {
		must(fmt.Fprintln(conn, request))
		replies = append(replies, strings.TrimSpace(must(in.ReadString('\n'))))
	}
	server.Close()
	counts := must(book.Close(true)).Counts
	return replies, problems, counts
}

func TestANewProtocolIsAnsweredWithNoChangeElsewhere(t *testing.T) {
	path := recordLines(t, "SET colour red", "SET password made-up-secret-1")
	const (
		okPassword = "OK SET password made-up-secret-"
		changed    = "SET lines://store.test/colour: the call matches none in the recording"
		dropped    = "SET lines://store.test/colour: the recorded call is no longer made"
	)
	for _, c := range []struct {
		name                        string
		requests, replies, problems []string
		counts                      answer.Counts
	}{{
		name:     "the same calls, in another order and with another secret",
		requests: []string{"SET password made-up-secret-2", "SET colour red"},
		replies:  []string{okPassword + "2", "OK SET colour red"},
		counts:   answer.Counts{Recorded: 2, Answered: 2},
	}, {
		name:     "a changed call",
		requests: []string{"SET colour blue", "SET password made-up-secret-1"},
		replies: []string{
			"ERROR " + changed + "; the nearest is #1 SET lines://store.test/colour, which differs in value.colour", okPassword + "1",
		},
		problems: []string{changed, dropped},
		counts:   answer.Counts{Recorded: 2, Answered: 1, Extra: 1, Missing: 1},
	}, {
		name:     "a dropped call",
		requests: []string{"SET password made-up-secret-1"},
		replies:  []string{okPassword + "1"},
		problems: []string{dropped},
		counts:   answer.Counts{Recorded: 2, Answered: 1, Missing: 1},
	}} {
		replies, problems, counts := replayLines(t, path, c.requests)
		if !slices.Equal(replies, c.replies) || !slices.Equal(problems, c.problems) || counts != c.counts {
			t.Errorf("%s:\nreplies  %q\nproblems %q\ncounts   %+v", c.name, replies, problems, counts)
		}
	}
}
