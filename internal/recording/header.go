package recording

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/value"
)

const (
	format     = 1
	headerKind = "recording"
	endKind    = "end"
)

// Source says how a recording's operations were obtained.
type Source string

// The sources that other packages tell apart. An importer may name its own.
const (
	Relay Source = "relay"
	HAR   Source = "har" // header order across names means nothing
)

// Header is what is known of a recording when it starts: its first line.
type Header struct {
	ID      string    `json:"id"`      // set by Create
	Created time.Time `json:"created"` // set by Create
	Source  Source    `json:"source"`
	// StartedService is true if the recorder started the service itself.
	StartedService bool `json:"started_service,omitzero"`
	// Dependencies are the explicit relays that the service was pointed at.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	Redaction
}

// Dependency is a local address that stood for a URL.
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
}

// Limits returns the limits on a message.
func (r Redaction) Limits() httpmsg.Limits {
	return httpmsg.Limits{MaxHead: r.MaxHead, MaxBody: r.MaxBody}
}

// NewRedactor returns a redactor that treats messages as the recorded ones were treated. It
// takes the secrets that Env names from this process's environment: see [Redaction.Unset].
func (r Redaction) NewRedactor() (*redact.Redactor, error) {
	opts := redact.Options{Paths: r.Paths, Keep: r.Keep, Roots: httpredact.Roots, MaxDecoded: r.MaxBody}
	for _, name := range r.Env {
		opts.Secrets = append(opts.Secrets, secretIn(name))
	}
	return redact.New(opts)
}

// Unset lists the variables of Env that hold no secret here.
func (r Redaction) Unset() []string {
	return slices.DeleteFunc(slices.Clone(r.Env), func(name string) bool { return secretIn(name) != "" })
}

// MinSecret is the length below which a value would be found in places that have nothing to do with it.
const MinSecret = 8

func secretIn(variable string) string {
	if secret := strings.TrimSpace(os.Getenv(variable)); len(secret) >= MinSecret {
		return secret
	}
	return ""
}

// Summary is what is known of a recording when it finishes: its last line.
type Summary struct {
	Inbound  int           `json:"inbound"`
	Outbound int           `json:"outbound"`
	States   map[State]int `json:"states"`
	// Lost counts operations that took place and could not be stored.
	Lost int `json:"lost"`
	// Bypassed lists addresses that the service called without being recorded.
	Bypassed []string `json:"bypassed,omitempty"`
}

// Operations returns how many operations are stored.
func (s Summary) Operations() int { return s.Inbound + s.Outbound }

func (s *Summary) count(direction Direction, state State) {
	if s.States == nil {
		s.States = map[State]int{}
	}
	s.States[state]++
	if direction == In {
		s.Inbound++
	} else {
		s.Outbound++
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

func canonical[T any](v T) ([]byte, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return value.Canonical(text)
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
		return Header{}, fmt.Errorf("it has format %d and this version of reprise reads up to %d; upgrade reprise", version, format)
	}
	var h headerLine
	if json.Unmarshal(line, &h) != nil || !validID(h.ID) {
		return Header{}, damaged(errNotRecording)
	}
	return h.Header, nil
}

func parseEnd(line []byte) (Summary, bool) {
	var e endLine
	ok := json.Unmarshal(line, &e) == nil && e.Kind == endKind
	return e.Summary, ok
}
