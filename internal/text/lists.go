package text

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Labels returns labels as key=value pairs, sorted by key and separated by spaces.
func Labels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, " ")
}

// Lines returns "line 3", "lines 3, 5" or "lines 3, 5 and 7 more". first are the first few of total line numbers.
func Lines(first []int64, total int) string {
	var numbers []string
	for _, line := range first {
		numbers = append(numbers, strconv.FormatInt(line, 10))
	}
	list := Plural(total, "line") + " " + strings.Join(numbers, ", ")
	if total > len(first) {
		return fmt.Sprintf("%s and %d more", list, total-len(first))
	}
	return list
}
