package hostnames

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// configLines returns the fields of each line of a file such as hosts, in lower case and without comments.
func configLines(text string) (lines [][]string) {
	for line := range strings.Lines(strings.ToLower(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			lines = append(lines, fields)
		}
	}
	return lines
}

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '.' || r == '-' || r == '_'
}

var (
	hostSetting = regexp.MustCompile(`(?:^[a-z0-9_.-]*|\s)host=([a-z][a-z0-9_.-]*)(?:$|[\s:])`)
	hostInURL   = regexp.MustCompile(`([a-z]+)://(?:\S*@)?([a-z][a-z0-9_.-]*)(?::(\d+))?(?:$|[\s/?;])`)

	schemePorts = map[string]string{"postgres": "5432", "postgresql": "5432", "redis": "6379", "rediss": "6379"}
)

// hostsIn returns the names that settings give for a server at a port. These go to a DNS server, so it takes only what
// is plainly a host, and never a word that could be a secret.
func hostsIn(settings []string, port uint16) (names []string) {
	wanted := strconv.Itoa(int(port))
	for _, setting := range settings {
		setting = strings.ToLower(setting)
		for _, m := range hostSetting.FindAllStringSubmatch(setting, -1) {
			names = append(names, m[1])
		}
		for _, m := range hostInURL.FindAllStringSubmatch(setting, -1) {
			if m[3] == wanted || m[3] == "" && schemePorts[m[1]] == wanted {
				names = append(names, m[2])
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "localhost" })
}
