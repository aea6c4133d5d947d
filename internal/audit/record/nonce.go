package record

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
)

// A Nonce keeps a record from being guessed. A receipt's proof holds hashes over other
// records, which would otherwise confirm a guess at one.
type Nonce [12]byte

// Random makes nonces and salts for one goroutine, without asking the system for each. The zero value is ready.
type Random struct{ stream *rand.ChaCha8 }

// Nonce returns a new nonce.
func (s *Random) Nonce() (n Nonce) {
	s.Fill(n[:])
	return n
}

// Fill fills p with random bytes. They are fit for a salt, since ChaCha8 is cryptographically strong.
func (s *Random) Fill(p []byte) {
	if s.stream == nil {
		var seed [32]byte
		_, _ = cryptorand.Read(seed[:]) // it never fails
		s.stream = rand.NewChaCha8(seed)
	}
	_, _ = s.stream.Read(p) // nor does this
}
