package httpmsg

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"html"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// edit replaces text[start:end].
type edit struct {
	start, end int
	text       string
}

// applyEdits returns a changed copy of text. The edits are in order and do not overlap.
func applyEdits(text []byte, edits []edit) []byte {
	out := make([]byte, 0, len(text)+len(edits)*len(unlabelled))
	at := 0
	for _, e := range edits {
		out = append(append(out, text[at:e.start]...), e.text...)
		at = e.end
	}
	return append(out, text[at:]...)
}

// joinOverlaps puts edits in order, and makes one of those that overlap.
func joinOverlaps(edits []edit) []edit {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	joined := edits[:0]
	for _, e := range edits {
		if last := len(joined) - 1; last >= 0 && e.start < joined[last].end {
			joined[last].end = max(joined[last].end, e.end)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// moveChunks returns the chunk sizes after edits. A boundary inside an edit moves to its end.
func moveChunks(chunks []int, edits []edit) []int {
	var moved []int
	end, shift, floor, last := 0, 0, 0, 0
	for _, n := range chunks {
		end += n
		for len(edits) > 0 && edits[0].start < end {
			shift += len(edits[0].text) - (edits[0].end - edits[0].start)
			floor, edits = edits[0].end, edits[1:]
		}
		if next := max(end, floor) + shift; next > last {
			moved, last = append(moved, next-last), next
		}
	}
	return moved
}

// spelling is one way in which a secret may be written.
type spelling struct {
	text        []byte
	placeholder string
}

const (
	gram       = 8  // spellings at least this long are indexed by their last bytes
	indexFrom  = 16 // with fewer spellings than this, searching for each is quicker
	filterBits = 18
)

// secretSet finds any of many secrets in one pass over a text.
type secretSet struct {
	secrets map[string]bool
	size    int
	listed  []spelling
	// Tokens of one kind tend to begin alike and end differently, so the
	// index is on endings.
	indexed map[uint64][]spelling
	filter  *[1 << filterBits / 64]uint64
}

func (s *secretSet) add(secret, placeholder string) {
	if secret == "" || s.secrets[secret] {
		return
	}
	if s.secrets == nil {
		s.secrets = map[string]bool{}
	}
	s.secrets[strings.Clone(secret)] = true
	for _, text := range spellings(secret) {
		s.size += len(text) + 128
		sp := spelling{[]byte(text), placeholder}
		if len(text) < gram || len(s.listed) < indexFrom && s.filter == nil {
			s.listed = append(s.listed, sp)
			continue
		}
		if s.filter == nil {
			s.startIndex()
		}
		s.index(sp)
	}
}

func (s *secretSet) startIndex() {
	s.indexed, s.filter = map[uint64][]spelling{}, new([1 << filterBits / 64]uint64)
	s.listed = slices.DeleteFunc(s.listed, func(sp spelling) bool {
		if len(sp.text) >= gram {
			s.index(sp)
		}
		return len(sp.text) >= gram
	})
}

// maxAlike bounds the spellings that share an ending, and so the work at one
// place in a text. The oldest gives way.
const maxAlike = 256

func (s *secretSet) index(sp spelling) {
	ending := binary.LittleEndian.Uint64(sp.text[len(sp.text)-gram:])
	alike := s.indexed[ending]
	if len(alike) == maxAlike {
		alike = alike[1:]
	}
	s.indexed[ending] = append(alike, sp)
	bit := filterBit(ending)
	s.filter[bit/64] |= 1 << (bit % 64)
}

func filterBit(ending uint64) uint64 { return ending * 0x9e3779b97f4a7c15 >> (64 - filterBits) }

// spellings returns the forms of a secret that undoing escapes would not reveal.
func spellings(secret string) []string {
	all := []string{secret, strings.ReplaceAll(secret, " ", "+")}
	// Inside longer base64 a secret has one of three forms, by its offset. The
	// characters at the edges also depend on its neighbours, and are left out.
	for offset, skip := range []int{0, 2, 3} {
		data := append(make([]byte, offset), secret...)
		encoded := base64.StdEncoding.EncodeToString(data)
		forms := []string{encoded[skip:max(skip, len(data)*8/6)]}
		if offset == 0 {
			forms = append(forms, encoded)
		}
		for _, form := range forms {
			if len(form) >= gram {
				all = append(all, form, strings.ReplaceAll(strings.ReplaceAll(form, "+", "-"), "/", "_"))
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// search appends an edit for each place where text spells a secret.
func (s *secretSet) search(found []edit, text []byte) []edit {
	for _, sp := range s.listed {
		for at := 0; ; {
			i := bytes.Index(text[at:], sp.text)
			if i < 0 {
				break
			}
			at += i + len(sp.text)
			found = append(found, edit{at - len(sp.text), at, sp.placeholder})
		}
	}
	filter := s.filter
	if filter == nil {
		return found
	}
	for end := gram; end <= len(text); end++ {
		ending := binary.LittleEndian.Uint64(text[end-gram : end])
		if bit := filterBit(ending); filter[bit/64]&(1<<(bit%64)) == 0 {
			continue
		}
		for _, sp := range s.indexed[ending] {
			if bytes.HasSuffix(text[:end], sp.text) {
				found = append(found, edit{end - len(sp.text), end, sp.placeholder})
			}
		}
	}
	return found
}

// generationSize is about how many bytes each half of a secretMemory takes.
const generationSize = 2 << 20

// secretMemory holds the credentials seen most recently, in bounded space.
type secretMemory struct {
	mu         sync.RWMutex
	young, old secretSet
}

func (m *secretMemory) add(secret, placeholder string) {
	m.mu.RLock()
	known := m.young.secrets[secret]
	m.mu.RUnlock()
	if known {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.young.size > generationSize {
		m.young, m.old = secretSet{}, m.young
	}
	m.young.add(secret, placeholder)
}

func (m *secretMemory) empty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.young.size == 0
}

func (m *secretMemory) search(found []edit, text []byte) []edit {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.old.search(m.young.search(found, text), text)
}

// findEchoes returns the edits, in order, that remove what search finds in
// text, also under up to two layers of percent escapes, JSON escapes and HTML entities.
func findEchoes(text []byte, search func([]edit, []byte) []edit) []edit {
	found := searchEscaped(text, search, 2)
	if len(found) == 0 {
		return nil
	}
	// A short secret may happen to be part of a placeholder.
	placed := placeholderPattern.FindAllIndex(text, -1)
	return joinOverlaps(slices.DeleteFunc(found, func(e edit) bool {
		i, _ := slices.BinarySearchFunc(placed, e.end, func(at []int, end int) int { return at[1] - end })
		return i < len(placed) && placed[i][0] <= e.start
	}))
}

// escaping is one way of hiding bytes behind a lead character.
type escaping struct {
	lead byte
	// undo appends what the escape at the start of text stands for, and returns its length, or 0.
	undo func(dst, text []byte) ([]byte, int)
}

var escapings = []escaping{{'%', undoPercent}, {'\\', undoBackslash}, {'&', undoEntity}}

func searchEscaped(text []byte, search func([]edit, []byte) []edit, layers int) []edit {
	found := search(nil, text)
	if layers == 0 {
		return found
	}
	for _, esc := range escapings {
		if bytes.IndexByte(text, esc.lead) < 0 {
			continue
		}
		plain := esc.unescape(text, nil)
		if len(plain) == len(text) {
			continue
		}
		inner := searchEscaped(plain, search, layers-1)
		if len(inner) == 0 {
			continue
		}
		// Each mark pairs the end of an escape in plain with its end in text.
		marks := [][2]int{{0, 0}}
		esc.unescape(text, func(inPlain, inText int) { marks = append(marks, [2]int{inPlain, inText}) })
		locate := func(at int) int {
			i, _ := slices.BinarySearchFunc(marks, at+1, func(m [2]int, at int) int { return m[0] - at })
			return marks[i-1][1] + at - marks[i-1][0]
		}
		for _, e := range inner {
			found = append(found, edit{locate(e.start), locate(e.end), e.text})
		}
	}
	return found
}

func (esc escaping) unescape(text []byte, mark func(inPlain, inText int)) []byte {
	plain := make([]byte, 0, len(text))
	for at := 0; ; {
		i := bytes.IndexByte(text[at:], esc.lead)
		if i < 0 {
			return append(plain, text[at:]...)
		}
		plain, at = append(plain, text[at:at+i]...), at+i
		var n int
		if plain, n = esc.undo(plain, text[at:]); n == 0 {
			plain, n = append(plain, esc.lead), 1
		} else if mark != nil {
			mark(len(plain), at+n)
		}
		at += n
	}
}

func undoPercent(dst, text []byte) ([]byte, int) {
	if b, ok := hexAfter(text, "%", 2); ok {
		return append(dst, byte(b)), 3
	}
	return dst, 0
}

func undoBackslash(dst, text []byte) ([]byte, int) {
	if r, ok := hexAfter(text, `\u`, 4); ok {
		if low, ok := hexAfter(text[6:], `\u`, 4); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			return utf8.AppendRune(dst, utf16.DecodeRune(r, low)), 12
		}
		return utf8.AppendRune(dst, r), 6
	}
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return append(dst, "\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	return dst, 0
}

func undoEntity(dst, text []byte) ([]byte, int) {
	const longest = len("&CounterClockwiseContourIntegral;")
	n := 1
	for n < min(len(text), longest) && (foldName(text[n]) != 0 || text[n] == '#') {
		n++
	}
	if n == len(text) || text[n] != ';' {
		return dst, 0
	}
	entity := asString(text[:n+1])
	// Of &ampx; only the start is an entity. The rest would be taken for a part of it.
	if plain := html.UnescapeString(entity); plain == ";" || !strings.HasSuffix(plain, ";") && len(plain) < len(entity) {
		return append(dst, plain...), len(entity)
	}
	return dst, 0
}

func hexAfter(text []byte, prefix string, digits int) (rune, bool) {
	if len(text) < len(prefix)+digits || string(text[:len(prefix)]) != prefix {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[len(prefix):len(prefix)+digits]), 16, 16)
	return rune(n), err == nil
}
