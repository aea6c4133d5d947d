//go:build samples

package cli

import (
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/testenv"
)

func TestImportSampleCaptures(t *testing.T) {
	samples := testenv.Samples(t)
	const get = "in GET 200 complete"
	for name, want := range map[string]map[string]int{
		"get-gzip.pcap":               {get: 1},
		"100-continue.pcap":           {"in POST 200 complete": 1},
		"entity_gap.pcap":             {"in GET 200 truncated": 1},
		"get_nosyn.pcap":              {get: 1},
		"http-vlan-0.pcap":            {get: 1},
		"zeek-image-1080-80-x.pcapng": {get: 1},
		"one_ipv6_http_stream.pcap":   {get: 3},

		"1000-requests-one-dropped-response.pcap.gz": {get: 999, "in GET 0 ambiguous-loss": 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newPacketDir(t)
			d.run(outcome.ExitOK, "import", filepath.Join(samples, name))
			d.expect(want)
		})
	}
}
