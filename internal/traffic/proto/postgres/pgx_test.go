package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reprise/reprise/internal/recording"
)

const shopSchema = `
	CREATE TYPE mood AS ENUM ('glad', 'sad');
	CREATE DOMAIN quantity AS int CHECK (VALUE >= 0);
	CREATE TABLE orders (
		id serial PRIMARY KEY, name text UNIQUE, total numeric, paid bool, weight float8, placed timestamptz,
		tags text[], data jsonb, token uuid, raw bytea, mood mood, count quantity);
	CREATE TABLE lines (order_id int REFERENCES orders DEFERRABLE INITIALLY DEFERRED, note text);
	CREATE FUNCTION chatty(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'got %', n; RETURN n; END $$;`

// A transcript is what a client saw.
type transcript struct{ strings.Builder }

func (s *transcript) say(items ...any) { fmt.Fprintln(s, items...) }

func (s *transcript) rows(rows pgx.Rows, err error) {
	if err != nil {
		s.say(err)
		return
	}
	for rows.Next() {
		values, err := rows.Values()
		for i, v := range values {
			if at, ok := v.(time.Time); ok {
				values[i] = at.UTC()
			}
		}
		s.say(string(must(json.Marshal(values))), err)
	}
	s.say(rows.CommandTag(), rows.Err())
}

// withPool returns a client that takes turns on a number of connections, so that each has another cache.
func withPool(mode pgx.QueryExecMode, size int, use func(*transcript, func() *pgx.Conn)) client {
	return func(location string) string {
		var s transcript
		config := must(pgx.ParseConfig(location))
		config.DefaultQueryExecMode = mode
		config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { s.say("notice", n.Message) }
		var conns []*pgx.Conn
		for range size {
			conn := must(pgx.ConnectConfig(context.Background(), config))
			defer func() { _ = conn.Close(context.Background()) }()
			conns = append(conns, conn)
		}
		turn := 0
		use(&s, func() *pgx.Conn {
			turn++
			return conns[turn%size]
		})
		return s.String()
	}
}

func shop(s *transcript, next func() *pgx.Conn) {
	ctx := context.Background()
	placed := time.Date(2024, 3, 31, 1, 30, 0, 120000000, time.UTC)
	for i := range 3 {
		s.rows(next().Query(ctx, `INSERT INTO orders (name, total, paid, weight, placed, tags, data, token, mood, count)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING id`,
			fmt.Sprint("ann\t\\ é ", i), "12.50", i == 1, 0.1, placed, []string{"a b", `"`, ""}, `{"total": 5}`,
			"6f1c1d0e-6b53-4bb0-9d5e-0a1b2c3d4e5f", "glad", i))
		s.rows(next().Query(ctx, `SELECT *, '\x00ff'::bytea, NULL FROM orders WHERE id <= $1 ORDER BY id`, i+1))
		s.say(next().Ping(ctx))
	}
	s.rows(next().Query(ctx, `SELECT chatty($1)`, 4))
	s.rows(next().Query(ctx, `SELECT 1 AS alive`))
	s.rows(next().Query(ctx, `SELECT FROM orders`))
	s.rows(next().Query(ctx, `SELECT 6 / (3 - n) FROM generate_series(1, 5) n`))
	s.say(next().Exec(ctx, `SELECT * FROM missing WHERE id = $1`, 1))
	s.say(next().Exec(ctx, `UPDATE orders SET count = $1`, -1))
	s.say(next().Exec(ctx, `INSERT INTO lines VALUES ($1)`, 99)) // fails when it commits

	for _, name := range []string{"bob", "bob"} {
		batch := new(pgx.Batch)
		batch.Queue(`UPDATE orders SET paid = $1`, true)
		batch.Queue(`INSERT INTO orders (name) VALUES ($1)`, name)
		batch.Queue(`DELETE FROM lines WHERE order_id = $1`, 7)
		s.say(next().SendBatch(ctx, batch).Close())
	}

	tx := must(next().BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable}))
	inner := must(tx.Begin(ctx))
	s.say(inner.Exec(ctx, `INSERT INTO orders (name) VALUES ($1)`, "bob"))
	s.say(inner.Exec(ctx, `UPDATE orders SET paid = $1`, false))
	s.say(string(tx.Conn().PgConn().TxStatus()), inner.Rollback(ctx), string(tx.Conn().PgConn().TxStatus()))
	s.say(tx.Exec(ctx, `INSERT INTO lines VALUES ($1)`, 1))
	s.say(tx.Commit(ctx))

	tx = must(next().Begin(ctx))
	s.say(tx.Exec(ctx, `INSERT INTO orders (name) VALUES ($1)`, "bob"))
	s.say(tx.Commit(ctx))

	conn := next()
	s.say(conn.Exec(ctx, `SET TIME ZONE 'Europe/Berlin'; SELECT 1`))
	s.say(conn.PgConn().ParameterStatus("TimeZone"))
	s.rows(conn.Query(ctx, `SELECT placed, placed::text FROM orders WHERE id = $1`, 1))
	s.say(conn.Exec(ctx, `DISCARD ALL`))
	s.say(conn.PgConn().ParameterStatus("TimeZone"), conn.DeallocateAll(ctx))
}

