package sqltape_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/decktest"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/sqltape"
)

// oddDriver does what other drivers do and SQLite's does not. It has only the oldest
// interfaces, takes slices, gives several result sets, loses a connection and has an
// error type.
type oddDriver struct{ dropped bool }

type serverError struct{ Code string }

func (e *serverError) Error() string { return "server error " + e.Code }

func init() { sql.Register("odd", &oddDriver{}) }

func (d *oddDriver) Open(name string) (driver.Conn, error) {
	return nil, fmt.Errorf("cannot reach %s", name)
}

func (d *oddDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d *oddDriver) Driver() driver.Driver                        { return d }
func (d *oddDriver) Close() error                                 { return nil }
func (d *oddDriver) Begin() (driver.Tx, error)                    { return d, nil }
func (d *oddDriver) Commit() error                                { return nil }
func (d *oddDriver) Rollback() error                              { return nil }
func (d *oddDriver) CheckNamedValue(*driver.NamedValue) error     { return nil }

func (d *oddDriver) Prepare(query string) (driver.Stmt, error) {
	if !d.dropped {
		d.dropped = true
		return nil, driver.ErrBadConn
	}
	if query == "lost" {
		return nil, driver.ErrBadConn
	}
	if query == "duplicate" {
		return nil, &serverError{"23505"}
	}
	return oddStmt{}, nil
}

type oddStmt struct{}

func (oddStmt) Close() error  { return nil }
func (oddStmt) NumInput() int { return 1 }

func (oddStmt) Exec(args []driver.Value) (driver.Result, error) {
	if args[0] == "lost" {
		return nil, driver.ErrBadConn
	}
	return driver.RowsAffected(len(args[0].([]int))), nil
}

func (oddStmt) Query([]driver.Value) (driver.Rows, error) {
	return &oddRows{sets: [][]driver.Value{
		{uint64(math.MaxUint64), float32(0.1), math.NaN()},
		{time.Date(12000, 1, 1, 0, 0, 0, 1, time.UTC), time.Date(1880, 1, 1, 0, 0, 0, 0, time.FixedZone("LMT", 3208))},
	}}, nil
}

type oddRows struct {
	sets [][]driver.Value
}

func (r *oddRows) Columns() []string      { return []string{"c"} }
func (r *oddRows) Close() error           { return nil }
func (r *oddRows) HasNextResultSet() bool { return len(r.sets) > 1 }

func (r *oddRows) NextResultSet() error {
	r.sets = r.sets[1:]
	if len(r.sets) == 0 {
		return io.EOF
	}
	return nil
}

func (r *oddRows) Next(dest []driver.Value) error {
	if len(r.sets[0]) == 0 {
		return io.EOF
	}
	dest[0], r.sets[0] = r.sets[0][0], r.sets[0][1:]
	return nil
}

func TestOtherDrivers(t *testing.T) {
	observe := func(db *sql.DB) (l log) {
		defer db.Close()
		l.result(db.Exec("array", []int{1, 2, 3}))
		l.result(must(db.Prepare("array")).Exec())
		l.rows(db.Query("sets", 1))
		_, err := db.Exec("duplicate")
		found, _ := errors.AsType[*serverError](err)
		l.add(found)
		return l
	}
	decktest.CheckReplay(t, observe(sql.OpenDB(&oddDriver{})), func(d tape.Deck) log {
		return observe(sqltape.OpenDB(d, &oddDriver{}, sqltape.Options{Errors: []error{(*serverError)(nil)}}))
	})
}

func TestALostConnection(t *testing.T) {
	observe := func(db *sql.DB) (l log) {
		defer db.Close()
		prepared := must(db.Prepare("array"))
		l.result(prepared.Exec("lost"))
		for _, lose := range []func(*sql.Tx) (sql.Result, error){
			func(tx *sql.Tx) (sql.Result, error) { return tx.Exec("lost") },
			func(tx *sql.Tx) (sql.Result, error) { return tx.Stmt(prepared).Exec("lost") },
		} {
			l.result(prepared.Exec([]int{1}))
			tx := must(db.Begin())
			l.result(lose(tx))
			l.add(tx.Rollback())
		}
		l.result(prepared.Exec([]int{1, 2}))
		return l
	}
	decktest.CheckReplay(t, observe(sql.OpenDB(&oddDriver{})), func(d tape.Deck) log {
		return observe(sqltape.OpenDB(d, &oddDriver{}, sqltape.Options{}))
	})
}

func TestTheDataSourceIsNotStored(t *testing.T) {
	recorded := decktest.CheckReplay(t, "cannot reach (the data source)", func(d tape.Deck) string {
		db := must(sqltape.Open(d, "odd", "user:hunter2@host", sqltape.Options{}))
		defer db.Close()
		return db.Ping().Error()
	})
	if strings.Contains(decktest.Text(t, recorded), "hunter2") {
		t.Error("the password is on the tape")
	}
}

func TestOutputParametersAreRefused(t *testing.T) {
	db := sqltape.OpenDB(tape.NewRecorder(), &oddDriver{}, sqltape.Options{})
	defer db.Close()
	_, err := db.Exec("call", sql.Out{Dest: new(int)})
	decktest.WantError(t, err, "output parameters")
}
