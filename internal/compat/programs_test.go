package compat

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/hosttape"
	"github.com/reprise/reprise/tape/httptape"
	"github.com/reprise/reprise/tape/sqltape"
)

// These are the programs whose runs testdata/v1 holds. They stand for a user's: if one has to
// change before it compiles or replays, a promise was broken.

var errSoldOut = errors.New("sold out")

// world is what the programs reach while they are recorded. In a replay it is empty.
type world struct {
	web   http.RoundTripper
	files fs.FS
	stock func(ctx context.Context, sku string) (int, error)
}

// quote is a Go function whose runs are in the audit log.
func (w world) quote() *reprise.Func[string, int] {
	return &reprise.Func[string, int]{ID: "shop.quote", Version: "1.0.0", Do: func(ctx context.Context, deck tape.Deck, sku string) (int, error) {
		left, err := tape.Func(deck, "stock", "count", w.stock, errSoldOut)(ctx, sku)
		return left*100 + hosttape.NewClock(deck).Now().UTC().Day(), err
	}}
}

// visit uses every adapter, and tells all that it saw.
func (w world) visit(ctx context.Context, deck tape.Deck) (string, error) {
	var saw strings.Builder
	note := func(values ...any) { fmt.Fprintln(&saw, values...) }
	err := errors.Join(w.browse(deck, note), query(ctx, deck, note))

	clock, random, files := hosttape.NewClock(deck), hosttape.NewRandom(deck), hosttape.NewFS(deck, w.files)
	note(clock.Now().UTC().Format(time.RFC3339Nano), clock.Sleep(ctx, time.Millisecond), random.Uint64())
	noise := make([]byte, 8)
	note(random.Read(noise))
	note(noise)
	note(fs.ReadFile(files, "etc/logo.bin"))
	note(fs.Glob(files, "etc/*"))
	note(fs.ReadLink(files, "etc/link"))
	for _, stat := range []func(fs.FS, string) (fs.FileInfo, error){fs.Stat, fs.Lstat} {
		if info, err := stat(files, "etc/link"); err == nil {
			note(info.Size(), info.Mode(), info.ModTime().Unix())
		}
	}
	_, missing := fs.ReadFile(files, "absent")
	pathError, ok := errors.AsType[*fs.PathError](missing)
	note(errors.Is(missing, fs.ErrNotExist), ok && pathError.Path == "absent")

	stock := tape.Func(deck, "stock", "count", w.stock, errSoldOut)
	note(stock(ctx, "tea"))
	_, soldOut := stock(ctx, "jam")
	note(errors.Is(soldOut, errSoldOut))
	return saw.String(), err
}

func (w world) browse(deck tape.Deck, note func(...any)) error {
	transport, err := httptape.New(deck, httptape.Options{Live: w.web, MatchHeaders: []string{"Authorization"}})
	if err != nil {
		return err
	}
	for _, call := range [][3]string{
		{"GET", "/json?b=2&a=1"}, {"POST", "/echo", `{"sku":"tea","password":"not-a-real-one-1"}`}, {"PUT", "/echo", "\xff\x00\xfe"},
		{"GET", "/gzip"}, {"GET", "/chunks"}, {"GET", "/large"}, {"GET", "/large.bin"}, {"GET", "/missing"}, {"GET", "/hangup"},
	} {
		request, err := http.NewRequest(call[0], "http://api.example.com"+call[1], strings.NewReader(call[2]))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer not-a-real-one-2")
		response, err := transport.Client().Do(request)
		if err != nil {
			note(call[1], "fails")
			continue
		}
		body, err := io.ReadAll(response.Body)
		if call[0] == "POST" {
			body, _, _ = bytes.Cut(body, []byte("password")) // what follows is redacted on the tape
		}
		note(call[1], response.StatusCode, response.Header.Get("Content-Type"), response.Trailer.Get("X-Sum"), len(body), ledger.Sum(body),
			errors.Join(err, response.Body.Close()))
	}
	return nil
}

func query(ctx context.Context, deck tape.Deck, note func(...any)) error {
	db, err := sqltape.Open(deck, "sqlite", ":memory:", sqltape.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, sku TEXT, price REAL, scan BLOB, placed DATETIME, note TEXT)")
	note(err, db.PingContext(ctx))
	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
		tx, err := db.Begin()
		if err != nil {
			return err
		}
		result, err := tx.Exec("INSERT INTO orders (sku, price, scan, placed, note) VALUES (?, ?, ?, ?, ?)",
			"tea", 2.5, []byte{0xff, 0}, time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC), nil)
		if err != nil {
			return err
		}
		note(result.LastInsertId())
		note(end(tx))
	}
	statement, err := db.Prepare("SELECT id, sku, price, scan, placed, note FROM orders WHERE id >= :least")
	if err != nil {
		return err
	}
	defer statement.Close()
	var order struct {
		id    int64
		sku   string
		price float64
		scan  []byte
		note  sql.NullString
	}
	var placed time.Time
	note(statement.QueryRow(sql.Named("least", 1)).Scan(&order.id, &order.sku, &order.price, &order.scan, &placed, &order.note), order, placed.UnixNano())
	_, err = db.Exec("DELETE FROM absent")
	note(err)
	return nil
}

// rate asks the shop's one dependency.
func rate(client *http.Client) (string, error) {
	response, err := client.Get("http://rates.example.com/eur")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// shop is the service of the recording. It listens at the address that is its first argument.
func shop() {
	client := &http.Client{Transport: &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(os.Getenv("HTTP_PROXY")) }}}
	http.HandleFunc("GET /price", func(w http.ResponseWriter, _ *http.Request) {
		eur, err := rate(client)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"rate":%s,"sound":%t}`, eur, err == nil)
	})
	http.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		order, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/octet-stream")
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(append(order, 0xff))
	})
	http.HandleFunc("GET /catalogue", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = w.Write(bytes.Repeat([]byte("tea\n"), 1<<18))
	})
	fmt.Fprintln(os.Stderr, http.ListenAndServe(os.Args[1], nil))
	os.Exit(1)
}
