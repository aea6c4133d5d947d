package server

import (
	"strings"
	"sync"
	"testing"
)

func TestLargeRunsQueueForMemoryAndSmallRunsDoNot(t *testing.T) {
	const limit = 16 << 20
	s := newSite(t, func(s *site) { s.opts.Limits.MemoryBytes = limit })
	// Decoded, this takes more than the quarter of the budget that runs share.
	large := `{"n":1,"pad":[` + strings.Repeat("0,", 200_000) + "0]}"
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() { s.want(200, "probed", effect, large) })
	}
	<-s.called
	s.eventually("three requests", func() bool { return s.inFlight.used.Load() == 3 })
	s.want(200, `"response":2`, double, `{"n":1}`)
	if len(s.called) != 0 {
		t.Error("two large runs were in progress at once")
	}
	close(s.gate)
	clients.Wait()
	s.wantReplays(4)
	s.eventually("all memory to be released", func() bool {
		s.memory.mu.Lock()
		defer s.memory.mu.Unlock()
		return s.memory.used == 0 && s.memory.exempt == nil
	})
}
