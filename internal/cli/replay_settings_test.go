package cli

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/replay"
)

func TestProposalsReadBackAsSettings(t *testing.T) {
	const quoted = `body["a \"b\""]`
	text := render.ProposedSettings([]replay.Proposal{
		{Route: "GET /pages/{id}", Kind: compare.Ignore, Path: "body.2031"},
		{Route: "GET /pages/{id}", Kind: compare.Ignore, Path: quoted},
		{Route: "GET /pages/{id}", Kind: compare.Unordered, Path: "body.items"},
		{Route: "POST pay.test/charges", Kind: compare.Ignore, Path: "body.at"},
	})
	const tables = `
[[replay.routes]]
route = "GET /pages/{id}"
ignore = ["body.2031", "body[\"a \\\"b\\\"\"]"]
unordered = ["body.items"]

[[replay.routes]]
route = "POST pay.test/charges"
ignore = ["body.at"]
`
	if !strings.HasSuffix(text, tables) {
		t.Errorf("got:\n%s", text)
	}
	path := filepath.Join(t.TempDir(), config.DefaultFile)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	want := []replay.RouteSettings{
		{
			Route: "GET /pages/{id}", Paths: compare.Paths{
				Ignore: []string{"body.2031", quoted}, Unordered: []string{"body.items"},
			},
		},
		{Route: "POST pay.test/charges", Paths: compare.Paths{Ignore: []string{"body.at"}}},
	}
	if got := replaySettingsOf(cfg.Replay).Routes; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestALackingSecretPointsToItsRemedy(t *testing.T) {
	lacking := replay.LackingSecret{Label: "cred1", User: "ann", Place: "request body.password of #2 POST /login"}
	report := &replay.Report{Isolated: true, Facts: replay.Facts{Lacking: []replay.LackingSecret{lacking}}}
	for signIn, wants := range map[bool][]string{
		false: {"--allow-sign-in", "--auth-env cred1=NAME"},
		true:  {"--secret-env NAME", `"ann"`, lacking.Place},
	} {
		var opts replay.Options
		opts.Allowed.SignIn = signIn
		hints := strings.Join(replayHints(report, &opts), "\n")
		for _, want := range wants {
			if !strings.Contains(hints, want) {
				t.Errorf("no %q in %q", want, hints)
			}
		}
	}
}

func TestAForwardedServerHasAnotherClock(t *testing.T) {
	for clock, want := range map[replay.Clock]bool{replay.ClockRecording: true, replay.ClockNow: false} {
		report := &replay.Report{Clock: clock, Forwarded: new(replay.Forwarded), Groups: make([]replay.Group, 1)}
		report.Groups[0].Direction = recording.In
		report.Groups[0].Paths = []string{"body.age"}
		hints := strings.Join(replayHints(report, new(replay.Options)), "\n")
		if strings.Contains(hints, "--clock now") != want {
			t.Errorf("with the clock %s, the hints are %q", clock, hints)
		}
	}
}
