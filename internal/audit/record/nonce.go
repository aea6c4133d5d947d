package record

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
)

// A Nonce makes a record unguessable. A receipt's proof contains hashes of other records, which
// could otherwise be used to confirm a guess at their contents.
type Nonce [12]byte

// Random makes nonces and salts for one goroutine, without a system call for each. The zero value is ready.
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
