//go:build samples

package cli

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// The samples name real hosts, so each is mapped to its own mock on loopback.
func TestHARSamplesReplayAgainstTheirMocks(t *testing.T) {
	t.Parallel()
	samples := testenv.Samples(t)
	for name, want := range map[string]outcome.Counts{
		// Firefox took its nine other entries from its cache.
		"firefox": {Passed: 5}, "response-compressed": {Passed: 1}, "response-binary": {Passed: 1},
	} {
		dir := t.TempDir()
		var listing struct {
			Operations []struct {
				Destination string `json:"destination"`
			} `json:"operations"`
		}
		importErr := commandIn(t, dir, "reprise", "import", filepath.Join(samples, name+".har"), "--name", "r").Run()
		out, err := commandIn(t, dir, "reprise", "inspect", "r", "--json").Output()
		if err := errors.Join(importErr, err, json.Unmarshal(out, &listing)); err != nil {
			t.Fatal(name, err)
		}
		args := []string{"reprise", "replay", "r", "--json", "--allow-host", "127.0.0.1", "--allow-read", "--execute"}
		stops := map[string]func() error{}
		for _, op := range listing.Operations {
			if stops[op.Destination] == nil {
				cmd := commandIn(t, dir, "reprise", "mock", "r", "--service", op.Destination)
				mock, stop := startAnnounced(t, cmd, "listening on ")
				args = append(args, "--map", op.Destination+"="+mock)
				stops[op.Destination] = stop
			}
		}
		out, _ = commandIn(t, dir, args...).Output()
		var report replay.Report
		err = json.Unmarshal(out, &report)
		for _, stop := range stops {
			err = errors.Join(err, stop())
		}
		if err != nil || report.Counts != want {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}
