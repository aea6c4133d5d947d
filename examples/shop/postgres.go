package main

import (
	"context"
	_ "embed"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

//go:embed schema.sql
var schema string

// postgresStore is the store of a shop with a database.
type postgresStore struct {
	pool      *pgxpool.Pool
	dropWrite bool
}

// openPostgres connects to a database. In an empty one it creates the tables, the stock, and the users.
func openPostgres(ctx context.Context, url, password string, dropWrite bool) (*postgresStore, error) {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, err
	}
	var exists bool
	err = pool.QueryRow(ctx, "SELECT to_regclass('orders') IS NOT NULL").Scan(&exists)
	if err == nil && !exists {
		err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return createTables(ctx, tx, password) })
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &postgresStore{pool: pool, dropWrite: dropWrite}, nil
}

func createTables(ctx context.Context, tx pgx.Tx, password string) error {
	hashes, err := firstUsers(password)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, schema); err != nil {
		return err
	}
	var rows pgx.Batch
	for _, user := range users {
		rows.Queue("INSERT INTO users (name, password_hash) VALUES ($1, $2)", user, hashes[user])
	}
	for _, p := range products {
		rows.Queue("INSERT INTO stock (sku, quantity) VALUES ($1, $2)", p.SKU, firstStock)
	}
	return tx.SendBatch(ctx, &rows).Close()
}

// scanOne reads a row of one column, if there is one.
func scanOne[T any](row pgx.Row) (value T, err error) {
	if err = row.Scan(&value); errors.Is(err, pgx.ErrNoRows) {
		return value, nil
	}
	return value, err
}

func (s *postgresStore) passwordHash(ctx context.Context, user string) (string, error) {
	return scanOne[string](s.pool.QueryRow(ctx, "SELECT password_hash FROM users WHERE name = $1", user))
}

func (s *postgresStore) addSession(ctx context.Context, tokenHash, user string) error {
	_, err := s.pool.Exec(ctx, "INSERT INTO sessions (token_hash, customer) VALUES ($1, $2)", tokenHash, user)
	return err
}

func (s *postgresStore) sessionUser(ctx context.Context, tokenHash string) (string, error) {
	return scanOne[string](s.pool.QueryRow(ctx, "SELECT customer FROM sessions WHERE token_hash = $1", tokenHash))
}

func (s *postgresStore) addOrder(ctx context.Context, o order) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			INSERT INTO orders (id, customer, sku, quantity, total, currency, status, charge_id, created_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			o.ID, o.User, o.SKU, o.Quantity, o.Total, o.Currency, o.Status, o.ChargeID, o.CreatedAt)
		if err != nil || s.dropWrite {
			return err
		}
		_, err = tx.Exec(ctx, "UPDATE stock SET quantity = quantity - $1 WHERE sku = $2", o.Quantity, o.SKU)
		return err
	})
}

func (s *postgresStore) ordersOf(ctx context.Context, user string) ([]order, error) {
	rows, err := s.pool.Query(ctx, `
		SELECT id, customer, sku, quantity, total, currency, status, charge_id, created_at AT TIME ZONE 'UTC'
		FROM orders WHERE customer = $1 ORDER BY created_at`, user)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[order])
}

func (s *postgresStore) stock(ctx context.Context, sku string) (int, error) {
	return scanOne[int](s.pool.QueryRow(ctx, "SELECT quantity FROM stock WHERE sku = $1", sku))
}
