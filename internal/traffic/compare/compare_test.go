package compare

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

func TestDiffAndProposals(t *testing.T) {
	for _, c := range []struct {
		name               string
		paths              Paths
		recorded, live     string
		differs, proposals string
	}{
		{name: "equal", recorded: `{"a":1}`, live: `{"a":1}`},
		{
			name: "changed", recorded: `[{"t":1},{"t":2}]`, live: `[{"t":1},{"t":3}]`,
			differs: "body[1].t differs", proposals: "ignore body[*].t",
		},
		{
			name: "moved", recorded: `{"l":[1,2]}`, live: `{"l":[2,1]}`,
			differs: "body.l[0] differs; body.l[1] differs", proposals: "unordered body.l",
		},
		{name: "renamed", recorded: `{"a":1}`, live: `{"b":1}`, differs: "body.a is missing; body.b is new"},
		{name: "ignored", paths: Paths{Ignore: []string{"**.t"}}, recorded: `{"t":1}`, live: `{"t":2}`},
		{
			name: "ignored, of another type", paths: Paths{Ignore: []string{"body.t"}},
			recorded: `{"t":1}`, live: `{"t":"1"}`, differs: "body.t changed from number to string",
		},
		{name: "unordered", paths: Paths{Unordered: []string{"body"}}, recorded: `[1,2]`, live: `[2,1]`},
		{name: "a word for a placeholder", recorded: `["is __redacted__."]`, live: `["is k3y."]`},
		{
			name: "two words for a placeholder", recorded: `["is __redacted__."]`, live: `["is not k3y."]`,
			differs: "body[0] differs", proposals: "ignore body[*]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			settings, err := NewSettings(ignore.Syntax{Roots: []string{bodyRoot}}, Group{Paths: c.paths})
			if err != nil {
				t.Fatal(err)
			}
			root := value.Path{{Key: bodyRoot}}
			apply := func(text string) value.Value {
				v, err := value.Parse([]byte(text))
				if err != nil {
					t.Fatal(err)
				}
				v, _ = settings.ForInbound(route.Target{}).Apply(v, root)
				return v
			}
			comparison := Comparison{Options: Options{Propose: true}}
			if found, _ := comparison.Diff(root, apply(c.recorded), apply(c.live)); found {
				comparison.ProposeFor(root, apply(c.recorded), apply(c.live))
			}
			var differs, proposals []string
			for _, d := range comparison.Differences {
				differs = append(differs, d.Path+" "+d.Change)
			}
			for _, p := range comparison.Proposals {
				proposals = append(proposals, fmt.Sprint(p.Kind, " ", p.Path))
			}
			if got := strings.Join(differs, "; "); got != c.differs {
				t.Errorf("differences are %q, want %q", got, c.differs)
			}
			if got := strings.Join(proposals, "; "); got != c.proposals {
				t.Errorf("proposals are %q, want %q", got, c.proposals)
			}
		})
	}
}

func TestASecretIsHiddenBeforeAValueIsShortened(t *testing.T) {
	const secret = "SECRETSECRETSECRET"
	hide := func(s string) string { return strings.ReplaceAll(s, secret, "*") }
	// The secret takes every position around the end of the excerpt.
	for padding := maxShown - 2*len(secret); padding < maxShown; padding++ {
		c := Comparison{Options: Options{ShowValues: true, HideSecrets: hide}}
		c.Diff(nil, value.Text(strings.Repeat("x", padding)+secret+" and more"), value.Text("y"))
		if shown := c.Differences[0].Recorded; strings.Contains(shown, "S") {
			t.Errorf("after %d bytes, a part of the secret is shown: %s", padding, shown)
		}
	}
}
