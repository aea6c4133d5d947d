package redis

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/internal/traffic/proto"
)

func sampleCommands() []string {
	return strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/commands.txt")))), "\n")
}

func messagesIn(stream string) (messages []string) {
	for stream != "" {
		_, rest := parseNode(stream)
		messages = append(messages, stream[:len(stream)-len(rest)])
		stream = rest
	}
	return messages
}

func TestRepliesOfARealServer(t *testing.T) {
	server := testserver.StartRedis(t, testserver.RedisOptions{})
	type run struct {
		client, server string
		ops            []*recording.Operation
	}
	runs := map[string]run{}
	for _, version := range []string{"2", "3"} {
		converse(server.Addr, wire("FLUSHALL"))
		addr, finish := relayTo(t, server.Addr)
		client := wire("HELLO "+version) + wire(sampleCommands()...)
		runs[version] = run{client, converse(addr, client), finish()}
	}

	for version, r := range runs {
		t.Run("are served byte for byte in RESP"+version, func(t *testing.T) {
			for _, op := range r.ops {
				if op.State != recording.Complete {
					t.Errorf("%s is %s: %s", exchangeOf(op).Text(), op.State, op.Reason)
				}
			}
			b := newBook(t, r.ops)
			got, want := messagesIn(served(b.options(), r.client+wire("QUIT"))), messagesIn(r.server)
			if len(got) != len(want) {
				t.Fatalf("%d replies, want %d", len(got), len(want))
			}
			for i := range want {
				if got[i] != want[i] {
					t.Errorf("reply %d is %q, want %q", i, got[i], want[i])
				}
			}
			b.check(t)
		})
		t.Run("are converted rightly or refused from RESP"+version, func(t *testing.T) {
			other := runs[map[string]string{"2": "3", "3": "2"}[version]]
			got := messagesIn(served(newBook(t, r.ops).options(), other.client+wire("QUIT")))
			want := messagesIn(other.server)
			if len(got) != len(want) {
				t.Fatalf("%d replies, want %d", len(got), len(want))
			}
			refused := 0
			for i := 1; i < len(want); i++ { // HELLO's is made up
				if strings.HasPrefix(got[i], "-ERR reprise: this reply was recorded in RESP"+version) {
					refused++
				} else if got[i] != want[i] {
					t.Errorf("reply %d is %q, want %q", i, got[i], want[i])
				}
			}
			if refused > len(want)/6 {
				t.Errorf("%d of %d replies were refused", refused, len(want))
			}
		})
	}
}

// The server says which of its commands write or block, and where their keys are.
func TestTableAgreesWithARealServer(t *testing.T) {
	server := testserver.StartRedis(t, testserver.RedisOptions{})
	all, _ := parseNode(converse(server.Addr, wire("COMMAND")))
	checked := 0
	for _, parent := range all.items {
		const subcommands = 9
		for _, info := range append(parent.items[subcommands].items, parent) {
			s := specNamed(strings.ToUpper(strings.ReplaceAll(info.item(0), "|", " ")))
			has := func(flag string) bool {
				return slices.ContainsFunc(info.items[2].items, func(n node) bool { return n.text == flag })
			}
			hasKeys := info.item(3) != "0" || has("movablekeys")
			switch {
			case s.is(unlisted) && hasKeys && !slices.Contains([]string{"PFDEBUG", "RESTORE-ASKING"}, s.name):
				t.Errorf("%s is not in the table", s.name)
			case s.is(unlisted):
			case has("write") && !s.is(writes), has("readonly") && s.is(writes):
				t.Errorf("%s is wrongly taken to write, or not to", s.name)
			case has("blocking") != (s.purpose == proto.Wait) && !strings.HasPrefix(s.name, "WAIT"):
				t.Errorf("%s is wrongly taken to block, or not to", s.name)
			case hasKeys && !has("movablekeys"):
				checked++
				c := command{spec: s, args: strings.Fields("1 2 3 4 5")}
				if strings.Contains(s.name, " ") {
					c.args = c.args[1:]
				}
				if keys := c.keys(); len(keys) == 0 || keys[0] != info.item(3) {
					t.Errorf("the keys of %s are at %v, and should start at %s", s.name, keys, info.item(3))
				}
			}
		}
	}
	if checked < 150 {
		t.Errorf("only %d commands had their keys checked", checked)
	}
}
