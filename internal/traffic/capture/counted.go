package capture

import "strconv"

// Counted gives "1 packet" or "2 packets", for warnings.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
