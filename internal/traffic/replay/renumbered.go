package replay

import (
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/traffic/recent"
)

// Writes that overlapped when they were recorded took their serial ids in turns, and one at a time they get others.
// Those are bound, but a short number is replaced only where its name shows what it is, and so not in /entry/star/8 or
// in most of a page. What has such an id may therefore differ with no fault of the build.

// renumberedIDs has the recorded ids for which a forwarded database gave others to overlapping writes. It is safe for
// concurrent use, and the zero value is empty.
type renumberedIDs struct {
	mu sync.Mutex
	// writes has, by id, the seq of the request that made the row.
	writes recent.Map[string, int]
}

func (r *renumberedIDs) add(ids []string, write int) {
	const remembered = 1 << 14
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes.Limit = remembered
	for _, id := range ids {
		r.writes.Put(id, write)
	}
}

// writeFor returns the seq of a write with an id that a text has as a word, or 0.
func (r *renumberedIDs) writeFor(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writes.Empty() {
		return 0
	}
	endsWord := func(c rune) bool { return c != '.' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') }
	for word := range strings.FieldsFuncSeq(text, endsWord) {
		if write, ok := r.writes.Get(word); ok {
			return write
		}
	}
	return 0
}

// renumberedBefore returns the seq of a write whose other ids may explain a response that differs, or 0. A request that
// names the wrong row may get any response.
func (w *worker) renumberedBefore(resp *response, m mismatch) int {
	if w.observer == nil {
		return 0
	}
	if write := w.renumbered.writeFor(resp.job.target.Path); write != 0 || !m.byState {
		return write
	}
	body, _ := resp.recorded.Response.Decoded(w.limits()) // redaction omits a body that it cannot decode
	return w.renumbered.writeFor(asString(body))
}
