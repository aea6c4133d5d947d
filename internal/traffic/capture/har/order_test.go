package har

import (
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

func TestWindowSortsNearbyEntriesAndRejectsLateOnes(t *testing.T) {
	var got []int64
	empty := recording.Operation{Exchange: new(http1.Exchange)}
	w := &window{limit: 4 * empty.Weight(), emit: func(op *recording.Operation) { got = append(got, op.Start.Unix()) }}
	add := func(second int64) error {
		return w.add(0, &recording.Operation{Start: time.Unix(second, 0), Exchange: new(http1.Exchange)})
	}
	for _, second := range []int64{2, 1, 3, 5, 4, 7, 6, 9, 8} {
		if err := add(second); err != nil || len(w.held) > 4 {
			t.Fatalf("at %d: %v, with %d held", second, err, len(w.held))
		}
	}
	if add(2) == nil {
		t.Error("an entry was accepted after later ones had been emitted")
	}
	if err := w.end(); err != nil || !slices.Equal(got, []int64{1, 2, 3, 4, 5, 6, 7, 8, 9}) {
		t.Errorf("got %v, %v", got, err)
	}
}
