package config

import (
	"github.com/reprise/reprise/internal/recording"
)

// Recording holds the settings for recording a service.
type Recording struct {
	Record Record `toml:"record"`
}

// Record is the [record] table. It also applies to imports.
type Record struct {
	Redact Strings `toml:"redact"` // paths to remove besides the well-known credentials
	Keep   Strings `toml:"keep"`   // paths that look secret but must not be removed
	Direct Strings `toml:"direct"` // hosts whose TLS traffic is passed through without being decrypted
	// RedactEnv names variables whose values are removed wherever they appear.
	RedactEnv Strings `toml:"redact_env"`
	// Snapshot has the files and directories whose state is kept from before the service starts.
	Snapshot Strings `toml:"snapshot"`
	// HeadBytes and BodyBytes bound what is kept of a message. Zero keeps the default.
	HeadBytes int   `toml:"head_bytes"`
	BodyBytes int64 `toml:"body_bytes"`
	// RingBytes is the size of the kernel's buffer for eBPF capture. Zero keeps the default.
	RingBytes int64 `toml:"ring_bytes"`
}

// Redaction returns the settings that a recording keeps in its header.
func (r Record) Redaction() recording.Redaction {
	return recording.Redaction{Paths: r.Redact, Keep: r.Keep, Env: r.RedactEnv, MaxHead: r.HeadBytes, MaxBody: r.BodyBytes}
}
