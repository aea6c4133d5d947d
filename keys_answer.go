package reprise

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/ledger"
)

// firstAnswer reads back the answer of the run at a line.
func (k *Keys) firstAnswer(ctx context.Context, key *Key, line int64, reserve func(int64) error) (*Result, error) {
	select {
	case k.reading <- struct{}{}:
		defer func() { <-k.reading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// The record's writer may have been killed before it was durable.
	if _, err := k.trail.log.Head(ctx); err != nil {
		return nil, err
	}
	stored, err := k.trail.log.Record(ctx, line)
	if err != nil {
		return nil, err
	}
	record := new(Record)
	if err := record.Read(&stored); err != nil {
		return nil, err
	}
	var output []byte
	switch {
	case record.Journal.IsZero():
		output, err = key.readAnswer(ctx, record)
	case k.trail.store == nil:
		err = fmt.Errorf("its answer is in a journal that is %w", ledger.ErrMissing)
	default:
		output, err = k.journaledAnswer(ctx, key, record)
	}
	if err == nil && reserve != nil {
		err = reserve(int64(len(output)))
	}
	if err != nil {
		return nil, fmt.Errorf("line %d has this key: %w", line, err)
	}
	return &Result{Result: resultOf(output), Record: record.Position, Earlier: record}, nil
}

func (k *Keys) journaledAnswer(ctx context.Context, key *Key, record *Record) ([]byte, error) {
	p, j, err := NewArchive(k.trail.store.NewReader()).open(ctx, record)
	if erasable(err) {
		if by, _ := ErasedBy(ctx, k.trail.log, record.Line); by != 0 { // otherwise it is missing, as err says
			return nil, ErrErased
		}
	}
	if err != nil {
		return nil, err
	}
	if j.header.Request != key.fingerprint || p == nil {
		return nil, ErrKeyReused
	}
	return p.program.ForCaller(j.Output), nil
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

// keepAnswer comes before the run's record.
func (key *Key) keepAnswer(ctx context.Context, run *facts, output []byte) error {
	name := key.answerMark(time.Now(), run.input, run.output)
	// An earlier try that was killed may have left the same answer.
	return storageError(ensureMark(ctx, key.keys.trail.marks(), name, key.cipher().Seal(nil, nil, output, nil)))
}

func (key *Key) readAnswer(ctx context.Context, record *Record) ([]byte, error) {
	for _, earlier := range []time.Duration{0, time.Hour} {
		sealed, err := key.keys.trail.log.Marks().ReadMark(ctx, key.answerMark(record.Time.Add(-earlier), record.Input, record.Output))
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
	marks := k.trail.log.Marks()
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
