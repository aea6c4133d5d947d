package sqltape_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/sqltape"
)

func must[T any](v T, err error) T { return decktest.Must(v, err) }

func dataSource(t *testing.T) string {
	return filepath.Join(t.TempDir(), "db") + "?_pragma=busy_timeout(60000)&_pragma=synchronous(off)&_pragma=foreign_keys(1)"
}

// open gives a fresh SQLite database when recording, and no driver at all in replay.
func open(t *testing.T, d tape.Deck) *sql.DB {
	name := "sqlite"
	if _, replaying := d.(*tape.Playback); replaying {
		name = "not registered"
	}
	db := must(sqltape.Open(d, name, dataSource(t), sqltape.Options{}))
	t.Cleanup(func() { must(0, db.Close()) })
	return db
}

// A log is what a program observed.
type log []string

func (l *log) add(values ...any) {
	*l = append(*l, fmt.Sprintf(strings.Repeat("%#v ", len(values)), values...))
}

func (l *log) result(r sql.Result, err error) {
	l.add(fmt.Sprint(err))
	if err == nil {
		l.add(fmt.Sprint(r.LastInsertId()), fmt.Sprint(r.RowsAffected()))
	}
}

func (l *log) rows(rows *sql.Rows, err error) {
	l.add(fmt.Sprint(err))
	if err != nil {
		return
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		types := must(rows.ColumnTypes())
		values, targets := make([]any, len(types)), make([]any, len(types))
		for i, c := range types {
			targets[i] = &values[i]
			l.add(c.Name(), c.DatabaseTypeName(), fmt.Sprint(c.Nullable()), fmt.Sprint(c.Length()),
				fmt.Sprint(c.DecimalSize()))
			if scan := c.ScanType(); scan != nil && scan.String() != "interface {}" {
				l.add(scan.String())
			}
		}
		for rows.Next() {
			must(0, rows.Scan(targets...))
			for _, v := range values {
				if at, ok := v.(time.Time); ok {
					v = at.String()
				}
				l.add(fmt.Sprintf("%T", v), v)
			}
		}
	}
	l.add(fmt.Sprint(rows.Err()))
}

// transparent fails unless program observes the same on the bare driver, while recorded
// and in replay.
func transparent(t *testing.T, program func(*sql.DB, *log)) *tape.Tape {
	t.Helper()
	observe := func(db *sql.DB) (l log) {
		program(db, &l)
		return l
	}
	bare := must(sql.Open("sqlite", dataSource(t)))
	defer bare.Close()
	return decktest.CheckReplay(t, observe(bare), func(d tape.Deck) log { return observe(open(t, d)) })
}

func TestValues(t *testing.T) {
	transparent(t, func(db *sql.DB, l *log) {
		must(0, db.Ping())
		l.result(db.Exec(`CREATE TABLE v (id INTEGER PRIMARY KEY, x, at DATETIME, name VARCHAR(20) NOT NULL DEFAULT '')`))
		for _, x := range []any{
			nil, true, int8(-1), int64(math.MinInt64), int64(1<<53 + 1), 0.1, 3.0, math.Inf(1), math.Copysign(0, -1),
			"", "héllo\x00\n", "\xff\xfe", `{"float":"1"}`, []byte{}, []byte(nil), []byte("text"), []byte{0, 0xff},
			[]byte(strings.Repeat("\xfe", 2*tape.SpillSize)), sql.NullString{}, sql.NullInt64{Int64: 4, Valid: true},
			new("pointer"), (*int)(nil),
		} {
			l.result(db.Exec(`INSERT INTO v (x) VALUES (?)`, x))
		}
		for _, at := range []time.Time{
			{}, time.Unix(1700000000, 123456789).UTC(), time.Date(2024, 2, 29, 1, 2, 3, 0, time.FixedZone("IST", 19800)),
		} {
			l.result(db.Exec(`INSERT INTO v (at) VALUES (:at)`, sql.Named("at", at)))
		}
		l.rows(db.Query(`SELECT * FROM v`))
		l.rows(db.Query(`SELECT x FROM v WHERE id < 0`))
		l.result(db.Exec(`INSERT INTO v (x) VALUES (?)`, []int{1}))
	})
}

func TestErrors(t *testing.T) {
	transparent(t, func(db *sql.DB, l *log) {
		l.result(db.Exec(`CREATE TABLE t (n INTEGER UNIQUE); INSERT INTO t VALUES (2), (1)`))
		l.result(db.Exec(`INSERT INTO t VALUES (1)`))
		l.result(db.Exec(`INSERT INTO t VALUES (?)`))
		l.rows(db.Query(`SELEKT`))
		l.rows(db.Query(`SELECT json(iif(n = 2, '{', '1')) FROM t ORDER BY n`)) // It fails after a row.
		l.add(errors.Is(db.QueryRow(`SELECT n FROM t WHERE n = 9`).Scan(new(int)), sql.ErrNoRows))
		_, err := db.Prepare(`SELEKT`)
		l.add(fmt.Sprint(err))
	})
}

