package idempotency

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// DefaultLifetime is how long an idempotency key is remembered, unless [New] is given a lifetime.
const DefaultLifetime = 24 * time.Hour

// ErrKeyReused means that a key was first sent with a different request.
var ErrKeyReused = errors.New("the key was used for another request")

// Keys holds the idempotency keys of one log. It is safe for concurrent use.
type Keys struct {
	storage  engine.Storage
	lifetime time.Duration
	reading  chan struct{} // a semaphore for the answers that are in memory but not yet reserved

	mu      sync.Mutex
	secret  []byte
	running map[ledger.Digest]ledger.Digest // the fingerprint of each key's request
}

// New returns the idempotency keys of a log. The log and the store, which may be nil, must be open for writing.
func New(log *ledger.Log, store ledger.Store, lifetime time.Duration) *Keys {
	return &Keys{
		storage:  engine.Storage{Log: log, Store: store},
		lifetime: cmp.Or(lifetime, DefaultLifetime),
		reading:  make(chan struct{}, 2),
		running:  map[ledger.Digest]ledger.Digest{},
	}
}

// Request is a request that may be a retry.
type Request struct {
	Scope string // what the key is unique within, such as a rule's id
	Key   string
	// Body and Terms must be the same in a retry. Body is JSON, whose spacing and key order are ignored.
	Body  []byte
	Terms string
	// Reserve is as in [engine.Request], for an answer that is read back.
	Reserve func(bytes int64) error
}

// Key is the idempotency key of a request that this process is running. See [engine.Request].
type Key struct {
	keys        *Keys
	hash        ledger.Digest // goes in the record
	fingerprint ledger.Digest // of the request; goes in the journal, and is erased with it
	answerKey   ledger.Digest // encrypts an answer that has no journal to go in
}

// Hashes implements [engine.Key].
func (key *Key) Hashes() (keyHash, requestHash ledger.Digest) { return key.hash, key.fingerprint }

// Once returns the earlier answer to a request if there is one, with [engine.Result.Earlier] set. Otherwise it
// calls run, which must pass the key in the [engine.Request] of one run on the same log and store.
//
// Besides run's errors it may return [ErrKeyReused], [engine.ErrKeyInUse], or [runs.ErrErased].
func (k *Keys) Once(ctx context.Context, req Request, run func(*Key) (*engine.Result, error)) (*engine.Result, error) {
	key, err := k.derive(ctx, req)
	if err != nil {
		return nil, &engine.StorageError{Err: err}
	}
	line, err := k.start(key)
	if err != nil {
		return nil, err
	}
	if line == 0 {
		var result *engine.Result
		result, line, err = k.runFirst(ctx, key, run)
		if line == 0 {
			return result, err
		}
	}
	return k.firstAnswer(ctx, key, line, req.Reserve)
}

// start returns the line of the record that has a key. If there is none, it notes that the key is running.
func (k *Keys) start(key *Key) (line int64, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	line, err = k.storage.Log.FindKey(key.hash)
	first, running := k.running[key.hash]
	switch {
	case err != nil:
		return 0, &engine.StorageError{Err: err}
	case line != 0:
		return line, nil
	case running && first != key.fingerprint:
		return 0, ErrKeyReused
	case running:
		return 0, fmt.Errorf("%w: it is still running", engine.ErrKeyInUse)
	}
	k.running[key.hash] = key.fingerprint
	return 0, nil
}

// runFirst calls run. If another process records the key first, it returns that record's line instead of a result.
func (k *Keys) runFirst(ctx context.Context, key *Key, run func(*Key) (*engine.Result, error),
) (*engine.Result, int64, error) {
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.running, key.hash)
	}()
	result, err := run(key)
	if errors.Is(err, engine.ErrResumed) {
		// The resume that won may have been this same request, in another process.
		err = cmp.Or(key.checkNoRecord(ctx), err)
	}
	if taken, ok := errors.AsType[*ledger.DuplicateError](err); ok {
		return nil, taken.Line, nil
	}
	return result, 0, err
}

// secretMark holds the secret with which keys are hashed, so that the log alone cannot confirm a guess at a key.
const secretMark = "key-secret"

func (k *Keys) loadSecret(ctx context.Context) ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.secret != nil {
		return k.secret, nil
	}
	secret, err := k.readOrCreateSecret(ctx)
	if err == nil {
		k.secret = secret
	}
	return secret, err
}

func (k *Keys) readOrCreateSecret(ctx context.Context) ([]byte, error) {
	// Look in every mark store, so that keys stay valid when a store is added or dropped.
	for _, markStore := range k.storage.AllMarks() {
		secret, err := markStore.ReadMark(ctx, secretMark)
		if !errors.Is(err, fs.ErrNotExist) {
			return secret, err
		}
	}
	markStore := k.storage.Marks()
	if err := marks.Ensure(ctx, markStore, secretMark, []byte(rand.Text())); err != nil {
		return nil, err
	}
	return markStore.ReadMark(ctx, secretMark) // another process may have created it first
}

// derive computes the hashes of a request's key.
func (k *Keys) derive(ctx context.Context, req Request) (*Key, error) {
	if err := marks.Bind(ctx, k.storage.Log, k.storage.Store); err != nil {
		return nil, err
	}
	if err := k.storage.Log.IndexKeys(ctx, k.lifetime); err != nil {
		return nil, err
	}
	secret, err := k.loadSecret(ctx)
	if err != nil {
		return nil, err
	}
	sum := func(purpose string, data []byte) (d ledger.Digest) {
		mac := hmac.New(sha256.New, secret)
		fmt.Fprintf(mac, "%s\n%q\n%q\n", purpose, req.Scope, req.Key)
		mac.Write(data)
		mac.Sum(d[:0])
		return d
	}
	// Numbers keep their spelling, since a float cannot hold them all. A body that is not JSON is refused later.
	body := jsontext.Value(bytes.Clone(req.Body))
	if body.Format(jsontext.ReorderRawObjects(true)) != nil {
		body = req.Body
	}
	key := &Key{keys: k, hash: sum("key", nil), fingerprint: sum(fmt.Sprintf("request %q", req.Terms), body)}
	key.answerKey = sum("answer", key.fingerprint[:])
	return key, nil
}
