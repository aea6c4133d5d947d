package idempotency

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// firstAnswer reads back the answer of the run at a line.
func (k *Keys) firstAnswer(ctx context.Context, key *Key, line int64, reserve func(int64) error,
) (*engine.Result, error) {
	select {
	case k.reading <- struct{}{}:
		defer func() { <-k.reading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// The record's writer may have been killed before syncing it. Head makes it durable.
	if _, err := k.storage.Log.Head(ctx); err != nil {
		return nil, err
	}
	stored, err := k.storage.Log.Record(ctx, line)
	if err != nil {
		return nil, err
	}
	rec := new(record.Record)
	if err := rec.Read(&stored); err != nil {
		return nil, err
	}
	var output []byte
	switch {
	case rec.Journal.IsZero():
		output, err = key.readAnswer(ctx, rec)
	case k.storage.Store == nil:
		err = fmt.Errorf("its answer is in a store that is %w", ledger.ErrMissing)
	default:
		output, err = k.journaledAnswer(ctx, key, rec)
	}
	if err == nil && reserve != nil {
		err = reserve(int64(len(output)))
	}
	if err != nil {
		return nil, fmt.Errorf("line %d has this key: %w", line, err)
	}
	return &engine.Result{Result: resultOf(output), Record: rec.Position, Earlier: rec}, nil
}

func (k *Keys) journaledAnswer(ctx context.Context, key *Key, rec *record.Record) ([]byte, error) {
	contents, err := archive.New(k.storage.Store.NewReader()).Open(ctx, rec)
	switch {
	case runs.Diagnose(ctx, k.storage.Log, k.storage.Store, rec.Line, err).State == runs.Erased:
		return nil, runs.ErrErased
	case err != nil:
		return nil, err
	case contents.Header.Request != key.fingerprint || contents.Program == nil:
		return nil, ErrKeyReused
	}
	return contents.Program.ForCaller(contents.Journal.Output), nil
}

// A user who runs without a store has chosen not to keep outputs, but a retry needs its answer. So the answer
// is kept in a mark only until its key expires, and is encrypted so that reading it takes both the key and the
// whole request. The mark's name has the hour in which it was made, and a hash of the record's hashes.
const answerPrefix = "answer-"

// IsAnswerMark reports whether a mark holds the encrypted output of a run that had a key and no journal.
func IsAnswerMark(name string) bool { return strings.HasPrefix(name, answerPrefix) }

func (key *Key) answerMark(made time.Time, input, output ledger.Digest) string {
	run := ledger.Sum(slices.Concat(key.hash[:], input[:], output[:]))
	return fmt.Sprintf("%s%d-%s", answerPrefix, made.Unix()/3600, run)
}

func (key *Key) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(key.answerKey[:]) // the sizes are right
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// KeepAnswer implements [engine.Key].
func (key *Key) KeepAnswer(ctx context.Context, run *record.RunFields, output []byte) error {
	name := key.answerMark(time.Now(), run.InputHash, run.OutputHash)
	sealed := key.cipher().Seal(nil, nil, output, nil)
	// An earlier try that was killed may already have stored the same answer.
	return engine.AsStorageError(marks.Ensure(ctx, key.keys.storage.Marks(), name, sealed))
}

// readAnswer decrypts a kept answer. That was stored just before its record, so possibly in the previous hour.
func (key *Key) readAnswer(ctx context.Context, rec *record.Record) ([]byte, error) {
	for _, earlier := range []time.Duration{0, time.Hour} {
		name := key.answerMark(rec.Time.Add(-earlier), rec.Input, rec.Output)
		sealed, err := key.keys.storage.Log.Marks().ReadMark(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		output, err := key.cipher().Open(nil, nil, sealed, nil)
		if err != nil {
			return nil, ErrKeyReused
		}
		return output, nil
	}
	return nil, fmt.Errorf("its answer is %w", ledger.ErrMissing)
}

// Expire removes the answers that were kept for expired keys. Call it about once an hour.
func (k *Keys) Expire(ctx context.Context) error {
	marks := k.storage.Log.Marks()
	return marks.EachMark(ctx, answerPrefix, func(name string) error {
		var hour int64
		_, err := fmt.Sscanf(name, answerPrefix+"%d-", &hour)
		// The answer was stored by the end of that hour, and the extra minute allows for its record to follow.
		if err != nil || time.Since(time.Unix((hour+1)*3600, 0)) < k.lifetime+time.Minute {
			return ctx.Err()
		}
		return marks.Unmark(ctx, name)
	})
}

// resultOf rebuilds as much of a run's result as can be read from its output.
func resultOf(output []byte) rule.Result {
	result := rule.Result{Status: journal.StatusOf(output), Output: output}
	switch result.Status {
	case rule.Responded:
		result.Response = bytes.TrimSuffix(output[len(vm.BeforeResponse):], []byte(vm.AfterResponse))
	case rule.Failed, rule.Paused:
		members, _ := value.Parse(output) // it was verified to be a run's output
		result.Error = members.Field("error").Text()
		result.Prompt = members.Field("prompt").Text()
		for _, key := range members.Field("asking").Items() {
			result.Asking = append(result.Asking, key.Text())
		}
	case rule.Finished:
	}
	return result
}
