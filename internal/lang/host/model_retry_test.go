package host

import (
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
)

func TestRetryDelay(t *testing.T) {
	const ms = time.Millisecond
	now := time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		after, afterMS string
		retries        int
		least, most    time.Duration
	}{
		{"", "", 0, 375 * ms, 500 * ms},
		{"", "", 1, 750 * ms, 1000 * ms},
		{"3", "", 1, 3000 * ms, 3000 * ms},
		{"0.25", "soon", 0, 250 * ms, 250 * ms},
		{"3", "20", 0, 20 * ms, 20 * ms},
		{"Mon, 01 Mar 2027 12:00:07 GMT", "", 0, 7000 * ms, 7000 * ms},
		{"Mon, 01 Mar 2027 11:00:00 GMT", "", 0, 375 * ms, 500 * ms},
		{"-1", "NaN", 0, 375 * ms, 500 * ms},
		{"1e300", "", 0, time.Hour, 1 << 62},
	} {
		response := new(httpmsg.Response)
		response.Header = httpmsg.Header{{Name: "retry-after", Value: c.after}, {Name: "retry-after-ms", Value: c.afterMS}}
		if got := retryDelay(response, c.retries, now); got < c.least || got > c.most {
			t.Errorf("%+v: it waits %v", c, got)
		}
	}
}
