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

// DefaultLifetime is how long an idempotency key stays taken unless [New] is told otherwise.
const DefaultLifetime = 24 * time.Hour

// ErrKeyReused is matched by the error for a key that was first sent with another request.
var ErrKeyReused = errors.New("the key was used for another request")

// Keys holds the idempotency keys of one log. It is safe for concurrent use.
type Keys struct {
	storage  engine.Storage
	lifetime time.Duration
	reading  chan struct{} // a place for each first answer that is in memory and not yet reserved

	mu      sync.Mutex
	secret  []byte
	running map[ledger.Digest]ledger.Digest // the fingerprint of each key's request
}

// New returns the keys of a log and its journal, which may be nil. Both are open for writing.
func New(log *ledger.Log, store ledger.Store, lifetime time.Duration) *Keys {
	return &Keys{
		storage: engine.Storage{Log: log, Store: store}, lifetime: cmp.Or(lifetime, DefaultLifetime),
		reading: make(chan struct{}, 2), running: map[ledger.Digest]ledger.Digest{},
	}
}

// Request is a request that may be a retry.
type Request struct {
	Scope string // what the key is unique within, such as a rule's id
	Key   string
	// Body and Terms must be the same in a retry. Body is JSON, whose layout and key order do not count.
	Body  []byte
	Terms string
	// Reserve is as in [engine.Request], for an answer that is read back.
	Reserve func(bytes int64) error
}

// Key is an idempotency key that this process is running a request for. See [engine.Request].
type Key struct {
	keys        *Keys
	hash        ledger.Digest // goes in the record
	fingerprint ledger.Digest // of the request; goes in the journal, and is erased with it
	answerKey   ledger.Digest // encrypts an answer that has no journal to go in
}

// Hashes implements [engine.Key].
func (key *Key) Hashes() (keyHash, requestHash ledger.Digest) { return key.hash, key.fingerprint }

// Once returns the first answer to a request if there is one, with [engine.Result.Earlier] set. Otherwise it
// calls run, which must pass the key in the [engine.Request] of one run on the same log and journal.
//
// Besides run's errors there are [ErrKeyReused], [engine.ErrKeyInUse], and [runs.ErrErased] for an answer that is gone.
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

// start returns the line that has taken a key, or else notes that the key is running.
func (k *Keys) start(key *Key) (line int64, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if line, err = k.storage.Log.FindKey(key.hash); err != nil {
		return 0, &engine.StorageError{Err: err}
	} else if line != 0 {
		return line, nil
	}
	if first, running := k.running[key.hash]; running && first != key.fingerprint {
		return 0, ErrKeyReused
	} else if running {
		return 0, fmt.Errorf("%w: it is still running", engine.ErrKeyInUse)
	}
	k.running[key.hash] = key.fingerprint
	return 0, nil
}

// runFirst returns a line if another process turns out to have been first.
func (k *Keys) runFirst(ctx context.Context, key *Key, run func(*Key) (*engine.Result, error)) (*engine.Result, int64, error) {
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.running, key.hash)
	}()
	result, err := run(key)
	if errors.Is(err, engine.ErrResumed) {
		// The resume that won may be this same request.
		err = cmp.Or(key.checkUnrecorded(ctx), err)
	}
	if taken, ok := errors.AsType[*ledger.DuplicateError](err); ok {
		return nil, taken.Line, nil
	}
	return result, 0, err
}

// secretMark holds the random bytes under which keys are hashed, so that a log alone confirms no guess at one.
const secretMark = "key-secret"

func (k *Keys) loadSecret(ctx context.Context) ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.secret != nil {
		return k.secret, nil
	}
	// Keys outlast a journal's being added or dropped.
	secret, err := []byte(nil), fs.ErrNotExist
	for _, markStore := range k.storage.AllMarks() {
		if errors.Is(err, fs.ErrNotExist) {
			secret, err = markStore.ReadMark(ctx, secretMark)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		markStore := k.storage.Marks()
		if err = marks.Ensure(ctx, markStore, secretMark, []byte(rand.Text())); err == nil {
			secret, err = markStore.ReadMark(ctx, secretMark)
		}
	}
	if err == nil {
		k.secret = secret
	}
	return secret, err
}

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
	// Numbers keep their spelling, since a float would not hold them all. What is not JSON is refused later.
	body := jsontext.Value(bytes.Clone(req.Body))
	if body.Format(jsontext.ReorderRawObjects(true)) != nil {
		body = req.Body
	}
	key := &Key{keys: k, hash: sum("key", nil), fingerprint: sum(fmt.Sprintf("request %q", req.Terms), body)}
	key.answerKey = sum("answer", key.fingerprint[:])
	return key, nil
}
