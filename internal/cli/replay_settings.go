package cli

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/replay"
	"github.com/reprise/reprise/internal/value"
)

// replaySettingsOf converts the [replay] table.
func replaySettingsOf(table config.Replay) replay.Settings {
	s := replay.Settings{AuthEnv: table.AuthEnv, Paths: comparisonPaths(table.Noise)}
	for _, r := range table.Routes {
		s.Routes = append(s.Routes, replay.RouteSettings{
			Route:    r.Route,
			Class:    r.Effect,
			AnyCount: r.AnyCount,
			Paths:    comparisonPaths(r.Noise),
		})
	}
	return s
}

func comparisonPaths(n config.Noise) compare.Paths {
	return compare.Paths{Ignore: n.Ignore, Unordered: n.Unordered, Carry: n.Carry, MatchHeaders: n.MatchHeaders}
}

// replaySettings returns the config file's settings with the paths from flags added.
func (a *app) replaySettings(flags config.Noise) (replay.Settings, error) {
	cfg, err := a.config()
	if err != nil {
		return replay.Settings{}, err
	}
	s := replaySettingsOf(cfg.Replay)
	s.Ignore = append(s.Ignore, flags.Ignore...)
	s.Unordered = append(s.Unordered, flags.Unordered...)
	s.Carry = append(s.Carry, flags.Carry...)
	return s, nil
}

// proposedTOML returns a report's proposals as tables that can be added to the end of any reprise.toml.
func proposedTOML(proposals []replay.Proposal) string {
	if len(proposals) == 0 {
		return "# No comparison setting is proposed.\n"
	}
	var b strings.Builder
	b.WriteString("# Proposed by reprise replay --learn-noise. Keep a path only if it is noise:\n")
	b.WriteString("# what it names is no longer checked.\n")
	// The proposals are sorted by route, and then by kind.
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

// tomlString quotes text with JSON's escapes, which TOML shares. It also escapes what a terminal could interpret.
func tomlString(text string) string {
	var b strings.Builder
	for _, c := range value.Text(strings.ToValidUTF8(text, "\ufffd")).String() {
		if c < 0x7f || unicode.IsLetter(c) {
			b.WriteRune(c)
		} else {
			fmt.Fprintf(&b, `\U%08X`, c)
		}
	}
	return b.String()
}
