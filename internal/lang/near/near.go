// Package near finds the word that someone meant to type.
package near

import "strings"

// Closest returns the candidate that word most likely misspells, or "" if none is close. It ignores letter case,
// "_", "-" and spaces. Of equally close candidates it returns the first.
//
// Its result appears in errors that a rule can read, so it is frozen with the instruction set.
func Closest(word string, candidates []string) string {
	const longest = 64
	target := fold(word)
	best := ""
	bestDistance := min(len(target)/3, 2) + 1
	for _, candidate := range candidates {
		if len(candidate) > longest || len(target) > longest {
			continue
		}
		if other := fold(candidate); max(len(other)-len(target), len(target)-len(other)) < bestDistance {
			if d := distance(target, other); d < bestDistance {
				best = candidate
				bestDistance = d
			}
		}
	}
	return best
}

func fold(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '_' || r == '-' || r == ' ':
			return -1
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		}
		return r
	}, s)
}

// distance is the edit distance from a to b in bytes, where swapping two neighbours is one edit.
func distance(a, b string) int {
	older := make([]int, len(b)+1)
	old := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
