package reprise

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
)

// A nonce keeps a record from being guessed. A receipt's proof holds hashes over other
// records, which would otherwise confirm a guess at one.
type nonce [12]byte

// nonces makes them for one goroutine, without asking the system for each. The zero value is ready.
type nonces struct{ stream *rand.ChaCha8 }

func (s *nonces) next() (n nonce) {
	s.read(n[:])
	return n
}

// read is fit for salts too: ChaCha8 is cryptographically strong.
func (s *nonces) read(p []byte) {
	if s.stream == nil {
		var seed [32]byte
		_, _ = cryptorand.Read(seed[:]) // it never fails
		s.stream = rand.NewChaCha8(seed)
	}
	_, _ = s.stream.Read(p) // nor does this
}
