package host

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

func (h *Host) readCSV(_ context.Context, args value.Value) (value.Value, error) {
	layout, err := layoutOf(args.Field("layout"))
	if err != nil {
		return value.Value{}, failure("The layout of Read CSV cannot be used: %v", err)
	}
	return h.readBytes(args, func(data []byte) (value.Value, error) {
		records, notes, err := sheet.Records(data, layout, sheet.RecordOptions{
			MaxBytes: h.ResponseBytes,
			Limit:    "limits.response_bytes",
			// Records are turned into JSON, which is smaller, as they are read.
			Pack: func(records []value.Value) value.Value {
				return value.Pack(h.withoutSecrets(value.List(records)).Items()...)
			},
		})
		for _, note := range notes {
			note = h.scrub(fmt.Sprintf("%q: %s", args.Field("path").Text(), note))
			if h.Note != nil && h.noted.isNew(note) {
				h.Note(note)
			}
		}
		return records, err
	})
}

func layoutOf(arg value.Value) (layout types.Layout, err error) {
	if arg.IsNil() {
		return layout, nil
	}
	if err := json.Unmarshal(value.Marshal(arg), &layout); err != nil {
		return layout, err
	}
	return layout, layout.Validate()
}

// notes remembers what has been noted, since a batch or a server reads the same file for every run.
type notes struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (n *notes) isNew(note string) bool {
	const mostRemembered = 1000
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.seen[note] {
		return false
	}
	if n.seen == nil || len(n.seen) == mostRemembered {
		n.seen = map[string]bool{}
	}
	n.seen[note] = true
	return true
}
