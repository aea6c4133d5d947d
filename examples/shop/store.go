package main

import (
	"context"
	"slices"
	"sync"
)

// A store keeps what the shop remembers. A method that finds nothing returns an empty value and no error.
type store interface {
	passwordHash(ctx context.Context, user string) (string, error)
	addSession(ctx context.Context, tokenHash, user string) error
	sessionUser(ctx context.Context, tokenHash string) (string, error)
	// addOrder also takes the order's items from the stock.
	addOrder(ctx context.Context, o order) error
	ordersOf(ctx context.Context, user string) ([]order, error)
	stock(ctx context.Context, sku string) (int, error)
}

// firstStock is how many of each product a new shop has. It goes on selling when they run out.
const firstStock = 100

// memoryStore is the store of a shop with no database.
type memoryStore struct {
	hashes    map[string]string // by user; it never changes
	dropWrite bool

	mu       sync.Mutex
	sessions map[string]string // user by token hash
	orders   []order
	sold     map[string]int // by SKU
}

func newMemoryStore(password string, dropWrite bool) (*memoryStore, error) {
	hashes, err := firstUsers(password)
	return &memoryStore{hashes: hashes, dropWrite: dropWrite, sessions: map[string]string{}, sold: map[string]int{}}, err
}

func (s *memoryStore) passwordHash(_ context.Context, user string) (string, error) {
	return s.hashes[user], nil
}

func (s *memoryStore) addSession(_ context.Context, tokenHash, user string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[tokenHash] = user
	return nil
}

func (s *memoryStore) sessionUser(_ context.Context, tokenHash string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[tokenHash], nil
}

func (s *memoryStore) addOrder(_ context.Context, o order) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orders = append(s.orders, o)
	if !s.dropWrite {
		s.sold[o.SKU] += o.Quantity
	}
	return nil
}

func (s *memoryStore) ordersOf(_ context.Context, user string) ([]order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(append([]order{}, s.orders...), func(o order) bool { return o.User != user }), nil
}

func (s *memoryStore) stock(_ context.Context, sku string) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return firstStock - s.sold[sku], nil
}
