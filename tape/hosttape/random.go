package hosttape

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/reprise/reprise/tape"
)

// A Random is the system's randomness through a deck. It is an [io.Reader], and a
// [rand.Source]: rand.New(random) gives shuffles, ranges and the rest. Its effects have
// the ability "random" and the ops "bytes" and "uint64".
//
// Its output is stored on the tape, so do not use it for real keys.
type Random struct {
	deck   tape.Deck
	frame  *tape.Frame
	misses atomic.Uint64
}

type randomBytes struct {
	Data []byte `json:"base64"`
}

// NewRandom returns randomness that goes through d.
func NewRandom(d tape.Deck) *Random {
	return &Random{deck: d, frame: d.Wrap(tape.NewFrame("random",
		tape.Handle("uint64", func(context.Context, tape.Value) (uint64, error) { return rand.Uint64(), nil }),
		tape.Handle("bytes", func(_ context.Context, n int) (randomBytes, error) {
			data := make([]byte, n)
			_, err := cryptorand.Read(data)
			return randomBytes{data}, err
		}),
	))}
}

// Read fills p from crypto/rand.
func (r *Random) Read(p []byte) (int, error) {
	got, err := tape.Call[randomBytes](context.Background(), r.frame, "bytes", len(p))
	if err != nil {
		return 0, err
	}
	if playback, ok := r.deck.(*tape.Playback); ok && len(got.Data) != len(p) {
		err := fmt.Errorf("hosttape: the tape has %d random bytes where %d were asked for", len(got.Data), len(p))
		playback.Fail(err)
		return 0, err
	}
	return copy(p, got.Data), nil
}

// Uint64 returns 64 random bits.
//
// If the tape has no answer the playback has failed. Uint64 then returns a fixed
// sequence, since a constant would keep rejection sampling from ending.
func (r *Random) Uint64() uint64 {
	n, err := tape.Call[uint64](context.Background(), r.frame, "uint64", tape.Value{})
	if err != nil {
		return rand.NewPCG(r.misses.Add(1), 0).Uint64()
	}
	return n
}
