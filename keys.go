package reprise

import (
	"context"
	"time"

	"github.com/reprise/reprise/internal/audit/idempotency"
	"github.com/reprise/reprise/ledger"
)

// Keys makes requests safe to retry. Of all requests with one idempotency key, sent to any process that
// writes the log, one runs and the others get its answer. It is safe for concurrent use.
type Keys struct{ keys *idempotency.Keys }

// NewKeys returns the idempotency keys of a log. The log and the store, which may be nil, must be open
// for writing. A key is remembered for lifetime, or for 24 hours if that is zero.
func NewKeys(log *ledger.Log, store ledger.Store, lifetime time.Duration) *Keys {
	return &Keys{idempotency.New(log, store, lifetime)}
}

// KeyedRequest is a request that may be a retry.
type KeyedRequest struct {
	Scope string // what the key is unique within, such as a rule's id
	Key   string
	// Body and Terms must be the same in a retry. Body is JSON, whose spacing and key order are ignored.
	// Terms is any other text that affects the answer, such as the day that was asked for.
	Body  []byte
	Terms string
	// Reserve is as in [Request], for an answer that is read back.
	Reserve func(bytes int64) error
}

// Key is the idempotency key of a request that this process is running. Pass it on in a [Request].
type Key struct{ key *idempotency.Key }

// Once returns the earlier answer to a request if there is one, with [Result.Earlier] set. Otherwise it
// calls run, which must pass the key in the [Request] of one run on the same log and store.
//
// Besides run's errors it may return [ErrKeyReused], [ErrKeyInUse], or [ErrErased] if the answer was erased.
func (k *Keys) Once(ctx context.Context, req KeyedRequest, run func(*Key) (*Result, error)) (*Result, error) {
	return k.keys.Once(ctx, idempotency.Request(req), func(key *idempotency.Key) (*Result, error) {
		return run(&Key{key})
	})
}

// Expire removes the answers that were kept for expired keys. Call it about once an hour.
func (k *Keys) Expire(ctx context.Context) error { return k.keys.Expire(ctx) }