func TestTransactionsAndStatements(t *testing.T) {
	transparent(t, func(db *sql.DB, l *log) {
		l.result(db.Exec(`CREATE TABLE t (n INTEGER PRIMARY KEY, parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)`))
		insert := must(db.Prepare(`INSERT INTO t VALUES (?, ?)`))
		defer insert.Close()
		list := must(db.Prepare(`SELECT n FROM t WHERE n > ?`))
		defer list.Close()
		l.result(insert.Exec(1, nil))
		for n, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
			tx := must(db.BeginTx(t.Context(), nil))
			l.result(tx.Stmt(insert).Exec(n+2, 1))
			l.rows(tx.Stmt(list).Query(0))
			l.rows(list.Query(0)) // On another connection, which sees none of it.
			l.add(end(tx), errors.Is(tx.Rollback(), sql.ErrTxDone))
			l.rows(list.Query(0))
		}
		tx := must(db.Begin())
		l.result(tx.Exec(`INSERT INTO t VALUES (9, 99)`))
		l.add(fmt.Sprint(tx.Commit()))
	})
}

func TestChangesAreCaught(t *testing.T) {
	const pay = `UPDATE account SET cents = cents - ?`
	type change struct {
		query     string
		amount    any
		outsideTx bool
		opts      sql.TxOptions
		rollBack  bool
	}
	program := func(db *sql.DB, c change) {
		_, _ = db.Exec(`CREATE TABLE account (cents)`)
		tx, err := db.BeginTx(t.Context(), &c.opts)
		if err != nil {
			return
		}
		defer func() { _ = tx.Rollback() }()
		if c.outsideTx {
			_, _ = db.Exec(c.query, c.amount)
		} else {
			_, _ = tx.Exec(c.query, c.amount)
		}
		if !c.rollBack {
			_ = tx.Commit()
		}
	}
	recorded := decktest.CheckReplay(t, 0, func(d tape.Deck) int {
		program(open(t, d), change{query: pay, amount: 5})
		return 0
	})
	for want, c := range map[string]change{
		"args.args[0]: recorded 5, called with 6":    {query: pay, amount: 6},
		`called with "5"`:                            {query: pay, amount: "5"},
		`called with {"float":"5"}`:                  {query: pay, amount: 5.0},
		"args.args[0]: recorded 5, called with {\"n": {query: pay, amount: sql.Named("n", 5)},
		"args.query":            {query: pay + " + 1", amount: 5},
		"args.in_tx":            {query: pay, amount: 5, outsideTx: true},
		"args.read_only":        {query: pay, amount: 5, opts: sql.TxOptions{ReadOnly: true}},
		"args.isolation":        {query: pay, amount: 5, opts: sql.TxOptions{Isolation: sql.LevelSerializable}},
		`op: recorded "commit"`: {query: pay, amount: 5, rollBack: true},
	} {
		playback := recorded.Play()
		program(open(t, playback), c)
		decktest.WantError(t, playback.Stop(), want)
	}
}

func TestThePoolMayDifferInReplay(t *testing.T) {
	const workers = 6
	decktest.CheckReplay(t, [workers]int{0, 10, 20, 30, 40, 50}, func(d tape.Deck) (sums [workers]int) {
		db := open(t, d)
		if _, replaying := d.(*tape.Playback); replaying {
			db.SetMaxIdleConns(0)
		}
		double := must(db.Prepare(`SELECT 2 * ?`))
		var group sync.WaitGroup
		for w := range workers {
			group.Go(func() {
				for range 5 {
					var n int
					must(0, double.QueryRow(w).Scan(&n))
					sums[w] += n
				}
			})
		}
		group.Wait()
		return sums
	}, tape.ByRequest)
}

func TestACancelledTransactionRollsBackOnce(t *testing.T) {
	decktest.CheckReplay(t, 0, func(d tape.Deck) (rows int) {
		db := open(t, d)
		db.SetMaxOpenConns(1) // The count waits for the rollback.
		must(db.Exec(`CREATE TABLE t (n)`))
		ctx, cancel := context.WithCancel(t.Context())
		must(must(db.BeginTx(ctx, nil)).Exec(`INSERT INTO t VALUES (1)`))
		cancel()
		must(0, db.QueryRow(`SELECT count(*) FROM t`).Scan(&rows))
		return rows
	})
}

func TestEndlessRowsAreRefused(t *testing.T) {
	db := open(t, tape.NewRecorder())
	err := db.QueryRow(`WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT zeroblob(8000000) FROM r`).Scan(new([]byte))
	decktest.WantError(t, err, "limit of 64 MiB")
}
