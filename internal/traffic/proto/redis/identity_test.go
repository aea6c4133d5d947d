package redis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// statement returns the last exchange of some commands, which are separated by semicolons and all succeed.
func statement(text string) *Exchange {
	commands := strings.Split(text, ";")
	ops := decode(wire(commands...), strings.Repeat("+OK\r\n", len(commands)))
	return exchangeOf(ops[len(ops)-1])
}

const sumOfReturn1 = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"

func TestIdentity(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{"SET a 1 EX 5 NX", "set a 1 nx ex 5", true},
		{"SET a 1 EX 5", "SET a 1 PX 5", false},
		{"SET a 1 NX", "SET a 1 XX", false},
		{"SET a nx", "SET a NX", false},
		{`SET a '{"x":1,"y":2}'`, `SET a '{"y": 2, "x": 1}'`, true},
		{`SET a '{"x":1}'`, `SET a '{"x":"1"}'`, false},
		{`SET a "\xe9"`, `SET a "(bytes) é"`, false},
		{`SET a "\x82\xa1x\x01\xa1y\x02"`, `SET a "\x82\xa1y\xcc\x02\xa1x\x01"`, true},
		{`SET a "\x81\xa1x\x01"`, `SET a "\x81\xa1x\xa11"`, false},
		{`SET a "\x91\x01"`, `SET a '{"msgpack":[1]}'`, false},
		{"SET a 1", "SELECT 1;SET a 1", false},
		{"HSET h a 1 b 2", "HSET h b 2 a 1", true},
		{"HSET h a 1 b 2", "HSET h a 2 b 1", false},
		{"HSET h a 1 a 2", "HSET h a 2 a 1", false},
		{"MSET a 1 b 2", "MSET b 2 a 1", true},
		{"XADD s MAXLEN ~ 5 * a 1 b 2", "XADD s maxlen ~ 5 * b 2 a 1", true},
		{"XADD s MAXLEN ~ 5 * a 1", "XADD s MAXLEN 5 * a 1", false},
		{"ZADD z 1 a 2 b", "ZADD z 2 b 1 a", true},
		{"ZADD z 1 a 2 b", "ZADD z 2 a 1 b", false},
		{"DEL a b", "DEL b a", true},
		{"DEL a b", "DEL a", false},
		{"SADD s a b", "SADD s b a", true},
		{"MGET a b", "MGET b a", false},
		{"RPUSH l a b", "RPUSH l b a", false},
		{"RENAME a b", "RENAME b a", false},
		{"BLPOP a 1", "BLPOP a 2", true},
		{"EVAL 'return 1' 1 k v", "EVALSHA " + strings.ToUpper(sumOfReturn1) + " 1 k v", true},
		{"EVAL 'return 1' 1 k v", "EVAL 'return 2' 1 k v", false},
		{"EVAL 'return 1' 1 k v", "EVAL 'return 1' 2 k v", false},
		{"HELLO 3 AUTH ann one SETNAME a", "HELLO 3", true},
		{"MULTI;INCR a;EXEC", "MULTI;INCR a;DISCARD", false},
		{"MULTI;INCR a;EXEC", "MULTI;DECR a;EXEC", false},
		{"MULTI;INCR a;INCR b;EXEC", "MULTI;INCR a;EXEC", false},
		{"MULTI;HSET h a 1 b 2;EXEC", "MULTI;HSET h b 2 a 1;EXEC", true},
	} {
		a, b := statement(c.a), statement(c.b)
		if equal := identityOf(a) == identityOf(b); equal != c.equal || equal && a.Route() != b.Route() {
			t.Errorf("%s is %s\n%s is %s", c.a, identityOf(a), c.b, identityOf(b))
		}
	}
}

