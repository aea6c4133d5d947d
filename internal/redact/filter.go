package redact

import (
	"encoding/binary"
	"hash/maphash"
)

// A storedFilter tells, in bounded memory, whether a text may have been stored in clear. It is a Bloom filter over the
// endings of words: the last 8 bytes before each place where a run of letters and digits ends. No escape changes those,
// and it is where tokens of one kind differ. As it fills it says "maybe" more often, which only costs time.
type storedFilter struct {
	words *[filterWords]uint64
	seed  maphash.Seed
}

const (
	filterWordBits = 20 // 8 MiB
	filterWords    = 1 << filterWordBits
	endingSize     = 8
)

// locate returns the word and the three bits in it that stand for a key, so that a key costs one cache miss.
func locate(key uint64) (word, bits uint64) {
	key = (key ^ key>>32) * 0x9e3779b97f4a7c15
	key = (key ^ key>>29) * 0xbf58476d1ce4e5b9
	return key >> (64 - filterWordBits), 1<<(key>>26&63) | 1<<(key>>32&63) | 1<<(key>>38&63)
}

func newStoredFilter() storedFilter {
	return storedFilter{words: new([filterWords]uint64), seed: maphash.MakeSeed()}
}

func (f storedFilter) add(key uint64) {
	word, bits := locate(key)
	f.words[word] |= bits
}

func (f storedFilter) has(key uint64) bool {
	word, bits := locate(key)
	return f.words[word]&bits == bits
}

// inWord says which bytes an ending may have.
var inWord = func() (table [256]bool) {
	for c := range table {
		table[c] = isBase64URL(byte(c))
	}
	return table
}()

// eachEnding calls visit with every ending in text. It reads backwards from where an ending could first be complete,
// and so skips most bytes of ordinary text.
func eachEnding(text []byte, visit func(ending uint64)) {
	for start := 0; start+endingSize <= len(text); {
		i := start + endingSize - 1
		for i >= start && inWord[text[i]] {
			i--
		}
		if i >= start {
			start = i + 1
			continue
		}
		end := start + endingSize
		for ; end < len(text) && inWord[text[end]]; end++ {
			if text[end] == '-' || text[end] == '_' {
				visit(binary.LittleEndian.Uint64(text[end-endingSize:]))
			}
		}
		visit(binary.LittleEndian.Uint64(text[end-endingSize:]))
		start = end + 1
	}
}

func (f storedFilter) addText(text []byte) { eachEnding(text, f.add) }

// mayHold reports whether a secret may be in the texts that were added. It is true for one that has no ending.
func (f storedFilter) mayHold(text string) bool {
	all := true
	eachEnding(asBytes(text), func(ending uint64) { all = all && f.has(ending) })
	return all
}

// fact returns the key by which the filter remembers something about a label whose entry may be forgotten.
func (f storedFilter) fact(label, what string) uint64 { return maphash.String(f.seed, label+what) }
