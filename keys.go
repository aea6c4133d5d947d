package reprise

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/audit/idempotency"
	"github.com/reprise/reprise/ledger"
)

// Keys makes a retry safe: of all requests with one idempotency key, to any process that writes the
// log, one is decided and the others get its answer. It is safe for concurrent use.
type Keys struct{ keys *idempotency.Keys }

// NewKeys returns the keys of a log and its journal, which may be nil. Both are open for writing.
// A key stays taken for lifetime, or for 24 hours if that is zero.
func NewKeys(log *ledger.Log, journal ledger.Store, lifetime time.Duration) *Keys {
	return &Keys{idempotency.New(log, journal, lifetime)}
}

// KeyedRequest is a request that may be a retry.
type KeyedRequest struct {
	Scope string // what the key is unique within, such as a rule's id
	Key   string
	// Body and Terms must be the same in a retry. Body is JSON, whose layout and key order do not count.
	Body  []byte
	Terms string
	// Reserve is as in [Request], for an answer that is read back.
	Reserve func(bytes int64) error
}

// Key is an idempotency key that this process is running a request for. See [Request].
type Key struct{ key *idempotency.Key }

// Once returns the first answer to a request if there is one, with [Result.Earlier] set. Otherwise it
// calls run, which must pass the key in the [Request] of one run on the same log and journal.
//
// Besides run's errors there are [ErrKeyReused], [ErrKeyInUse], and [ErrErased] for an answer that is gone.
func (k *Keys) Once(ctx context.Context, req KeyedRequest, run func(*Key) (*Result, error)) (*Result, error) {
	return k.keys.Once(ctx, idempotency.Request(req), func(key *idempotency.Key) (*Result, error) {
		return run(&Key{key})
	})
}

// Expire removes the answers that were kept for keys which have expired. Call it about once an hour.
func (k *Keys) Expire(ctx context.Context) error { return k.keys.Expire(ctx) }