func TestPgxInEachMode(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		t.Run(mode.String(), func(t *testing.T) {
			r, saw := sameInReplay(t, shopSchema, withPool(mode, 2, shop), withPool(mode, 1, shop),
				withPool(mode, 5, shop))
			for _, want := range []string{"notice got 4", "23503", "23505", "25P02", "42P01", "22012",
				"Europe/Berlin"} {
				if !strings.Contains(saw, want) {
					t.Errorf("the client did not see %q", want)
				}
			}
			insert := r.find(t, "INSERT INTO orders").RequestValue(recording.Limits{}).Field("params").String()
			if !strings.Contains(insert, `{"data":{"total":5}}`) ||
				!strings.Contains(insert, `{"tags":["a b","\"",""]}`) {
				t.Errorf("the parameters are %s", insert)
			}
		})
	}
}

func TestTextAndBinaryAnswerEachOther(t *testing.T) {
	use := func(s *transcript, next func() *pgx.Conn) {
		ctx := context.Background()
		s.rows(next().Query(ctx, `INSERT INTO orders (id, total, paid, weight, placed, tags, mood, count, raw)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, '\x6869') RETURNING *`,
			7, 12.5, true, 0.1, time.Date(2024, 3, 31, 1, 30, 0, 120000000, time.UTC), []string{"a b"}, "sad", 3))
	}
	binary := withPool(pgx.QueryExecModeCacheStatement, 1, use)
	text := withPool(pgx.QueryExecModeExec, 1, use)
	r, _ := sameInReplay(t, shopSchema, binary, text)
	if want := `"rows":"7\t\\N\t12.5\tt\t0.1\t2024-03-31 01:30:00.12+00\t{\"a b\"}`; !strings.Contains(r.text(t),
		want) {
		t.Errorf("the recording lacks %s:\n%s", want, r.text(t))
	}
	sameInReplay(t, shopSchema, text, binary) // nothing was described
}

func TestCopy(t *testing.T) {
	use := func(chunked bool) client {
		return withPool(pgx.QueryExecModeCacheStatement, 2, func(s *transcript, next func() *pgx.Conn) {
			ctx := context.Background()
			copyIn := func(sql, data string) {
				var from io.Reader = strings.NewReader(data)
				if chunked {
					from = iotest.OneByteReader(from)
				}
				s.say(next().PgConn().CopyFrom(ctx, from, sql))
			}
			s.say(next().CopyFrom(ctx, pgx.Identifier{"orders"}, []string{"name", "total", "raw"},
				pgx.CopyFromRows([][]any{{"ann", 1.5, []byte{0, 255}}, {"a\tb\n\"c\",", nil, []byte("hi")}})))
			copyIn(`COPY orders (name, total) FROM STDIN`, "bob\\tx\\\\\t\\N\r\n\\101\t2\r\n\\.\r\n")
			copyIn(`COPY orders (name, total) FROM STDIN WITH (FORMAT csv, HEADER)`,
				"name,total\n\"c,\"\"\nd\",3\n\"\",")
			copyIn(`COPY orders (name, total) FROM STDIN DELIMITER '|' NULL AS 'none'`, "e\\|f|none\n")
			copyIn(`COPY orders (name, total) FROM STDIN`, "f\tmany\n")
			copyIn(`COPY missing FROM STDIN`, "1\n")
			s.say(next().PgConn().CopyFrom(ctx, iotest.ErrReader(errors.New("no file")), `COPY lines FROM STDIN`))
			for _, options := range []string{
				"", "(FORMAT binary)", "CSV HEADER", `(FORMAT csv, FORCE_QUOTE *, ESCAPE '\', DELIMITER ';', NULL 'x')`,
			} {
				var out bytes.Buffer
				s.say(next().PgConn().CopyTo(ctx, &out, `COPY orders (name, total, raw) TO STDOUT `+options))
				s.say(fmt.Sprintf("%q", out.String()))
			}
		})
	}
	r, _ := sameInReplay(t, shopSchema, use(false), use(true))
	var copied []string
	for _, op := range r.ops {
		if x := exchangeOf(op); x.request.statement().action == actCopyIn {
			copied = append(copied, x.RequestValue(recording.Limits{}).Field("rows").String())
		}
	}
	want := []string{
		`[{"name":"ann","raw":"(bytes) \u0000ÿ","total":"1.5"},{"name":"a\tb\n\"c\",","raw":"hi","total":null}]`,
		`[{"name":"bob\tx\\","total":null},{"name":"A","total":"2"}]`,
		`[{"name":"name","total":"total"},{"name":"c,\"\nd","total":"3"},{"name":"","total":null}]`,
		`[{"name":"e|f","total":null}]`,
		`[{"name":"f","total":"many"}]`,
		`[]`,
		`[]`,
	}
	slices.Sort(want)
	slices.Sort(copied)
	if diff := cmp.Diff(want, copied); diff != "" {
		t.Error(diff)
	}
}

