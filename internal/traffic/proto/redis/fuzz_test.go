package redis

import (
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

func addSeeds(f *testing.F) {
	for _, c := range decoderCases {
		f.Add(c.client, c.server, uint8(3))
	}
	const msgpack = `"\x83\xa1a\x92\xcbBz,\xb2Pf\x00\x00\xc0\xa1b\xc4\x01x\xa1c\xd6\xff\x00\x00\x00\x01"`
	f.Add(wire("SET a "+msgpack), "+OK\r\n", uint8(1))
	for _, line := range sampleCommands() {
		f.Add(wire(line), lines("*2 $1 a *2 $1 b $2 {}"), uint8(len(line)))
	}
}

func FuzzDecoder(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, client, server string, piece uint8) {
		inPieces := func(size int) []*recording.Operation {
			p := newTap(proto.Connection{Limits: recording.Limits{MaxBody: 400}})
			for from, stream := range []string{client, server} {
				for data := range slices.Chunk([]byte(stream), size) {
					p.send(proto.Side(from), string(data))
				}
			}
			p.Close("closed", p.now)
			// Whether bytes were skipped after a loss depends on where its segment ended.
			return slices.DeleteFunc(p.ops, func(op *recording.Operation) bool {
				return op.State == recording.AmbiguousLoss && !op.Exchange.HasRequest()
			})
		}
		ops, again := inPieces(1<<30), inPieces(1+int(piece))
		if !slices.EqualFunc(ops, again, func(a, b *recording.Operation) bool {
			return a.State == b.State && storedForm(exchangeOf(a)) == storedForm(exchangeOf(b))
		}) {
			t.Fatalf("whole:\n%s\nin pieces:\n%s", describe(ops), describe(again))
		}
		for _, op := range ops {
			x := reread(t, exchangeOf(op))
			checkExchange(t, x)
			if !x.HasResponse() || x.replyOmitted != "" || x.isTransaction() || exchangeOf(op).request.hadPassword {
				continue
			}
			replies := []node{x.reply}
			if _, _, isSubscription := familyOf(x.request.name); isSubscription {
				replies = x.reply.items
			}
			for _, reply := range replies {
				if sent := string(reply.appendWire(nil)); !strings.Contains(server, sent) {
					t.Fatalf("%s is served as %q", storedForm(x), sent)
				}
			}
		}
	})
}

// checkExchange uses each method of a statement, and requires what they give to be valid and x to stay as it was.
func checkExchange(t *testing.T, x *Exchange) {
	before := storedForm(x)
	values := []value.Value{x.RequestValue(recording.Limits{}), x.ResponseValue(recording.Limits{})}
	for _, text := range []string{x.Text(), x.Route(), x.Summary().Method, x.Summary().Path} {
		values = append(values, value.Text(text))
	}
	for _, change := range x.Changes() {
		values = append(values, change.Value, value.Text(change.Table))
	}
	if _, err := value.Parse(value.Marshal(value.List(values))); err != nil || x.Rows() < 0 {
		t.Fatalf("%s: %v", before, err)
	}
	same := proto.Visitor{Visit: func(_ proto.Site, text string) string { return text }}
	if x.WalkRequest(same) != proto.Replayable(x) || x.WalkResponse(same) != proto.Replayable(x) {
		t.Fatalf("%s was copied by a walk that changed nothing", before)
	}
	longer := proto.Visitor{Visit: func(_ proto.Site, text string) string { return text + "1" }}
	reread(t, x.WalkRequest(longer).WalkResponse(longer).(*Exchange))
	clone := x.Clone().(*Exchange)
	clone.Redact(must(redact.New(redact.Options{Paths: []string{"args", "reply"}, Roots: Protocol{}.Info().Roots})))
	reread(t, clone)
	if storedForm(x) != before {
		t.Fatalf("%s became %s", before, storedForm(x))
	}
}

// Whatever was recorded and whatever a client then sends, in either version, the responder sends only whole replies.
func FuzzResponder(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, client, server string, variant uint8) {
		b := newBook(t, decode(client, server))
		out := []byte(served(b.options(), []string{"", wire("HELLO 3"), wire("MULTI")}[variant%3]+client))
		replies := scanner{limit: 1 << 20}
		for rest := out; len(rest) > 0; replies.reset() {
			var done bool
			var err error
			rest, done, err = replies.scan(rest)
			if !done {
				t.Fatalf("the responder sent %q: %v", out, err)
			}
		}
	})
}
