// Package secret describes the values that redaction took out of a recording, so that a replay can work without them.
//
// Start with [Info], which a recording stores for each label. A [Keyring] recognises a value by its fingerprint and
// opens the ones that were sealed. [StandIn] makes up a value of the same [Shape], and needs no key.
package secret

// Kind says why a value was taken out, and whether it can be recovered.
type Kind string

// The kinds.
const (
	// Credential is a password, token, session cookie or key, or what the user's settings name. It is never stored.
	Credential Kind = "credential"
	// Named was redacted only for its name and is plainly no credential, as auth.role is. It is sealed.
	Named Kind = "named"
	// KeyLike is a long random value in the answer to a request that creates a token. It is sealed, until a request
	// presents it and so makes it a Credential.
	KeyLike Kind = "key-like"
	// JWT is a signed JSON Web Token. Its header and claims are stored, and the placeholder is its signature.
	JWT Kind = "jwt"
	// Stored is a secret that a database holds, such as a password's hash. It is sealed, until a client presents it
	// and so makes it a Credential.
	Stored Kind = "stored"
	// Session is a session's state in a form that cannot be searched, as a database holds it. It is sealed.
	Session Kind = "session"
	// Private is a value in a database that the user's settings name. It is sealed.
	Private Kind = "private"
)

// InDatabase reports whether a value of this kind is one that a database holds, and that no client has presented.
func (k Kind) InDatabase() bool { return k == Stored || k == Session || k == Private }

// IsData reports whether a value of this kind is known to be no credential, so that a request may be given it.
func (k Kind) IsData() bool { return k == Named || k == Private }

// Info describes one label. All but Label is empty if nothing more is known, as in a recording of format 1.
type Info struct {
	Label string
	Kind  Kind
	// Fingerprint is [Keyring.Fingerprint] of the unescaped value, or of the whole token for a JWT.
	Fingerprint string
	// Shape is that of the value, or of the signature for a JWT.
	Shape Shape
	// Sealed is the encrypted value, for [Keyring.Open]. A Credential never has it. What a database holds has it only
	// in the operations that need it, such as one whose rows give the value.
	Sealed string
	// At is set only for a JSON number or boolean, which has 0 or false in its place and no placeholder. It is "args."
	// or "result." and the value's path, such as result.body.items[2].cost_per_token. If the JSON lies inside a string
	// or a field, the path goes on from that one's; each document of a stream counts as an element of a list. The
	// fingerprint is of the JSON spelling.
	At string
	// Signer identifies the key in the recording that verified a JWT's signature.
	Signer string
	// Password is true if this operation's request submits the value in a password field, whatever that is called.
	Password bool
	// Challenge is set if this operation's request presents the value as a PKCE verifier. See [Challenge].
	Challenge string
}

// A Place is where a label stands in an exchange.
type Place struct {
	Label     string
	InRequest bool
	Path      string // within the message, such as header.authorization, cookie.sid or body.user.password
	User      string // the user name beside it, if there is one
}

// String returns the place for a message, such as "request body.password".
func (p Place) String() string {
	if p.InRequest {
		return "request " + p.Path
	}
	return "response " + p.Path
}
