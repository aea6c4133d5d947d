package redis

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/test/testserver"
)

func TestPasswordsAreGoneBeforeRedaction(t *testing.T) {
	// A server that lacks a command quotes its arguments.
	server := testserver.StartRedis(t, testserver.RedisOptions{Args: []string{"--rename-command", "HELLO", ""}})
	addr, finish := relayTo(t, server.Addr)
	sent := converse(addr, "auth hunter2\r\n"+wire(
		"AUTH ann hunter2", "hello 3 auth ann hunter2", "ACL SETUSER ann on >hunter2", "ACL SETUSER ann <hunter22",
		"MIGRATE 127.0.0.1 1 missing 0 1 AUTH hunter2", "MIGRATE 127.0.0.1 1 missing 0 1 AUTH2 ann hunter2",
		"MULTI", "AUTH hunter2", "ACL SETUSER ann <hunter22", "EXEC", "MULTI", "HELLO 3 AUTH ann hunter2", "EXEC",
		"SENTINEL SET main auth-pass hunter2", "CONFIG SET masterauth hunter2 requirepass hunter2",
	))
	if !strings.Contains(sent, "hunter2") {
		t.Fatal("the server repeated no password")
	}
	for _, op := range finish() {
		if text := storedForm(exchangeOf(op)); strings.Contains(text, "hunter") {
			t.Error(text)
		}
	}
}

func TestRedact(t *testing.T) {
	const secret = "k9Xw2mQ7vLp4Rt8ZsB3nY6cD"
	bulk := func(text string) string { return string(bulkOf(text).appendWire(nil)) }
	for _, c := range []struct{ commands, server, path string }{
		{commands: "GET sess:" + secret, server: "$-1\r\n"},
		{commands: "DEL sess:" + secret + " other", server: ":1\r\n"},
		{commands: "MSET sess:" + secret + ` '{"password":"abc"}' user:7:token ` + secret, server: "+OK\r\n"},
		{commands: "HSET user:7 api_token " + secret, server: ":1\r\n"},
		{commands: `SET a '{"password":"` + secret + `"}'`, server: "+OK\r\n"},
		{commands: "HGET user:7 password", server: bulk(secret)},
		{commands: "HGETALL user:7", server: "*2\r\n" + bulk("password") + bulk(secret)},
		{commands: "HGETALL user:7", server: "%1\r\n" + bulk("password") + bulk(secret)},
		{commands: "MGET a user:7:token", server: "*2\r\n$-1\r\n" + bulk(secret)},
		{commands: "SCAN 0", server: "*2\r\n" + bulk("0") + "*1\r\n" + bulk("sess:"+secret)},
		{commands: "XRANGE s - +", server: "*1\r\n*2\r\n" + bulk("1-1") + "*2\r\n" + bulk("password") + bulk(secret)},
		{commands: "CONFIG GET *", server: "*2\r\n" + bulk("masterauth") + bulk(secret)},
		{commands: "GET a", server: bulk("\x81\xa8password\xb8" + secret)},
		{commands: "HGET a b", server: bulk("\x81\xa8password\xb8" + secret)},
		{commands: "ACL GENPASS", server: bulk(secret)},
		{commands: "EVAL s 1 user:7", server: "*2\r\n" + bulk("password") + bulk(secret)},
		{commands: "EVAL s 1 user:7 password " + secret, server: ":1\r\n"},
		{commands: "MULTI;HGET user:7 password;EXEC", server: "+OK\r\n+QUEUED\r\n*1\r\n" + bulk(secret)},
		{
			commands: "MULTI;HSET h iban " + secret + ";EXEC",
			server:   "+OK\r\n+QUEUED\r\n*0\r\n", path: "args.values.iban",
		},
		{commands: "HGET h iban", server: bulk(secret), path: "column.iban"},
		{commands: "GET a", server: bulk(`{"iban":"` + secret + `"}`), path: "reply.iban"},
	} {
		x := call(c.server, strings.Split(c.commands, ";")...)
		r := must(redact.New(redact.Options{Paths: strings.Fields(c.path), Roots: Protocol{}.Info().Roots}))
		clone := x.Clone().(*Exchange)
		clone.Redact(r)
		once := storedForm(clone)
		if strings.Contains(once+clone.Summary().Path+clone.Route(), secret) ||
			!strings.Contains(storedForm(x), secret) {
			t.Errorf("%s\nbecame %s", storedForm(x), once)
		}
		again := reread(t, clone)
		again.Redact(r)
		if storedForm(again) != once {
			t.Errorf("%s\nthen became %s", once, storedForm(again))
		}
	}
}

func TestCountsAndOptionsOfASecretKeyStay(t *testing.T) {
	x := call(":1\r\n", "EXPIRE user:7:password 86400")
	before := storedForm(x)
	x.Redact(must(redact.New(redact.Options{})))
	if storedForm(x) != before {
		t.Error(storedForm(x))
	}
}
