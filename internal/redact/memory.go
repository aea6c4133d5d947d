package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
)

// spelling is one way in which a secret may be written.
type spelling struct {
	text []byte
	of   *entry
}

func (sp spelling) endingAt(end int) Edit {
	return Edit{start: end - len(sp.text), end: end, text: sp.of.placeholder, echoOf: sp.of}
}

const (
	suffixSize = 8  // spellings at least this long are indexed by this many final bytes
	indexFrom  = 16 // with fewer spellings than this, searching for each is quicker
	filterBits = 18
)

// secretSet finds any of many secrets in one pass over a text.
type secretSet struct {
	secrets map[string]bool
	size    int        // estimated memory, in bytes
	listed  []spelling // searched for one by one
	// Tokens of one kind tend to begin alike and end differently, so the
	// index is on endings.
	indexed map[uint64][]spelling
	// filter is a Bloom filter over the keys of indexed, which saves most map look-ups.
	filter *[1 << filterBits / 64]uint64
}

func (s *secretSet) add(secret string, of *entry) {
	if secret == "" || s.secrets[secret] {
		return
	}
	if s.secrets == nil {
		s.secrets = map[string]bool{}
	}
	s.secrets[strings.Clone(secret)] = true
	for _, text := range spellings(secret) {
		s.size += len(text) + 128
		sp := spelling{[]byte(text), of}
		if len(text) < suffixSize || len(s.listed) < indexFrom && s.filter == nil {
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
	s.indexed = map[uint64][]spelling{}
	s.filter = new([1 << filterBits / 64]uint64)
	s.listed = slices.DeleteFunc(s.listed, func(sp spelling) bool {
		if len(sp.text) >= suffixSize {
			s.index(sp)
		}
		return len(sp.text) >= suffixSize
	})
}

// maxSameEnding bounds the spellings that share an ending, and so the work at one
// place in a text. The oldest is dropped first.
const maxSameEnding = 256

func (s *secretSet) index(sp spelling) {
	ending := binary.LittleEndian.Uint64(sp.text[len(sp.text)-suffixSize:])
	same := s.indexed[ending]
	if len(same) == maxSameEnding {
		same = same[1:]
	}
	s.indexed[ending] = append(same, sp)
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
			if len(form) >= suffixSize {
				urlSafe := strings.ReplaceAll(form, "+", "-")
				urlSafe = strings.ReplaceAll(urlSafe, "/", "_")
				all = append(all, form, urlSafe)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// search appends an edit for each occurrence of a secret in text.
func (s *secretSet) search(found []Edit, text []byte) []Edit {
	for _, sp := range s.listed {
		for at := 0; ; {
			i := bytes.Index(text[at:], sp.text)
			if i < 0 {
				break
			}
			at += i + len(sp.text)
			found = append(found, sp.endingAt(at))
		}
	}
	filter := s.filter
	if filter == nil {
		return found
	}
	for end := suffixSize; end <= len(text); end++ {
		ending := binary.LittleEndian.Uint64(text[end-suffixSize : end])
		if bit := filterBit(ending); filter[bit/64]&(1<<(bit%64)) == 0 {
			continue
		}
		for _, sp := range s.indexed[ending] {
			if bytes.HasSuffix(text[:end], sp.text) {
				found = append(found, sp.endingAt(end))
			}
		}
	}
	return found
}

// generationSize is about how many bytes each half of a secretMemory takes.
const generationSize = 2 << 20

// secretMemory holds the credentials seen most recently, in bounded space. New ones go into young. When that is
// full it replaces old, whose secrets are forgotten.
type secretMemory struct {
	mu         sync.RWMutex
	young, old secretSet
}

// add reports whether the secret was unknown, or had been forgotten.
func (m *secretMemory) add(secret string, of *entry) (isNew bool) {
	m.mu.RLock()
	known := m.young.secrets[secret]
	m.mu.RUnlock()
	if known {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	isNew = !m.old.secrets[secret]
	if m.young.size > generationSize {
		m.old = m.young
		m.young = secretSet{}
	}
	m.young.add(secret, of)
	return isNew
}

func (m *secretMemory) empty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.young.size == 0
}

func (m *secretMemory) search(found []Edit, text []byte) []Edit {
	m.mu.RLock()
	defer m.mu.RUnlock()
	found = m.young.search(found, text)
	return m.old.search(found, text)
}