func TestListen(t *testing.T) {
	use := withPool(pgx.QueryExecModeCacheStatement, 2, func(s *transcript, next func() *pgx.Conn) {
		ctx := context.Background()
		listener := next()
		s.say(listener.Exec(ctx, `LISTEN "Jobs"`))
		s.say(next().Exec(ctx, `SELECT pg_notify($1, $2)`, "Jobs", "theirs"))
		s.say(listener.Exec(ctx, `NOTIFY "Jobs", 'ours'`))
		for range 2 {
			n := must(listener.WaitForNotification(ctx))
			s.say(n.Channel, n.Payload, n.PID == listener.PgConn().PID())
		}
	})
	if _, saw := sameInReplay(t, "", use, use); !strings.Contains(saw, "Jobs theirs false\nJobs ours true") {
		t.Errorf("the client saw %s", saw)
	}
}

func TestACanceledStatementIsHeldUntilTheClientCancels(t *testing.T) {
	use := func(location string) string {
		conn := must(pgconn.Connect(t.Context(), location))
		defer func() { _ = conn.Close(t.Context()) }()
		ended := make(chan error)
		go func() { ended <- conn.Exec(t.Context(), `SELECT pg_sleep(600)`).Close() }()
		// A request that comes before the statement has begun is ignored.
		for {
			select {
			case err := <-ended:
				return fmt.Sprintln(err, conn.IsClosed())
			case <-time.After(50 * time.Millisecond):
				_ = conn.CancelRequest(t.Context())
			}
		}
	}
	database := newDatabase(t, "")
	var want, got string
	r := record(t, database, func(location string) { want = use(location) })
	for _, op := range r.ops {
		op.Duration = time.Hour // so only the cancellation can end the wait
	}
	problems := r.replay(t, database, func(location string) { got = use(location) })
	if got != want || !strings.Contains(want, "57014) false") || len(problems) > 0 {
		t.Errorf("recorded\n%sand replayed\n%s%q", want, got, problems)
	}
}

func TestConcurrentPool(t *testing.T) {
	use := func(size int32) client {
		return func(location string) string {
			config := must(pgxpool.ParseConfig(location))
			config.MaxConns = size
			pool := must(pgxpool.NewWithConfig(t.Context(), config))
			defer pool.Close()
			answers := make([]string, 60)
			var all sync.WaitGroup
			for i := range answers {
				all.Go(func() {
					if err := pool.QueryRow(t.Context(), `SELECT md5($1)`, fmt.Sprint(i)).
						Scan(&answers[i]); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			return strings.Join(answers, "\n")
		}
	}
	sameInReplay(t, "", use(3), use(1), use(8))
}

func TestAMissFailsTheTransactionAndKeepsTheConnection(t *testing.T) {
	use := func(sql string, id int) client {
		return withPool(pgx.QueryExecModeCacheStatement, 1, func(s *transcript, next func() *pgx.Conn) {
			tx := must(next().Begin(t.Context()))
			s.say(tx.Exec(t.Context(), sql, id))
			s.say(tx.Exec(t.Context(), `SELECT 1`))
			s.say(tx.Commit(t.Context()), next().Ping(t.Context()))
		})
	}
	const sql = `DELETE FROM orders WHERE id = $1`
	database := newDatabase(t, shopSchema)
	r := record(t, database, func(location string) { use(sql, 1)(location) })
	for _, changed := range []client{use(sql, 2), use(`DELETE FROM orders WHERE id > $1`, 1)} {
		var saw string
		problems := r.replay(t, database, func(location string) { saw = changed(location) })
		want := " ERROR: reprise: not recorded (SQLSTATE RP001)\n" +
			" ERROR: " + errInFailedTransaction.get(fieldMessage) + " (SQLSTATE 25P02)\n" +
			pgx.ErrTxCommitRollback.Error() + " <nil>\n"
		if saw != want || len(problems) != 2 {
			t.Errorf("the client saw\n%sand the problems are %q", saw, problems)
		}
	}
}

func TestALongPipelineDoesNotDeadlock(t *testing.T) {
	const statements = 200_000
	ours, theirs := net.Pipe() // it has no buffer at all
	defer ours.Close()
	go func() {
		defer theirs.Close()
		newBook(nil).respond(theirs)
	}()
	frontend := pgproto3.NewFrontend(ours, ours)
	frontend.Send(&pgproto3.StartupMessage{ProtocolVersion: 3<<16 | 9, Parameters: map[string]string{"_pq_.x": "1"}})
	for range statements {
		frontend.Send(&pgproto3.Query{String: "SELECT 1"})
	}
	if err := frontend.Flush(); err != nil {
		t.Fatal(err)
	}
	want := &pgproto3.NegotiateProtocolVersion{
		NewestMinorProtocol: pgproto3.ProtocolVersion32, UnrecognizedOptions: []string{"_pq_.x"},
	}
	if diff := cmp.Diff(pgproto3.BackendMessage(want), must(frontend.Receive())); diff != "" {
		t.Error(diff)
	}
	for rows := 0; rows < statements; {
		if _, ok := must(frontend.Receive()).(*pgproto3.DataRow); ok {
			rows++
		}
	}
}