// A change to any argument of any command must show, unless the argument has no bearing on the answer.
func TestEveryArgumentCounts(t *testing.T) {
	for _, line := range sampleCommands() {
		x := call("", line)
		for i, r := range x.request.roles(nil) {
			changed := *x
			changed.request.args = append([]string(nil), x.request.args...)
			changed.request.args[i] += "1"
			if identityOf(&changed) == identityOf(x) && r.name != nameTimeout && r.name != nameScript {
				t.Errorf("argument %d of %s does not count", i, line)
			}
		}
	}
}

func TestStatement(t *testing.T) {
	for _, c := range []struct {
		commands, path, route string
		purpose               proto.Purpose
		writes                bool
	}{
		{"GET 'user:7:a/b c'", "/user/7/a%2Fb%20c", "GET user:{id}:{id}", proto.Work, false},
		{"DEL sess:qWeRtYuIoPaSdFgHjKlZ", "/sess/qWeRtYuIoPaSdFgHjKlZ", "DEL sess:{id}", proto.Work, true},
		{"xgroup create jobs g $", "/jobs", "XGROUP CREATE jobs", proto.Work, true},
		{"XREAD STREAMS s 0", "/s", "XREAD s", proto.Work, false},
		{"XREAD BLOCK 0 STREAMS s 0", "/s", "XREAD s", proto.Wait, false},
		{"MULTI;SET a 1;EXEC", "/a", "MULTI SET a", proto.Work, true},
		{"MULTI;SET a 1;DISCARD", "/a", "MULTI SET a", proto.Work, false},
		{"MULTI;EXEC", "/", "MULTI", proto.Housekeeping, false},
		{"CONFIG GET Save", "/", "CONFIG GET save", proto.Lookup, false},
		{"CLIENT NEWER on", "/", "CLIENT NEWER", proto.Housekeeping, false},
		{"JSON.GET doc:1 $", "/doc/1", "JSON.GET doc:{id}", proto.Work, true},
	} {
		x := statement(c.commands)
		if x.Target().Path != c.path || x.Route() != c.route || x.Purpose() != c.purpose || x.MayWrite() != c.writes {
			t.Errorf("%s: got %s, %s, %d, %t", c.commands, x.Target().Path, x.Route(), x.Purpose(), x.MayWrite())
		}
	}
	if x := call("-NOSCRIPT No matching script\r\n", "EVALSHA a 0"); x.Purpose() != proto.Housekeeping {
		t.Error("a script that was not loaded counts")
	}
	if x := call("*-1\r\n", "BLPOP a 1"); x.Rows() != 0 || len(x.Changes()) > 0 {
		t.Error("a timeout has rows or changes")
	}
}

func TestChanges(t *testing.T) {
	changes := func(text string) string { return fmt.Sprint(statement(text).Changes()) }
	for _, same := range [][2]string{
		{"SETEX a 5 v", "SET a v EX 5"},
		{"MSET a 1 b 2", "MULTI;SET a 1;GET a;SET b 2;EXEC"},
		{"UNLINK a b", "MULTI;DEL a;DEL b;EXEC"},
		{"GET a", "MULTI;SET a 1;DISCARD"},
	} {
		if changes(same[0]) != changes(same[1]) {
			t.Errorf("%s gives %s\n%s gives %s", same[0], changes(same[0]), same[1], changes(same[1]))
		}
	}
	want := `[{INCRBY cart:{id} {"args":{"amount":"1"},"database":0,"key":"cart:7"}}]`
	if got := changes("INCR cart:7"); got != want {
		t.Errorf("got %s", got)
	}
	if got := statement("SUNIONSTORE all a b").Changes(); len(got) != 1 || got[0].Table != "all" {
		t.Errorf("got %v", got)
	}
}

// sites lists each value that a walk visits, apart from the names of members.
func sites(walk func(proto.Visitor) proto.Replayable) string {
	var all []string
	walk(proto.Visitor{Visit: func(at proto.Site, text string) string {
		if !at.Key {
			all = append(all, at.Path.String()+"="+text)
		}
		return text
	}})
	return strings.Join(all, " ")
}

