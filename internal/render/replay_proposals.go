package render

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/replay"
	"github.com/reprise/reprise/internal/value"
)

// ProposedSettings returns the comparison settings that a replay proposes, as TOML tables that can be appended to
// any reprise.toml. The proposals must be sorted by route, and then by kind.
func ProposedSettings(proposals []replay.Proposal) string {
	if len(proposals) == 0 {
		return "# No comparison setting is proposed.\n"
	}
	var b strings.Builder
	b.WriteString("# Proposed by reprise replay --learn-noise. Keep a path only if it is noise:\n")
	b.WriteString("# what it names is no longer checked.\n")
	for i, p := range proposals {
		sameRoute := func(j int) bool { return j >= 0 && j < len(proposals) && proposals[j].Route == p.Route }
		sameKind := func(j int) bool { return sameRoute(j) && proposals[j].Kind == p.Kind }
		if !sameRoute(i - 1) {
			fmt.Fprintf(&b, "\n[[replay.routes]]\nroute = %s\n", tomlString(p.Route))
		}
		if sameKind(i - 1) {
			b.WriteString(", ")
		} else {
			fmt.Fprintf(&b, "%s = [", p.Kind)
		}
		b.WriteString(tomlString(p.Path))
		if !sameKind(i + 1) {
			b.WriteString("]\n")
		}
	}
	return b.String()
}

// tomlString quotes s with JSON's escapes, which TOML shares. It also escapes what a terminal could interpret.
func tomlString(s string) string {
	quoted := value.AppendString(nil, strings.ToValidUTF8(s, "\ufffd"))
	return string(text.EscapeJSON(quoted))
}
