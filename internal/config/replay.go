package config

import "errors"

// Replaying holds the settings for replaying a recording. Gates, isolation and showing values have no keys here.
// They are flags only, so that a file in a repository cannot turn them on.
type Replaying struct {
	Replay Replay `toml:"replay"`
}

// Replay is the [replay] table.
type Replay struct {
	// AuthEnv holds NAME or LABEL=NAME, as --auth-env does.
	AuthEnv Strings `toml:"auth_env"`
	Noise
	Routes []Route `toml:"routes"`
}

// Noise says how messages are compared, everywhere or on one route.
type Noise struct {
	Ignore       Strings `toml:"ignore"`
	Unordered    Strings `toml:"unordered"`
	Carry        Strings `toml:"carry"`
	MatchHeaders Strings `toml:"match_headers"`
}

// Route is one [[replay.routes]] table.
type Route struct {
	Route  string `toml:"route"`
	Effect string `toml:"effect"` // the class of the route's requests, such as "read"
	// AnyCount lets a dependency be called any number of times, as a poller does.
	AnyCount bool `toml:"any_count"`
	Noise
}

// Strings is a list of strings. A list of one string may be written without brackets.
type Strings []string

// UnmarshalTOML implements toml.Unmarshaler.
func (s *Strings) UnmarshalTOML(data any) error {
	items, ok := data.([]any)
	if !ok {
		items = []any{data}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			return errors.New("expected a string or a list of strings")
		}
		*s = append(*s, text)
	}
	return nil
}
