package recording

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestABlockCacheGivesEachLineThatEndsInItsBlock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var file strings.Builder
	var lines []Line
	for i := range 2000 {
		text := strconv.Itoa(i) + strings.Repeat("x", random.IntN(1000))
		lines = append(lines, Line{Text: text, Offset: int64(file.Len())})
		file.WriteString(text + "\n")
	}
	var cache blockCache
	in := strings.NewReader(file.String())
	for _, i := range random.Perm(len(lines)) {
		want := lines[i]
		fits := int(want.Offset%blockSize)+len(want.Text) < blockSize
		if got, ok := cache.lineAt(in, want.Offset); ok != fits || ok && got != want.Text {
			t.Fatalf("line %d is %.20q, %v; want %.20q, %v", i, got, ok, want.Text, fits)
		}
	}
	if got, ok := cache.lineAt(in, in.Size()+1); ok {
		t.Errorf("past the end there is %.20q", got)
	}
}
