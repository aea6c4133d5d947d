//go:build samples

package har

import (
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestSamples(t *testing.T) {
	for name, want := range map[string]string{
		"firefox.har":             "map[complete GET 200:1 complete GET 304:4] map[cache:9] false",
		"incomplete_log.har":      "map[incomplete GET:2 incomplete POST:2] map[] false",
		"response-compressed.har": "map[complete GET 200:1] map[] false",
		"response-binary.har":     "map[complete GET 200:1] map[] false",
	} {
		checkExport(t, filepath.Join(testenv.Samples(t), name), want)
	}
}
