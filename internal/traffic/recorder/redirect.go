package recorder

import (
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// redirectsPastRelay reports whether op sends its client past the relay, straight to the service.
func redirectsPastRelay(op *recording.Operation) bool {
	resp := http1.Of(op).Response
	if op.Direction != recording.In || resp == nil || resp.Status/100 != 3 {
		return false
	}
	location := strings.Replace(resp.Header.Get("Location"), "//localhost:", "//127.0.0.1:", 1)
	return strings.HasPrefix(location+"/", strings.Replace(op.Destination, "//localhost:", "//127.0.0.1:", 1)+"/")
}
