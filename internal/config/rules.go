package config

import "time"

// Rules holds the settings for running rules.
type Rules struct {
	Credentials []Credential     `toml:"credentials"`
	Models      map[string]Model `toml:"models"`
	Limits      Limits           `toml:"limits"`
}

// Credential binds an environment variable to a header and a URL scope.
type Credential struct {
	Env    string `toml:"env"`
	Header string `toml:"header"`
	Prefix string `toml:"prefix"`
	Scope  string `toml:"scope"`
}

// Model is a [models.NAME] table: a language model provider, which rules refer to by NAME.
type Model struct {
	API       string `toml:"api"`
	URL       string `toml:"url"`
	Env       string `toml:"env"`
	Model     string `toml:"model"`
	MaxTokens int    `toml:"max_tokens"`
	Default   bool   `toml:"default"`

	MaxCompletionTokens int `toml:"max_completion_tokens"`
}

// Limits bounds a run. A zero field keeps its default.
type Limits struct {
	SourceBytes   int64         `toml:"source_bytes"`
	InputBytes    int64         `toml:"input_bytes"`
	Nesting       int           `toml:"nesting"`
	Instructions  int64         `toml:"instructions"`
	MemoryBytes   int64         `toml:"memory_bytes"`
	ResponseBytes int64         `toml:"response_bytes"`
	EffectTimeout time.Duration `toml:"effect_timeout"`
}
