package render

import (
	"fmt"
)

// A Build is the result of "reprise version".
type Build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitzero"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (b Build) String() string {
	return fmt.Sprintf("reprise %s (%s, %s)", b.Version, b.Go, b.Platform)
}
