//go:build samples

package har

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

func TestSamples(t *testing.T) {
	dir := testenv.Samples(t)
	const inChrome = "map[complete GET 200:6 complete GET 200 missing:1 complete GET 301:1 complete GET 304:1 " +
		"complete POST 200:1 incomplete GET:1] " +
		"map[blocked:2 cache:3 internal-redirect:1 not-http:1 service-worker:2]"
	for name, want := range map[string]string{
		"firefox.har":             "map[complete GET 200:1 complete GET 304:4] map[cache:9] false",
		"chrome.har":              inChrome + " false",
		"chrome-sanitized.har":    inChrome + " true",
		"incomplete_log.har":      "map[incomplete GET:2 incomplete POST:2] map[] false",
		"response-compressed.har": "map[complete GET 200:1] map[] false",
		"response-binary.har":     "map[complete GET 200:1] map[] false",
	} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		ops, err := read(t, string(text))
		counts := map[string]int{}
		for _, op := range ops {
			key := fmt.Sprint(op.State, " ", http1.Of(op).Request.Method)
			if r := http1.Of(op).Response; r != nil {
				key = strings.TrimSpace(fmt.Sprint(key, " ", r.Status, " ", r.Body.Omitted))
				if _, err := r.Decoded(httpmsg.Limits{}); err != nil && r.Body.Omitted == "" {
					t.Errorf("%s: %v", name, err)
				}
			}
			counts[key]++
		}
		report := reportOf(t, string(text))
		if got := fmt.Sprint(counts, report.SetAside, report.Sanitized); got != want || err != nil {
			t.Errorf("%s: %s, %v", name, got, err)
		}
		roundTrip(t, ops)
	}
}
