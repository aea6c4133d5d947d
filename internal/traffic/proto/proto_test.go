package proto_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/capture"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/value"
)

// lines is a toy protocol. A request is the line "VERB KEY [VALUE]", and a response is any line.
type lines struct{}

func (lines) Info() proto.Info { return proto.Info{Ability: "lines", Name: "lines"} }

func (lines) Empty() proto.Exchange { return new(command) }

func (lines) StartsMessage(data []byte) (proto.Side, bool) {
	return proto.Client, bytes.HasPrefix(data, []byte("GET ")) || bytes.HasPrefix(data, []byte("SET "))
}

func (lines) NewDecoder(conn proto.Connection, emit func(*recording.Operation)) proto.Decoder {
	return &lineDecoder{conn: conn, emit: emit}
}

func (lines) Parse(op string, args, result value.Value) (*recording.Operation, error) {
	if op != "command" {
		return nil, recording.ErrUnknownKind
	}
	return &recording.Operation{Exchange: &command{
		verb:  args.Field("verb").Text(),
		key:   args.Field("key").Text(),
		value: args.Field("value").Text(),
		reply: result.Field("reply").Text(),
	}}, nil
}

// command is the toy protocol's exchange.
type command struct{ verb, key, value, reply string }

func (*command) Kind() (ability, op string)                        { return "lines", "command" }
func (c *command) HasRequest() bool                                { return c.verb != "" }
func (c *command) HasResponse() bool                               { return c.reply != "" }
func (c *command) Weight() int                                     { return len(c.value) + len(c.reply) }
func (*command) AppendParts(dst []recording.Part) []recording.Part { return dst }
func (c *command) Summary() proto.Summary                          { return proto.Summary{Method: c.verb, Path: c.key} }
func (c *command) MayWrite() bool                                  { return c.verb != "GET" }

func (c *command) AppendArgs(dst []byte) []byte {
	return value.AppendJSON(dst, c.RequestValue(recording.Limits{}))
}

func (c *command) AppendResult(dst []byte) []byte {
	return value.AppendJSON(dst, c.ResponseValue(recording.Limits{}))
}

func (c *command) RequestValue(recording.Limits) value.Value {
	return value.Record(
		value.Field{Key: "key", Value: value.Text(c.key)},
		value.Field{Key: "value", Value: value.Text(c.value)},
		value.Field{Key: "verb", Value: value.Text(c.verb)},
	)
}

func (c *command) ResponseValue(recording.Limits) value.Value {
	return value.Record(value.Field{Key: "reply", Value: value.Text(c.reply)})
}

func (c *command) Redact(r *redact.Redactor) {
	if r.Decide(value.Path{{Key: "value"}}, redact.IsSecretName(c.key)) != redact.Retain {
		c.value = r.Hide(c.value, true)
	}
	c.reply = r.Echoes(c.reply)
}

type lineDecoder struct {
	conn    proto.Connection
	emit    func(*recording.Operation)
	unread  [2]string // by side
	waiting *command
	began   time.Time
	stopped bool
}

func (d *lineDecoder) Feed(s proto.Segment) {
	d.unread[s.From] += string(s.Data)
	line, rest, ended := strings.Cut(d.unread[s.From], "\n")
	if !ended || d.stopped {
		return
	}
	d.unread[s.From] = rest
	if s.From == proto.Server {
		d.waiting.reply = line
		d.finish(recording.Complete, "", s.Time)
		return
	}
	d.began = s.Time
	d.waiting = parseCommand(line)
}

func parseCommand(line string) *command {
	verb, rest, _ := strings.Cut(line, " ")
	key, text, _ := strings.Cut(rest, " ")
	return &command{verb: verb, key: key, value: text}
}

func (d *lineDecoder) finish(state recording.State, reason string, at time.Time) {
	if d.waiting == nil {
		return
	}
	d.emit(&recording.Operation{
		Direction: d.conn.Direction, Connection: d.conn.ID, Destination: d.conn.Destination,
		Start: d.began, Duration: at.Sub(d.began), State: state, Reason: reason, Exchange: d.waiting,
	})
	d.waiting = nil
}

