//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	accounts = 1_000_000
	// perRequest is how many statements each request makes.
	perRequest = 10
	clients    = 8
)

var schema = fmt.Sprintf(`CREATE TABLE accounts AS
	SELECT id, 'Account ' || id AS name, id * 7 %% 1000 AS balance FROM generate_series(0, %d) AS id;
	ALTER TABLE accounts ADD PRIMARY KEY (id)`, accounts)

// serve answers GET /groups/N with the names and balances of that group's accounts, which it reads one at a time.
func serve(location string) error {
	pool, err := pgxpool.New(context.Background(), fmt.Sprint(location, "&pool_max_conns=", clients))
	if err != nil {
		return err
	}
	defer pool.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /groups/{n}", func(w http.ResponseWriter, r *http.Request) {
		group, _ := strconv.Atoi(r.PathValue("n")) // anything else is group 0
		var body []byte
		for i := range perRequest {
			var name string
			var balance int
			id := (group*perRequest + i) % accounts
			row := pool.QueryRow(r.Context(), "SELECT name, balance FROM accounts WHERE id = $1", id)
			if err := row.Scan(&name, &balance); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			body = fmt.Appendf(body, "%s: %d\n", name, balance)
		}
		_, _ = w.Write(body)
	})
	// It prints nothing, since the recorder passes its output on and announces its own address there.
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	return http.Serve(l, mux)
}

// load asks for each of the first n groups once.
func load(url string, n int) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	errs := make([]error, clients)
	var running sync.WaitGroup
	for c := range clients {
		running.Go(func() {
			for group := c; group < n && errs[c] == nil; group += clients {
				errs[c] = get(client, fmt.Sprint(url, "/groups/", group))
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func get(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return err
}
