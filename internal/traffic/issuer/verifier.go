package issuer

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/recent"
)

const (
	maxKnownKeys    = 1024
	maxVerdicts     = 8192
	maxTokenBytes   = 64 << 10
	maxPending      = 4096
	maxPendingBytes = 8 << 20
	// maxGuesses bounds the keys that are tried on a token besides those that its kid names.
	maxGuesses = 16
)

// A Verifier finds out which published key signed each token of a recording. Its memory is bounded, and its zero
// value is ready for use. It is not safe for concurrent use.
type Verifier struct {
	keys    []knownKey // the most recently published comes last
	signers recent.Map[tokenHash, string]

	// Tokens that every known key has failed to verify, the oldest first.
	pending       []*pendingToken
	pendingByHash map[tokenHash]*pendingToken
	pendingBytes  int
}

// Verified says that the token with this label was signed by the key with this id.
type Verified struct {
	Label  string
	Signer string
}

type tokenHash [sha256.Size]byte

type knownKey struct {
	publicKey
	kid string
}

type pendingToken struct {
	signedToken
	hash   tokenHash
	labels []string
	size   int
}

// Saw returns the id of the known key that verifies the token's signature, or "". The id is the key's RFC 7638
// thumbprint. Only the signature is checked, so an expired token has a signer; one with alg none or an HMAC never has.
// Recent tokens with no signer are kept in memory, in case [Verifier.Learn] finds their keys.
func (v *Verifier) Saw(label, token string) (signer string) {
	if len(token) > maxTokenBytes {
		return ""
	}
	hash := tokenHash(sha256.Sum256([]byte(token)))
	if signer, ok := v.signers.Get(hash); ok {
		v.remember(hash, signer)
		return signer
	}
	if pending, ok := v.pendingByHash[hash]; ok {
		v.addLabel(pending, label)
		return ""
	}
	signed, ok := parseSigned(token)
	if !ok {
		return ""
	}
	signer = signerAmong(v.keys, signed)
	if signer != "" {
		v.remember(hash, signer)
		return signer
	}
	pending := &pendingToken{signedToken: signed, hash: hash, size: len(token) + len(signed.kid)}
	if v.pendingByHash == nil {
		v.pendingByHash = map[tokenHash]*pendingToken{}
	}
	v.pending = append(v.pending, pending)
	v.pendingByHash[hash] = pending
	v.pendingBytes += pending.size
	v.addLabel(pending, label)
	return ""
}

// Learn takes any decoded response from a dependency. If it is a key set, its keys become known, and Learn returns the
// earlier tokens that they verify, each once. It does not retain body.
func (v *Verifier) Learn(body []byte) []Verified {
	added := v.addKeys(parseSet(body))
	if len(added) == 0 {
		return nil
	}
	var verified []Verified
	v.pending = slices.DeleteFunc(v.pending, func(pending *pendingToken) bool {
		signer := signerAmong(added, pending.signedToken)
		if signer == "" {
			return false
		}
		for _, label := range pending.labels {
			verified = append(verified, Verified{Label: label, Signer: signer})
		}
		v.remember(pending.hash, signer)
		v.release(pending)
		return true
	})
	return verified
}

// addKeys returns the keys that were not known.
func (v *Verifier) addKeys(set []publishedKey) (added []knownKey) {
	for _, published := range set {
		key := knownKey{publicKey: published.publicKey, kid: shortKid(published.kid)}
		before := len(v.keys)
		v.keys = slices.DeleteFunc(v.keys, func(k knownKey) bool { return k.id == key.id && k.kid == key.kid })
		if len(v.keys) == before {
			added = append(added, key)
		}
		v.keys = append(v.keys, key)
	}
	v.keys = slices.Delete(v.keys, 0, max(0, len(v.keys)-maxKnownKeys))
	return added
}

// shortKid bounds the memory of a known key. A kid only decides which keys are tried first.
func shortKid(kid string) string { return strings.Clone(kid[:min(len(kid), 256)]) }

// signerAmong also tries keys that the token does not name. Whether a missing or wrong kid matters is for the service
// to decide, in the replay as in the recording.
func signerAmong(keys []knownKey, token signedToken) string {
	kid := shortKid(token.kid)
	var named, guesses []knownKey
	for _, key := range slices.Backward(keys) {
		switch {
		case !token.algorithm.fits(key.key):
		case key.kid == kid:
			named = append(named, key)
		case len(guesses) < maxGuesses:
			guesses = append(guesses, key)
		}
	}
	for _, key := range append(named, guesses...) {
		if token.algorithm.verify(key.key, token.unsigned, token.signature) {
			return key.id
		}
	}
	return ""
}

func (v *Verifier) remember(hash tokenHash, signer string) {
	v.signers.Limit = maxVerdicts
	if !v.signers.IsNew(hash) {
		v.signers.Put(hash, signer)
	}
}

// addLabel also drops the oldest pending tokens, if there is no more room.
func (v *Verifier) addLabel(pending *pendingToken, label string) {
	if slices.Contains(pending.labels, label) {
		return
	}
	pending.labels = append(pending.labels, strings.Clone(label))
	pending.size += len(label)
	v.pendingBytes += len(label)
	for len(v.pending) > maxPending || v.pendingBytes > maxPendingBytes {
		v.release(v.pending[0])
		v.pending[0] = nil
		v.pending = v.pending[1:]
	}
}

func (v *Verifier) release(pending *pendingToken) {
	delete(v.pendingByHash, pending.hash)
	v.pendingBytes -= pending.size
}
