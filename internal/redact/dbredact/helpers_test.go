package dbredact_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// Made-up secrets.
const (
	tokenA = "x7Gq2LmZp9Rt4VbK8sWdHn3Jc6YfQ1uE"
	tokenB = "b8Mw4DrS7gNv2XeL9qUj5kTz0PaXw1Cy"
	bcrypt = "$2b$12$" + tokenA + "./7gNv2XeL9qUj5kTz0Pa"
	pem    = "-----BEGIN PRIVATE KEY-----\n" + tokenA + "\n" + tokenB + "\n-----END PRIVATE KEY-----"
	jwt    = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ." + tokenB
)

var keyring = secret.NewKey().Keyring("recording")

type noSigners struct{}

func (noSigners) SawToken(string, string) string { return "" }
func (noSigners) SawResponse([]byte) bool        { return false }

// A recorder redacts operations in order and sweeps the earlier ones, as a recording's writer does.
type recorder struct {
	t        testing.TB
	redactor *redact.Redactor
	ops      []*operation
	sweeps   int
}

type operation struct {
	redact  func(*redact.Redactor)
	texts   func() []string
	secrets []secret.Info
}

func newRecorder(t testing.TB, opts redact.Options) *recorder {
	opts.Rules = redact.ForRecording
	opts.Keyring = keyring
	opts.Signers = noSigners{}
	opts.Roots = slices.Concat(httpredact.Roots, dbredact.SQLRoots, dbredact.RedisRoots)
	redactor, err := redact.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return &recorder{t: t, redactor: redactor}
}

func (r *recorder) add(inbound bool, op *operation) *operation {
	r.redactor.SetInbound(inbound)
	op.redact(r.redactor)
	op.secrets = slices.Clone(r.redactor.TakeSecrets())
	r.ops = append(r.ops, op)
	var sweep redact.Sweep
	r.redactor.Collect(&sweep, time.Time{}, time.Time{})
	if !sweep.Empty() {
		r.sweeps++
		for _, stored := range r.ops {
			stored.secrets, _ = sweep.Apply(time.Time{}, stored.secrets, stored.redact)
		}
	}
	return op
}

// redactCells redacts a row of columns such as "users.name users.password".
func redactCells(p *dbredact.Pass, root, names string, cells []string) {
	var columns []dbredact.Column
	var bare []string
	for name := range strings.FieldsSeq(names) {
		table, column, _ := strings.Cut(name, ".")
		columns = append(columns, dbredact.SQLColumn(table, column))
		bare = append(bare, column)
	}
	p.Row(columns, cells, func(i int) value.Path { return value.Path{{Key: root}}.Index(0).Key(bare[i]) })
}

func (r *recorder) statement(do func(p *dbredact.Pass), cells []string) *operation {
	return r.add(false, &operation{
		redact: func(redactor *redact.Redactor) { do(dbredact.NewPass(redactor)) },
		texts:  func() []string { return cells },
	})
}

func (r *recorder) write(names string, cells ...string) *operation {
	return r.statement(func(p *dbredact.Pass) { redactCells(p, "params", names, cells) }, cells)
}

func (r *recorder) read(names string, cells ...string) *operation {
	return r.statement(func(p *dbredact.Pass) {
		p.Response()
		redactCells(p, "rows", names, cells)
	}, cells)
}

func at(root string) func() value.Path {
	return func() value.Path { return value.Path{{Key: root}} }
}

// get is a Redis command that reads a value.
func (r *recorder) get(key, field, text string) *operation {
	cells := []string{key, text}
	return r.statement(func(p *dbredact.Pass) {
		column := dbredact.RedisColumn(cells[0], field)
		cells[0] = p.Key(cells[0], at("key"))
		p.Response()
		cells[1] = p.Value(column, cells[1], at("reply"))
	}, cells)
}

// message reads a header line, or else a JSON body.
func message(text string) (m httpmsg.Message) {
	if name, content, ok := strings.Cut(text, ": "); ok {
		m.Header = httpmsg.Header{{Name: name, Value: content}}
	} else {
		m.Body.Data = []byte(text)
	}
	return m
}

func (r *recorder) http(inbound bool, request, response string) *operation {
	req := &httpmsg.Request{Method: "POST", URL: "http://shop.test/x", Message: message(request)}
	resp := &httpmsg.Response{Status: 200, Message: message(response)}
	spell := func(m httpmsg.Message) string { return fmt.Sprintf("%v%s", m.Header, m.Body.Data) }
	return r.add(inbound, &operation{
		redact: func(redactor *redact.Redactor) { httpredact.Exchange(redactor, req, resp) },
		texts:  func() []string { return []string{spell(req.Message), spell(resp.Message)} },
	})
}

func (op *operation) String() string { return strings.Join(op.texts(), " | ") }

// shape returns what is stored, with * for each placeholder.
func (op *operation) shape() string {
	return redact.Refill(op.String(), func(string) string { return "*" })
}

// restored returns what is stored with its seals opened, and with ? for each label that has none.
func (op *operation) restored() string {
	var open func(label string) string
	open = func(label string) string {
		for _, info := range op.secrets {
			if plain, err := keyring.Open(info); info.Label == label && err == nil {
				return redact.Refill(plain, open)
			}
		}
		return "?"
	}
	return redact.Refill(op.String(), open)
}

func (op *operation) label() string { return redact.Label(op.String()) }

func (r *recorder) want(got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("got  %q\nwant %q", got, want)
	}
}

// wantGone checks that no operation holds a text, even to someone who has the key.
func (r *recorder) wantGone(text string) {
	r.t.Helper()
	for _, op := range r.ops {
		if strings.Contains(op.restored(), text) {
			r.t.Errorf("%q is still in %q", text, op.restored())
		}
	}
}
