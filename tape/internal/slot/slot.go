// Package slot lets the adapters of one deck share state that package tape need not know.
package slot

import "sync"

// A Slot holds one value. A deck embeds it.
type Slot struct {
	once  sync.Once
	value any
}

func (s *Slot) slot() *Slot { return s }

// Of returns deck's *T, which starts as zero. Every caller must ask for the same T.
func Of[T any](deck any) *T {
	s := deck.(interface{ slot() *Slot }).slot()
	s.once.Do(func() { s.value = new(T) })
	return s.value.(*T)
}
