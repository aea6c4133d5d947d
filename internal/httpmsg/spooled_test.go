package httpmsg

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/spool"
)

func TestSpoolingDoesNotChangeABody(t *testing.T) {
	const limit = 5 * spoolFrom
	data := make([]byte, limit+spoolFrom)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	budget := spool.NewBudget(spoolFrom, t.TempDir(), 0)
	scan := func(budget *spool.Budget, framing Framing, wire []byte, piece int, gap bool) (m Message) {
		s := BodyScanner{Budget: budget}
		s.Start(framing, Limits{MaxBody: limit}, nil)
		for p := range slices.Chunk(wire, piece) {
			if _, err := s.Scan(p); err != nil {
				t.Fatal(err)
			}
		}
		if gap {
			s.Skip(1)
		}
		s.Fill(&m)
		return m
	}
	for _, size := range []int{0, spoolFrom, spoolFrom + 1, limit, limit + 1, len(data)} {
		var chunked []byte
		for chunk := range slices.Chunk(data[:size], 50_000) {
			chunked = fmt.Appendf(chunked, "%x\r\n%s\r\n", len(chunk), chunk)
		}
		for framing, wire := range map[Framing][]byte{
			Framing(size):        data[:size],
			Framing(size + 1):    data[:size],
			Framing(limit - 100): data[:min(size, limit-100)],
			UntilClose:           data[:size],
			Chunked:              append(chunked, "0\r\nA: b\r\n\r\n"...),
		} {
			for _, piece := range []int{1000, len(data)} {
				for _, gap := range []bool{false, true} {
					want := scan(nil, framing, wire, piece, gap)
					got := scan(budget, framing, wire, piece, gap)
					if len(got.Body.Data) > spoolFrom || got.Body.Len() != want.Body.Len() {
						t.Errorf("%d of %d bytes are in Data", len(got.Body.Data), got.Body.Len())
					}
					if err := got.Body.Load(); err != nil || !reflect.DeepEqual(got, want) {
						t.Errorf("%d bytes framed by %d in pieces of %d, gap %t: %v", size, framing, piece, gap, err)
					}
				}
			}
		}
	}
}
