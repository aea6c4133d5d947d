package services

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/reprise/reprise/internal/test/testserver"
)

const (
	databaseName     = "app" // and its owner's
	databasePassword = "Heron-lantern-5520"
	redisPassword    = "Otter-compass-8143"
)

// startPostgres starts a server with an empty database, whose owner is not a superuser.
func startPostgres(t *testing.T, options testserver.PostgresOptions) *testserver.ScratchPostgres {
	server := testserver.StartScratchPostgres(t, options)
	for _, sql := range []string{
		fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", databaseName, databasePassword),
		fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", databaseName),
	} {
		must(t, testserver.Exec(t.Context(), server.URL, sql))
	}
	return server
}

// postgresEnv returns the variables that tell a service where its database is.
func postgresEnv(host string, server *testserver.ScratchPostgres) []string {
	return []string{
		"DB_HOST=" + host, fmt.Sprint("DB_PORT=", server.Port),
		"DB_NAME=" + databaseName, "DB_USER=" + databaseName, "DB_PASSWORD=" + databasePassword,
	}
}

// noteColumn notes the values that a query gives as secrets.
func (v *visit) noteColumn(server *testserver.ScratchPostgres, kind, query string) {
	for _, value := range v.column(server, query) {
		v.secret(kind, value)
	}
}

// column returns the values that a query gives. It reads them from the server, not through the recorder.
func (v *visit) column(server *testserver.ScratchPostgres, query string) []string {
	config, err := pgx.ParseConfig(server.URL)
	must(v, err)
	config.Database = databaseName
	conn, err := pgx.ConnectConfig(v.Context(), config)
	must(v, err)
	defer func() { must(v, conn.Close(v.Context())) }()
	rows, err := conn.Query(v.Context(), query)
	must(v, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(v, err)
	if len(values) == 0 {
		v.Fatalf("%s gave no rows", query)
	}
	return values
}
