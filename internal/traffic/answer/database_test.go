package answer

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/postgres"
	"github.com/reprise/reprise/internal/traffic/protocols"
)

// This file has the means to write a service's traffic to PostgreSQL as a few lines, and to replay it with a real driver.

const databaseOrigin = "postgres://db.test:5432"

var trafficStart = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func millis(n int) time.Time { return trafficStart.Add(time.Duration(n) * time.Millisecond) }

// A traffic is a recording that is being made up. Its times are in milliseconds.
type traffic struct {
	ops      []*recording.Operation
	roles    map[*recording.Operation]Role
	decoders map[int]proto.Decoder
	inside   map[int]bool // whether a connection is in a transaction
}

type encoder interface{ Encode([]byte) ([]byte, error) }

func (tr *traffic) feed(conn int, from proto.Side, at time.Time, messages ...encoder) {
	var data []byte
	for _, m := range messages {
		data = must(m.Encode(data))
	}
	tr.decoders[conn].Feed(proto.Segment{From: from, Data: data, Time: at, Acked: proto.NoAck})
}

func (tr *traffic) open(conn, at int) {
	if tr.decoders[conn] != nil {
		return
	}
	info := proto.Connection{ID: int64(conn), Direction: recording.Out, Destination: databaseOrigin}
	tr.decoders[conn] = postgres.Protocol{}.NewDecoder(info, func(op *recording.Operation) { tr.ops = append(tr.ops, op) })
	tr.feed(conn, proto.Client, millis(at), &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersionNumber, Parameters: map[string]string{"user": "app", "database": "app"},
	})
	tr.feed(conn, proto.Server, millis(at), &pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
}

// sql adds a statement. answer is "COLUMN: VALUE, VALUE", with no values for no rows, or "" for one that has no columns.
func (tr *traffic) sql(at, conn int, text, answer string) {
	tr.open(conn, at)
	tr.feed(conn, proto.Client, millis(at), &pgproto3.Query{String: text})
	verb, _, _ := strings.Cut(text, " ")
	tag := map[string]string{"INSERT": "INSERT 0 1", "UPDATE": "UPDATE 1", "DELETE": "DELETE 1"}[verb]
	var messages []encoder
	if column, values, hasRows := strings.Cut(answer, ":"); hasRows {
		const textType = 25
		fields := []pgproto3.FieldDescription{{Name: []byte(column), DataTypeOID: textType}}
		messages = append(messages, &pgproto3.RowDescription{Fields: fields})
		for v := range strings.FieldsFuncSeq(values, func(r rune) bool { return r == ',' }) {
			messages = append(messages, &pgproto3.DataRow{Values: [][]byte{[]byte(strings.TrimSpace(v))}})
		}
		tag = cmp.Or(tag, fmt.Sprint("SELECT ", len(messages)-1))
	}
	tr.inside[conn] = verb == "BEGIN" || tr.inside[conn] && verb != "COMMIT" && verb != "ROLLBACK"
	messages = append(messages, &pgproto3.CommandComplete{CommandTag: []byte(cmp.Or(tag, verb))}, tr.ready(conn))
	tr.feed(conn, proto.Server, millis(at).Add(500*time.Microsecond), messages...)
}

func (tr *traffic) ready(conn int) encoder {
	if tr.inside[conn] {
		return &pgproto3.ReadyForQuery{TxStatus: 'T'}
	}
	return &pgproto3.ReadyForQuery{TxStatus: 'I'}
}

func (tr *traffic) notify(at, conn int, channel, payload string) {
	tr.feed(conn, proto.Server, millis(at), &pgproto3.NotificationResponse{Channel: channel, Payload: payload})
}

// request adds "METHOD /PATH", which a replay then knows by that text, with the body of its response.
func (tr *traffic) request(start, end int, request, body string) *recording.Operation {
	method, path, _ := strings.Cut(request, " ")
	op := operation(recording.In, 0, end-start, exchange(method+" shop.test"+path, "200 "+body))
	op.Start = millis(start)
	tr.ops = append(tr.ops, op)
	tr.roles[op] = Role{Sent: true, Write: method != "GET"}
	return op
}

// skipped adds a request that the replay does not send.
func (tr *traffic) skipped(start, end int, request string) {
	op := tr.request(start, end, request, "")
	tr.roles[op] = Role{Write: tr.roles[op].Write}
}

// A databaseReplay drives a book, and is the copy too.
type databaseReplay struct {
	t        *testing.T
	book     *Book
	learner  *baseline.Learner
	requests map[string][]*recording.Operation // by "METHOD /PATH", in recorded order
	conns    map[int]*pgconn.PgConn

	mu       sync.Mutex
	now      time.Time // by the copy's clock
	problems []string
}

// A storedTraffic can be replayed any number of times.
type storedTraffic struct {
	rec   *recording.Recording
	roles []Role // by seq
	// learned is what the last calibration found.
	learned *baseline.Baseline
}

