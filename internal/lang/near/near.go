// Package near finds the word that someone meant to type.
package near

import "strings"

// Closest returns the candidate that word most likely misspells, or "" if none is
// near. Letter case, "_", "-" and spaces count for nothing; of equally near
// candidates the first wins.
//
// A rule can read the messages that hold its answer, so the answer never changes.
func Closest(word string, candidates []string) string {
	const longest = 64
	target := fold(word)
	best, bestDistance := "", min(len(target)/3, 2)+1
	for _, candidate := range candidates {
		if len(candidate) > longest || len(target) > longest {
			continue
		}
		if other := fold(candidate); max(len(other)-len(target), len(target)-len(other)) < bestDistance {
			if d := distance(target, other); d < bestDistance {
				best, bestDistance = candidate, d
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

// distance counts the bytes to insert, delete, change or swap to make b of a.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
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
