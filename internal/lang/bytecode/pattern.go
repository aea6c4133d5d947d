package bytecode

import (
	"regexp"
	"strconv"
	"strings"
)

// PatternSize is what a pattern's costs are made of. It is read off the pattern's
// text, since the size of a compiled pattern may change with Go.
type PatternSize struct {
	Weight  int64 // its bytes, with counted repeats written out
	Groups  int64 // no fewer than its capturing groups
	Classes int64 // the work of building its Unicode classes, in the units of Weight
}

// The work of a class that is named, as \pL is, and of folding the case of a range
// that ends above U+007F, or may end above U+07FF.
const (
	namedClass  = 64
	narrowRange = 16
	wideRange   = 1024
)

var foldsCase = regexp.MustCompile(`\(\?[a-zA-Z-]*i`)

// MeasurePattern sizes any text as a pattern, valid or not.
func MeasurePattern(source string) PatternSize {
	size := PatternSize{Weight: expanded(source, 0), Groups: int64(strings.Count(source, "("))}
	if namedClasses(source) > 0 {
		size.Classes = expanded(source, namedClass) - size.Weight + namedClass*namedClasses(source)
	}
	if strings.Contains(source, "-") && foldsCase.MatchString(source) {
		for i := range len(source) - 1 {
			switch end := source[i+1:]; {
			case source[i] != '-':
			case end[0] >= 0xe0 || strings.HasPrefix(end, `\x{`):
				size.Classes += wideRange
			case end[0] >= 0x80 || end[0] == '\\':
				size.Classes += narrowRange
			}
		}
	}
	return size
}

func namedClasses(s string) int64 { return int64(strings.Count(s, `\p`) + strings.Count(s, `\P`)) }

// expanded counts one for each byte, escape or class, and perNamed more for each
// named class, with what a counted repeat follows written out.
func expanded(source string, perNamed int64) int64 {
	const most = 1 << 30
	var outer []int64
	var total, last int64
	for i := 0; i < len(source); i++ {
		size, end := int64(1), i+1
		switch rest := source[i:]; rest[0] {
		case '\\':
			end = i + escapeLength(rest)
			if strings.HasPrefix(rest, `\Q`) {
				size = int64(end - i)
			}
		case '(':
			outer, total, last = append(outer, total), 1, 0
			continue
		case ')':
			if len(outer) > 0 {
				size, total, outer = total+1, outer[len(outer)-1], outer[:len(outer)-1]
			}
		case '[':
			end = i + classLength(rest)
			size += int64(end-i) / 16
		case '{':
			if inside, _, ok := strings.Cut(rest[1:min(len(rest), 12)], "}"); ok {
				low, high, _ := strings.Cut(inside, ",")
				size += last * max(repeats(low), repeats(high))
			}
		}
		size += perNamed * namedClasses(source[i:end])
		total, last, i = min(total+size, most), min(size, most), end-1
	}
	for _, size := range outer {
		total += size
	}
	return min(total, most) + 1
}

// repeats reads a count of up to four digits, or gives 0.
func repeats(digits string) int64 {
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || len(digits) > 4 {
		return 0
	}
	return int64(n)
}

// escapeLength measures the escape that s starts with: \Q…\E, \p{…}, \x{…}, \pL or \d.
func escapeLength(s string) int {
	through := func(closer string) int {
		if i := strings.Index(s[2:], closer); i >= 0 {
			return 2 + i + len(closer)
		}
		return len(s)
	}
	switch {
	case len(s) < 3:
		return len(s)
	case s[1] == 'Q':
		return through(`\E`)
	case s[2] == '{' && (s[1] == 'p' || s[1] == 'P' || s[1] == 'x'):
		return through("}")
	case s[1] == 'p' || s[1] == 'P':
		return 3
	}
	return 2
}

// classLength measures the bracketed class that s starts with.
func classLength(s string) int {
	i := 1
	if strings.HasPrefix(s, "[^") {
		i++
	}
	for first := i; i < len(s) && (s[i] != ']' || i == first); i++ {
		if s[i] == '\\' {
			i++
		} else if strings.HasPrefix(s[i:], "[:") {
			if end := strings.Index(s[i+2:min(len(s), i+12)], ":]"); end >= 0 {
				i += end + 3
			}
		}
	}
	return min(i+1, len(s))
}
