package config

import "time"

// Serve is the [serve] table. Its fields are those of server.Limits. A zero field keeps its default.
type Serve struct {
	InFlight      int64         `toml:"in_flight"`
	MemoryBytes   int64         `toml:"memory_bytes"`
	BodyBytes     int64         `toml:"body_bytes"`
	KeyLifetime   time.Duration `toml:"key_lifetime"`
	ClientTimeout time.Duration `toml:"client_timeout"`
	DrainDelay    time.Duration `toml:"drain_delay"`
	DrainTimeout  time.Duration `toml:"drain_timeout"`
}
