package keytable

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"
)

// A key arrives each second for many lifetimes. The table must know exactly the recent ones, and stop growing.
func TestKeysLastForTheirLifetimeInBoundedRoom(t *testing.T) {
	defer func(slots int64) { firstSlots = slots }(firstSlots)
	firstSlots = 8
	const lifetime = 300
	now := time.Unix(1_700_000_000, 0)
	table := New(lifetime*time.Second, func() time.Time { return now })
	defer table.Close()
	key := func(line int64) [32]byte { return sha256.Sum256(fmt.Append(nil, line)) }
	for line := int64(1); line <= 40*lifetime; line++ {
		now = now.Add(time.Second)
		if err := table.Add(key(line), line, now); err != nil {
			t.Fatal(err)
		}
		oldest := max(line-lifetime, 1)
		for asked, want := range map[int64]int64{line: line, line + 1: 0, oldest: oldest, oldest - 1: 0} {
			if got, err := table.Find(key(asked)); got != want || err != nil {
				t.Fatalf("at line %d, the key of line %d gives %d (%v)", line, asked, got, err)
			}
		}
		var slots int64
		for _, g := range table.generations {
			slots += g.slots
		}
		if slots > 10*lifetime {
			t.Fatalf("at line %d, %d keys take %d slots", line, lifetime, slots)
		}
	}
	if err := table.Add(key(1), 99, now); err != nil {
		t.Fatal(err)
	}
	if got, _ := table.Find(key(1)); got != 99 {
		t.Errorf("a key that was taken again gives line %d", got)
	}
}
