package recording

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/value"
)

const (
	format     = 2
	headerKind = "recording"
	endKind    = "end"
)

// Source says how a recording's operations were obtained.
type Source string

// The sources that other packages check for. An importer may define its own.
const (
	Relay Source = "relay"
	HAR   Source = "har" // the order of headers with different names is not preserved
)

// Header is what is known of a recording when it starts: its first line.
type Header struct {
	ID      string    `json:"id"`      // set when the recording is created
	Created time.Time `json:"created"` // set when the recording is created
	Source  Source    `json:"source"`
	// StartedService is true if the recorder started the service itself.
	StartedService bool `json:"started_service,omitzero"`
	// Dependencies are the explicit relays that the service was pointed at.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Snapshots are the states of the service's files from before it started.
	Snapshots []Snapshot `json:"snapshots,omitempty"`
	// KeyID identifies the key of the fingerprints and seals. It is set when the recording is created.
	KeyID string `json:"key_id,omitempty"`
	Redaction
}

const idLength = 12

// NewID returns a random id for a new recording.
func NewID() string {
	id := make([]byte, idLength/2)
	_, _ = rand.Read(id) // never fails
	return hex.EncodeToString(id)
}

func validID(id string) bool {
	return len(id) == idLength && strings.Trim(id, "0123456789abcdef") == ""
}

// A Dependency is a local address that was relayed to a URL.
type Dependency struct {
	Listen string `json:"listen"` // HOST:PORT
	URL    string `json:"url"`    // an origin, with no path
}

// Redaction is the settings under which messages were stored.
type Redaction struct {
	Paths   []string `json:"redact,omitempty"`
	Keep    []string `json:"keep,omitempty"`
	Env     []string `json:"redact_env,omitempty"` // names of variables that hold secrets
	MaxHead int      `json:"head_bytes,omitzero"`
	MaxBody int64    `json:"body_bytes,omitzero"`
	// FirstFormat is true for a recording of format 1, in which fewer secrets were found and no label is described.
	FirstFormat bool `json:"-"`
}

// Limits bounds, in bytes, what is kept of a message. A zero field means the protocol's default.
type Limits struct {
	MaxHead int   // what comes before the body, such as headers
	MaxBody int64 // the body, before and after decoding
}

// Limits returns the limits on a message.
func (r Redaction) Limits() Limits { return Limits{MaxHead: r.MaxHead, MaxBody: r.MaxBody} }

// Secrets returns the values that the variables of Env have in this process, apart from the [Redaction.Unset] ones.
func (r Redaction) Secrets() (secrets []string) {
	for _, name := range r.Env {
		if secret := secretIn(name); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// Unset lists the variables of Env that hold no secret here.
func (r Redaction) Unset() []string {
	return slices.DeleteFunc(slices.Clone(r.Env), func(name string) bool { return secretIn(name) != "" })
}

// MinSecret is the shortest secret that is accepted. A shorter one would match unrelated text.
const MinSecret = 8

func secretIn(variable string) string {
	if secret := strings.TrimSpace(os.Getenv(variable)); len(secret) >= MinSecret {
		return secret
	}
	return ""
}

// Summary is what is known of a recording when it finishes: its last line.
type Summary struct {
	Inbound  int `json:"inbound"`
	Outbound int `json:"outbound"`
	// Statements counts those of the outbound operations that are calls to a database.
	Statements int           `json:"statements,omitzero"`
	States     map[State]int `json:"states"`
	// Lost counts operations that took place and could not be stored.
	Lost int `json:"lost"`
	// Bypassed lists addresses that the service called without being recorded.
	Bypassed []string `json:"bypassed,omitempty"`
	// Network is set if the recorder caught the service's connections.
	Network *Network `json:"network,omitempty"`
	// Ended is when the recorder stopped watching, on the same clock as the operations' starts. For a packet capture
	// it is the time of the last packet. It is zero if that is not known.
	Ended time.Time `json:"ended,omitzero"`
	// SetAside counts the entries of an imported file that no server answered, by the reason, such as "cache". They are
	// not operations.
	SetAside map[string]int `json:"set_aside,omitempty"`
	// Sanitized is true if a browser removed Authorization, Cookie and Set-Cookie from the imported file, or may have.
	Sanitized bool `json:"sanitized,omitzero"`
}

// Network is what a replay needs to know of a service's connections, beyond their operations.
type Network struct {
	// Reached lists the origins that the service connected to, with or without an operation.
	Reached []string `json:"reached,omitempty"`
	// Unreachable lists each IP:PORT or Unix socket at which a connection failed.
	Unreachable []string `json:"unreachable,omitempty"`
	// Hosts has the names of the IP addresses that the service called, each with its addresses.
	Hosts map[string][]string `json:"hosts,omitempty"`
	// Unresolved has the [NameDigest] of each name that the service looked up in vain.
	Unresolved []string `json:"unresolved,omitempty"`
}

// NameDigest stands for a name that may hold a secret, as a query to a block list does. It is the first 8 bytes of the
// name's SHA-256, in hex.
func NameDigest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:8])
}

// Operations returns how many operations are stored.
func (s Summary) Operations() int { return s.Inbound + s.Outbound }

// Add counts one more operation. statement is what [Operation.IsStatement] says of it.
func (s *Summary) Add(direction Direction, state State, statement bool) {
	if s.States == nil {
		s.States = map[State]int{}
	}
	s.States[state]++
	if direction == In {
		s.Inbound++
	} else {
		s.Outbound++
	}
	if direction == Out && statement {
		s.Statements++
	}
}

type headerLine struct {
	Format int    `json:"format"`
	Kind   string `json:"kind"`
	Header
}

type endLine struct {
	Kind string `json:"kind"`
	Summary
}

// Line returns the first line of a recording, with its line end.
func (h Header) Line() ([]byte, error) { return canonicalLine(headerLine{format, headerKind, h}) }

// Line returns the last line of a recording, with its line end.
func (s Summary) Line() ([]byte, error) { return canonicalLine(endLine{endKind, s}) }

func canonicalLine(v any) ([]byte, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	line, err := value.Canonical(text)
	return append(line, '\n'), err
}

var errNotRecording = errors.New("its first line is not the header of a recording")

func parseHeader(line []byte) (Header, error) {
	// The version is read by itself first, since a newer header may have another shape.
	v, _ := value.Parse(line)
	version, _ := v.Field("format").Int64()
	if v.Field("kind").Text() != headerKind || version < 1 {
		return Header{}, damaged(errNotRecording)
	}
	if version > format {
		return Header{}, fmt.Errorf("it has format %d and this version of reprise reads up to %d; upgrade reprise",
			version, format)
	}
	var h headerLine
	if json.Unmarshal(line, &h) != nil || !validID(h.ID) {
		return Header{}, damaged(errNotRecording)
	}
	h.FirstFormat = version == 1
	return h.Header, nil
}

func parseEnd(line []byte) (Summary, bool) {
	var e endLine
	ok := json.Unmarshal(line, &e) == nil && e.Kind == endKind
	return e.Summary, ok
}