func (d *lineDecoder) Close(reason string, at time.Time) {
	d.finish(recording.Incomplete, reason, at)
	d.stopped = true
}

func (d *lineDecoder) Gap(_ proto.Side, _ int64, cause string, at time.Time) { d.Close(cause, at) }
func (d *lineDecoder) Unsupported(reason string, at time.Time)               { d.Close(reason, at) }
func (d *lineDecoder) End(proto.Side, time.Time)                             {}

func (d *lineDecoder) Status() proto.Status {
	return proto.Status{Busy: d.waiting != nil, Stopped: d.stopped}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// dialEcho connects to a server in memory that repeats each line after "OK".
func dialEcho(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		for in := bufio.NewScanner(far); in.Scan(); {
			fmt.Fprintln(far, "OK", in.Text())
		}
	}()
	return near, nil
}

// recordLines sends requests through a relay, and returns the path of the recording's file.
func recordLines(t *testing.T, requests ...string) string {
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w := must(recordings.Create(catalog.Options{Name: "toy"}))
	relay := capture.Relay{
		To:   pipe.Origin{Host: "store.test"},
		Dial: dialEcho,
		Taps: capture.NewTaps(lines{}, recording.Limits{}, nil, func(op *recording.Operation) {
			op.Direction = recording.Out // as for a dependency
			w.Add(op)
		}),
	}
	client, accepted := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { relay.Serve(t.Context(), accepted) })
	replies := bufio.NewReader(client)
	for _, request := range requests {
		must(fmt.Fprintln(client, request))
		if reply := must(replies.ReadString('\n')); reply != "OK "+request+"\n" {
			t.Errorf("the reply to %q is %q", request, reply)
		}
	}
	must(0, client.Close())
	serving.Wait()
	must(w.Finish(catalog.Ending{}))
	return filepath.Join(recordings.RecordingsDir(), "toy", recording.FileName)
}

func TestANewProtocolIsRecordedWithNoChangeElsewhere(t *testing.T) {
	const secret = "made-up-secret-1"
	path := recordLines(t, "SET password "+secret, "GET colour")
	if file := must(os.ReadFile(path)); bytes.Contains(file, []byte(secret)) {
		t.Errorf("the secret was stored:\n%s", file)
	}

	r := must(recording.Open(path, proto.Table{lines{}}.Parse))
	defer r.Close()
	var got []command
	for op, err := range r.Operations() {
		if must(op, err).State != recording.Complete || op.Ability() != "lines" {
			t.Errorf("%+v", op)
		}
		got = append(got, *op.Exchange.(*command))
	}
	want := []command{
		{verb: "SET", key: "password", value: "__redacted_cred1__", reply: "OK SET password __redacted_cred1__"},
		{verb: "GET", key: "colour", reply: "OK GET colour"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAnExchangeThatCannotRedactItselfIsNotStored(t *testing.T) {
	w := must(catalog.Catalog{Dir: t.TempDir()}.Create(catalog.Options{}))
	storageOnly := struct{ recording.Exchange }{&command{verb: "GET", reply: "OK"}}
	w.Add(&recording.Operation{Direction: recording.In, State: recording.Complete, Exchange: storageOnly})
	summary, err := w.Finish(catalog.Ending{})
	if err == nil || summary.Lost != 1 || summary.Operations() != 0 {
		t.Errorf("%+v, %v", summary, err)
	}
}

func TestAProtocolThatIsNotInTheTableIsUnsupported(t *testing.T) {
	r := must(recording.Open(recordLines(t, "GET colour"), protocols.All.Parse))
	defer r.Close()
	var ops []*recording.Operation
	for op, err := range r.Operations() {
		ops = append(ops, must(op, err))
	}
	if len(ops) != 1 || ops[0].State != recording.Unsupported || !strings.Contains(ops[0].Reason, `"lines"`) {
		t.Errorf("%+v", ops)
	}
}