func recordTraffic(t *testing.T, fill func(*traffic)) *storedTraffic {
	tr := &traffic{roles: map[*recording.Operation]Role{}, decoders: map[int]proto.Decoder{}, inside: map[int]bool{}}
	fill(tr)
	end := func(op *recording.Operation) time.Time { return op.Start.Add(op.Duration) }
	slices.SortStableFunc(tr.ops, func(a, b *recording.Operation) int { return end(a).Compare(end(b)) })
	stored := &storedTraffic{roles: []Role{{}}}
	recordings := catalog.Catalog{Dir: t.TempDir()}
	w := must(recordings.Create(catalog.Options{Name: "r"}))
	ended := end(tr.ops[len(tr.ops)-1])
	for _, op := range tr.ops {
		stored.roles = append(stored.roles, tr.roles[op])
		w.Add(op)
	}
	must(w.Finish(catalog.Ending{Ended: ended}))
	stored.rec = must(recordings.Open("r"))
	stored.rec.Created = trafficStart
	t.Cleanup(func() { _ = stored.rec.Close() })
	return stored
}

// replay lets a copy run, and returns the problems. With calibrate, it keeps what it learns for later replays.
func (s *storedTraffic) replay(t *testing.T, calibrate bool, copy func(*databaseReplay)) []string {
	r := &databaseReplay{t: t, requests: map[string][]*recording.Operation{}, conns: map[int]*pgconn.PgConn{}}
	r.now = trafficStart
	for op, err := range s.rec.Operations() {
		request, _ := CallOf(must(op, err))
		if op.Direction == recording.In {
			name := request.Target().Method + " " + request.Target().Path
			r.requests[name] = append(r.requests[name], op)
		}
	}
	index := must(NewIndex(s.rec, IndexOptions{
		Scan: func(visit func(*recording.Operation, recording.Line) error) error {
			_, err := s.rec.Visit(t.Context(), visit)
			return err
		},
		Role:  func(op *recording.Operation) Role { return s.roles[op.Seq] },
		Habit: s.learned.HabitOf,
	}))
	values := fresh.NewTable()
	opts := BookOptions{
		Compare:  compare.Options{Values: values, Writes: true},
		Secrets:  credential.NewSource(s.rec.ID, nil, values),
		Redactor: must(catalog.NewRedactor(s.rec.Redaction)),
		Noun:     protocols.All.Noun,
		Makes:    s.learned.Makes,
		Now:      r.clock,
		Report:   r.report,
	}
	if calibrate {
		r.learner = new(baseline.Learner)
		opts.Learning = func() compare.Learning { return compare.LearnAll }
		opts.LearnHabit = r.learner.AddHabit
		opts.LearnMaker = r.learner.AddMaker
	}
	r.book = NewBook(index, opts)
	copy(r)
	must(r.book.Close(true))
	if calibrate {
		s.learned = must(baseline.Parse(must(must(r.learner.Baseline("")).Marshal())))
	}
	return r.problems
}

func (r *databaseReplay) clock() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now
}

func (r *databaseReplay) report(p Problem) {
	text := strings.TrimSpace(fmt.Sprintf("%s %s", p.Request.Method, p.Request.Path)) + " | " + p.Reason + " | " + p.Call.Text
	for _, d := range p.Differences {
		text += " | " + d.Path + " " + d.Change
	}
	if p.Inconclusive {
		text = "inconclusive " + text
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.problems = append(r.problems, text)
}

// serve replays the next request with a name, and returns what its statements were given.
func (r *databaseReplay) serve(name string, handle func()) Answers {
	op := r.requests[name][0]
	r.requests[name] = r.requests[name][1:]
	request := r.book.NewRequest(op, !strings.HasPrefix(name, "GET"))
	r.mu.Lock()
	r.now = op.Start.Add(time.Hour)
	r.mu.Unlock()
	request.Begin()
	handle()
	answers := request.Answers()
	if answers.Refused {
		request.End(Inconclusive)
	} else {
		request.End(Passed)
	}
	return answers
}

func (r *databaseReplay) conn(number int) *pgconn.PgConn {
	if r.conns[number] == nil {
		config := must(pgconn.ParseConfig("postgres://app@127.0.0.1/app?sslmode=disable"))
		config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go postgres.Protocol{}.Respond(server, proto.RespondOptions{
				Answerer: r.book, NewSession: r.book.NewSession, Origin: databaseOrigin,
			})
			r.t.Cleanup(func() { _ = client.Close() })
			return client, nil
		}
		r.conns[number] = must(pgconn.ConnectConfig(r.t.Context(), config))
	}
	return r.conns[number]
}

// ask returns the values that a statement gets, with commas between them, or "refused".
func (r *databaseReplay) ask(conn int, text string) string {
	results, err := r.conn(conn).Exec(r.t.Context(), text).ReadAll()
	if err != nil {
		return "refused"
	}
	var values []string
	for _, row := range results[0].Rows {
		values = append(values, string(row[0]))
	}
	return strings.Join(values, ", ")
}

// want asks, and checks the answer.
func (r *databaseReplay) want(conn int, text, want string) {
	r.t.Helper()
	if got := r.ask(conn, text); got != want {
		r.t.Errorf("%s got %q, want %q", text, got, want)
	}
}

// run makes statements that have no rows.
func (r *databaseReplay) run(conn int, statements ...string) {
	r.t.Helper()
	for _, text := range statements {
		r.want(conn, text, "")
	}
}

// wantProblems checks that each problem has the text in its place.
func wantProblems(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("problems:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
