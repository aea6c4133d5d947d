package secret

import "strings"

// A class is a set of the classes of character that a password policy tells apart.
type class uint8

const (
	lower class = 1 << iota
	upper
	digit
	symbol
	space
	nonASCII

	alphanumeric = lower | upper | digit
)

// classTable has, for each class in order, its mark in [Shape.Classes], its name, and what a stand-in draws from.
var classTable = []struct{ mark, name, characters string }{
	{"a", "lower case", "abcdefghijklmnopqrstuvwxyz"},
	{"A", "upper case", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"},
	{"0", "digits", "0123456789"},
	{"!", "symbols", "!"}, // password policies count it, and a header, a cookie and JSON take it as it is
	{"_", "spaces", " "},
	{"u", "non-ASCII", "é"},
}

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z':
		return lower
	case 'A' <= r && r <= 'Z':
		return upper
	case '0' <= r && r <= '9':
		return digit
	case r <= ' ':
		return space
	case r > '~':
		return nonASCII
	}
	return symbol
}

func classesOf(text string) (all class) {
	for _, r := range text {
		all |= classOf(r)
	}
	return all
}

func parseClasses(marks string) (all class) {
	for i, row := range classTable {
		if strings.Contains(marks, row.mark) {
			all |= 1 << i
		}
	}
	return all
}

// marks returns c as [Shape.Classes] spells it.
func (c class) marks() (marks string) {
	for i, row := range classTable {
		if c&(1<<i) != 0 {
			marks += row.mark
		}
	}
	return marks
}

func (c class) names() (names []string) {
	for i, row := range classTable {
		if c&(1<<i) != 0 {
			names = append(names, row.name)
		}
	}
	return names
}

// alphabets returns the characters of each class in c.
func (c class) alphabets() (alphabets []string) {
	for i, row := range classTable {
		if c&(1<<i) != 0 {
			alphabets = append(alphabets, row.characters)
		}
	}
	return alphabets
}

func (c class) characters() string { return strings.Join(c.alphabets(), "") }
