package replay

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

func TestOverlappingCreationsGoInTheOrderOfTheirIDs(t *testing.T) {
	var order creationOrder
	for i, w := range []struct {
		start, end int64
		path       string
		id         int
	}{
		{0, 10, "/issues/1/comments", 4},
		{0, 11, "/issues/2/comments", 3},
		{1, 12, "/issues/1/comments", 2},
		{2, 13, "/labels", 1},             // another counter
		{20, 30, "/issues/1/comments", 1}, // it overlaps none
	} {
		x := &http1.Exchange{Response: &httpmsg.Response{Status: http.StatusCreated}}
		x.Request = httpmsg.Request{Method: http.MethodPost, URL: "http://shop.test" + w.path}
		x.Response.Body.Data = fmt.Appendf(nil, `{"id":%d}`, w.id)
		op := &recording.Operation{Seq: i + 1, Start: time.UnixMilli(w.start), Exchange: x}
		op.Duration = time.Duration(w.end-w.start) * time.Millisecond
		order.add(op, 0, httpmsg.Limits{})
	}
	var early []int
	for _, c := range order.before[1] {
		early = append(early, c.seq)
	}
	if !slices.Equal(early, []int{3, 2}) || len(order.early) != 2 {
		t.Errorf("%v go before the first, and %v are early; want 3 and 2", early, order.early)
	}
}
