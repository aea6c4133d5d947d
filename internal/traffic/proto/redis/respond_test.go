package redis

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/traffic/proto"
)

func TestResponder(t *testing.T) {
	const hello = "*14 $6 server $5 redis $7 version $5 7.0.0 $5 proto :2"
	for _, c := range []struct{ name, recorded, replies, live, want string }{
		{"a miss is an error", "", "", "GET a;PING", "-ERR␣reprise:␣not␣recorded +PONG"},
		{
			"a missed transaction has an error for each command", "", "", "MULTI;INCR a;INCR b;EXEC",
			"+OK +QUEUED +QUEUED *2 -ERR␣reprise:␣not␣recorded -ERR␣reprise:␣not␣recorded",
		},
		{
			"a cold cache answers a warm one", "EVALSHA " + sumOfReturn1 + " 0;EVAL 'return 1' 0", "-NOSCRIPT :1",
			"EVALSHA " + sumOfReturn1 + " 0", ":1",
		},
		{
			"a warm cache answers a cold one", "EVALSHA " + sumOfReturn1 + " 0", ":1",
			"SCRIPT EXISTS a;SCRIPT LOAD 'return 1';EVAL 'return 1' 0", "*1 :1 $40 " + sumOfReturn1 + " :1",
		},
		{"a greeting is made up", "", "", "HELLO 2", hello},
		{"a wrong password is forgotten", "HELLO 2 AUTH a b", "-WRONGPASS", "HELLO 2 AUTH a c", hello},
		{"an old server stays old", "HELLO 3;GET a", "-ERR␣unknown $-1", "HELLO 3;GET a", "-ERR␣unknown $-1"},
		{"an unknown version", "", "", "HELLO 4", "-NOPROTO"},
		{"an unknown subcommand", "", "", "CLIENT MAINT_NOTIFICATIONS on", "-ERR␣unknown␣subcommand"},
		{"a read times out", "", "", "BLPOP a 0;PING", "*-1 +PONG"},
		{
			"a subscriber cannot read", "SUBSCRIBE a",
			"*3 $9 subscribe $1 a :9", "SUBSCRIBE a;GET a", "*3 $9 subscribe $1 a :1 -ERR",
		},
		{
			"a client finds itself", "CLIENT LIST",
			"$60 id=1␣name=a␣db=0␣cmd=get\nid=2␣name=b␣db=0␣cmd=client|list␣x\n",
			"CLIENT SETNAME c;CLIENT LIST", "+OK $60 id=1␣name=a␣db=0␣cmd=get\nid=2␣name=c␣",
		},
		{"a hidden number", "INCR a", ":__redacted_cred1__", "INCR a", "-ERR␣reprise:␣a␣number"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := new(book)
			if c.recorded != "" {
				b = newBook(t, decode(wire(strings.Split(c.recorded, ";")...), lines(c.replies)))
			}
			got := served(b.options(), wire(strings.Split(c.live, ";")...))
			if !strings.HasPrefix(got, strings.TrimSuffix(lines(c.want), crlf)) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestACommandThatGotNoReplyClosesTheConnection(t *testing.T) {
	got := served(newBook(t, decode(wire("GET a"), "")).options(), wire("PING", "GET a", "PING"))
	if got != "+PONG\r\n" {
		t.Errorf("got %q", got)
	}
}

// connect returns a connection to a responder that has no buffer in either direction.
func connect(t *testing.T, opts proto.RespondOptions) (net.Conn, *bufio.Reader) {
	client, server := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		Protocol{}.Respond(server, opts)
	}()
	t.Cleanup(func() {
		_ = client.Close()
		<-done
	})
	return client, bufio.NewReader(client)
}

func expect(t *testing.T, in io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(in, got); err != nil || string(got) != want {
		t.Fatalf("got %.200q, want %.200q: %v", got, want, err)
	}
}

func TestAClientMayWriteALongPipelineBeforeItReads(t *testing.T) {
	const commands = 100_000
	conn, in := connect(t, new(book).options())
	must(io.WriteString(conn, strings.Repeat("PING\r\n", commands)))
	expect(t, in, strings.Repeat("+PONG\r\n", commands))
}

func TestABlockingReadEndsWithItsTimeoutOrItsConnection(t *testing.T) {
	conn, in := connect(t, new(book).options())
	must(io.WriteString(conn, wire("XREAD BLOCK 5 STREAMS s $", "PING", "BLPOP a 0")))
	expect(t, in, "*-1\r\n+PONG\r\n")
}

func TestAnInvalidationIsPushed(t *testing.T) {
	const invalidation = ">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n"
	commands := wire("HELLO 3", "CLIENT TRACKING on")
	conn, in := connect(t, newBook(t, decode(commands, "%0\r\n+OK\r\n"+invalidation)).options())
	must(io.WriteString(conn, commands))
	expect(t, in, "%0\r\n+OK\r\n"+invalidation)
}
