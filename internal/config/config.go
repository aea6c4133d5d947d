// Package config reads reprise.toml. Start at [Load].
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/reprise/reprise/internal/text/textfile"
)

// DefaultFile is read from the working directory when no file is named.
const DefaultFile = "reprise.toml"

// Config is the whole file. The zero Config is the defaults.
type Config struct {
	Rules
	Recording
	Replaying
	Serve Serve `toml:"serve"`
}

// Load reads the named file. If path is empty, it reads DefaultFile if that exists.
// An unknown key is an error, so that a misspelt setting is never ignored.
func Load(path string) (*Config, error) {
	optional := path == ""
	if optional {
		path = DefaultFile
	}
	const maxSize = 1 << 20
	data, err := textfile.ReadFile(path, maxSize)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return new(Config), nil
	}
	if err != nil {
		return nil, err
	}
	c, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func parse(text []byte) (*Config, error) {
	c := new(Config)
	meta, err := toml.Decode(string(text), c)
	if err != nil {
		return nil, err
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		names := make([]string, len(unknown))
		for i, key := range unknown {
			names[i] = key.String()
		}
		return nil, fmt.Errorf("unknown setting %s", strings.Join(names, ", "))
	}
	return c, nil
}
