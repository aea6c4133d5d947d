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
func (k *Keys) firstAnswer(ctx context.Context, key *Key, line int64, reserve func(int64) error) (*engine.Result, error) {
	select {
	case k.reading <- struct{}{}:
		defer func() { <-k.reading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// The record's writer may have been killed before it was durable.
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
		err = fmt.Errorf("its answer is in a journal that is %w", ledger.ErrMissing)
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

// Whoever runs without a journal has chosen to store no outputs. So an answer is then kept only for as
// long as its key lasts, and under a cipher that takes the key and the whole request to open. The
// mark's name has the hour in which it was made, and a hash of what the record says of the run.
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
	// An earlier try that was killed may have left the same answer.
	return engine.AsStorageError(marks.Ensure(ctx, key.keys.storage.Marks(), name, sealed))
}

func (key *Key) readAnswer(ctx context.Context, rec *record.Record) ([]byte, error) {
	for _, earlier := range []time.Duration{0, time.Hour} {
		sealed, err := key.keys.storage.Log.Marks().ReadMark(ctx, key.answerMark(rec.Time.Add(-earlier), rec.Input, rec.Output))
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

// Expire removes the answers that were kept for keys which have expired. Call it about once an hour.
func (k *Keys) Expire(ctx context.Context) error {
	marks := k.storage.Log.Marks()
	return marks.EachMark(ctx, answerPrefix, func(name string) error {
		var hour int64
		_, err := fmt.Sscanf(name, answerPrefix+"%d-", &hour)
		// The record follows its answer, which was made by the end of that hour.
		if err != nil || time.Since(time.Unix((hour+1)*3600, 0)) < k.lifetime+time.Minute {
			return ctx.Err()
		}
		return marks.Unmark(ctx, name)
	})
}

// resultOf returns as much of a run's result as its output tells.
func resultOf(output []byte) rule.Result {
	result := rule.Result{Status: journal.StatusOf(output), Output: output}
	switch result.Status {
	case rule.Responded:
		result.Response = bytes.TrimSuffix(output[len(vm.BeforeResponse):], []byte(vm.AfterResponse))
	case rule.Failed, rule.Paused:
		members, _ := value.Parse(output) // it has the hash of what a run gave
		result.Error, result.Prompt = members.Field("error").Text(), members.Field("prompt").Text()
		for _, key := range members.Field("asking").Items() {
			result.Asking = append(result.Asking, key.Text())
		}
	case rule.Finished:
	}
	return result
}