func TestWalksAndValuesUseTheSamePaths(t *testing.T) {
	for _, c := range []struct{ commands, server, request, reply string }{
		{`SET a '{"id":7}' EX 5`, "+OK", "key=a args.value.id=7 args.ttl_seconds=5", ""},
		{"HSET h total 5", ":1", "key=h args.values.total=5", "reply=1"},
		{
			`SET a "\x92\xa1x\xcbBz,\xb2Pf\x00\x00"`, "+OK",
			"key=a args.value.msgpack[0]=x args.value.msgpack[1]=1798704531040", "",
		},
		{"HINCRBY h total 5", ":5", "key=h args.field=total args.amount=5", "reply=5"},
		{"HINCRBY h total_time 5", ":5", "key=h args.field=total_time args.duration=5", "reply=5"},
		{"MSET a 1", "+OK", "args.values.a=1", ""},
		{"MGET a b", "*2 $1 x $-1", "key[0]=a key[1]=b", "reply[0]=x"},
		{"HGETALL h", "*2 $2 id $1 7", "key=h", "reply.id=7"},
		{"HMGET h id no", "*2 $1 7 $-1", "key=h args.fields[0]=id args.fields[1]=no", "reply.id=7"},
		{
			"XRANGE s - +", "*1 *2 $3 1-1 *2 $2 id $1 7",
			"key=s args.start=- args.stop=+", "reply[0][0]=1-1 reply[0][1].id=7",
		},
		{
			"MULTI;WATCH a;HGET h id;EXEC", "+OK -ERR +QUEUED *1 $1 7",
			"commands[0].key=a commands[1].key=h commands[1].args.field=id", "reply.error=ERR reply[0].id=7",
		},
	} {
		x := call(lines(c.server), strings.Split(c.commands, ";")...)
		if request, reply := sites(x.WalkRequest), sites(x.WalkResponse); request != c.request || reply != c.reply {
			t.Errorf("%s: got %s, and %s", c.commands, request, reply)
		}
		var limits recording.Limits
		whole := x.RequestValue(limits).With(rootReply, x.ResponseValue(limits).Field(rootReply))
		check := proto.Visitor{Visit: func(at proto.Site, text string) string {
			if len(at.Path.Select(whole)) != 1 && text != "ERR" {
				t.Errorf("%s is not in %s", at.Path, whole)
			}
			return text
		}}
		x.WalkRequest(check).WalkResponse(check)
	}
}

func TestAWalkReplacesValuesInsideJSONAndBytes(t *testing.T) {
	replace := func(from, to string) proto.Visitor {
		return proto.Visitor{Visit: func(_ proto.Site, text string) string {
			return strings.ReplaceAll(text, from, to)
		}}
	}
	x := call("*2\r\n$12\r\n{\"a\": \"old\"}\r\n$5\r\n\x80\x03old\r\n", "MGET a b")
	for to, want := range map[string]string{
		"new":   "*2\r\n$12\r\n{\"a\": \"new\"}\r\n$5\r\n\x80\x03new\r\n",
		"newer": "*2\r\n$14\r\n{\"a\": \"newer\"}\r\n$5\r\n\x80\x03old\r\n", // its length would be wrong
	} {
		if got := string(x.WalkResponse(replace("old", to)).(*Exchange).reply.appendWire(nil)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWalkKeepsMessagePackReadable(t *testing.T) {
	x := call("$9\r\n\x93\xa3old\x07\xcd\x00\x01\r\n", "GET a")
	replace := strings.NewReplacer("old", "newer", "7", "-100").Replace
	got := x.WalkResponse(proto.Visitor{Visit: func(_ proto.Site, text string) string { return replace(text) }})
	if text := got.(*Exchange).reply.text; text != "\x93\xa5newer\xd0\x9c\xcd\x00\x01" {
		t.Errorf("got %q", text)
	}
}
