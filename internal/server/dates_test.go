package server

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func TestAServerChangesVersionAtMidnight(t *testing.T) {
	midnight := time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)
	var seconds atomic.Int64 // the clock advances a second each time it is read
	seconds.Store(-1000)
	s := newSite(t, func(s *site) {
		w := release.Writer{Path: s.path("registry.jsonl")}
		for _, version := range []string{"1.0.0", "2.0.0\n  effective from 2999-01-01"} {
			program := compile("t.v", version, "If wait:\n  Checkpoint \"x\" asking for reply\nRespond with 1\n")
			cases := must(release.ParseCases([]byte(`[{"input":{"wait":false},"expected":1}]`)))
			evidence, _, err := release.RunCases(t.Context(), program, cases, release.CaseOptions{})
			check(err)
			must(w.Propose(t.Context(), program, evidence, "author"))
			must(w.Approve(t.Context(), evidence.Rule, "approver"))
			_, _, err = w.Publish(t.Context(), evidence.Rule, "", false)
			check(err)
		}
		s.source = Source{Registry: must(release.Read(t.Context(), w.Path, nil))}
		s.opts.Now = func() time.Time { return midnight.Add(time.Duration(seconds.Add(1)) * time.Second) }
	})
	const decide, input = "POST /v1/rules/t.v", `{"wait":false}`
	s.want(200, `"effective_until":"2998-12-31"`, "GET /v1/rules", "")
	s.want(200, `"effective_from":"2999-01-01"`, "GET /v1/rules?as_of=2999-01-01", "")
	s.want(400, "as_of", "GET /v1/rules?as_of=soon", "")
	s.want(200, `"2.0.0"`, decide+"?as_of=2999-06-01", input)
	s.want(200, `"as_of":"2999-06-01"`, "GET /v1/records/1", "")
	paused := s.want(202, `"1.0.0"`, decide, `{"wait":true}`)

	seconds.Store(-2)
	s.want(200, `"1.0.0"`, decide, input)
	s.want(200, `"chosen_on":"2998-12-31"`, "GET /v1/records/3", "")
	s.want(200, `"2.0.0"`, decide, input)
	s.want(200, `"1.0.0"`, "POST "+paused.Resume, `{"reply":1}`)
	s.want(200, `"1.0.0"`, decide+"?as_of=2998-12-31", input)

	audit := release.NewAudit(s.source.Registry)
	must(reprise.Verify(t.Context(), s.opts.Log, reprise.VerifyOptions{Also: []func() ledger.Worker{audit.Worker}}))
	if audit.Published != 6 || audit.Unpublished != 0 {
		t.Errorf("%+v", audit)
	}
}

func TestAFileIsServedOnlyWithinItsDates(t *testing.T) {
	s := newSite(t, func(s *site) {
		s.source.Programs = []*rule.Program{compile("t.old", "1.0.0\n  effective until 2020-12-31", "Respond with 1\n")}
	})
	s.want(409, "not-in-force", "POST /v1/rules/t.old", "{}")
	s.want(409, "not-in-force", "POST /v1/rules/t.old?as_of=2021-01-01", "{}")
	s.want(200, `"rules":[]`, "GET /v1/rules", "")
	s.want(200, `"line":1,`, "POST /v1/rules/t.old?as_of=2020-12-31", "{}")
}
