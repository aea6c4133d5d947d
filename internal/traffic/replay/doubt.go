package replay

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file turns a comparison into an outcome. A response that matches proves nothing if the request lacked what made
// the recorded service refuse it. One that differs is no fault of the build if the replay itself can explain that.

// setOutcome sets the outcome of a response that has been compared.
func (w *worker) setOutcome(resp *response, res *result) {
	doubt := w.doubtFromCredentials(resp, res)
	if doubt == "" && len(res.Differences) > 0 {
		doubt = w.doubtFromOthers(resp, res)
	}
	switch {
	case doubt != "":
		res.outcome = outcome.Inconclusive
		res.reason = doubt
	case len(res.Differences) > 0:
		res.outcome = outcome.Failed
		res.reason = "the response differs"
	case res.Unchecked != "":
		res.outcome = outcome.Inconclusive
		res.reason = res.Unchecked
	}
}

// doubtFromOthers returns how another operation may explain a mismatch, or "".
func (w *worker) doubtFromOthers(resp *response, res *result) string {
	j := resp.job
	byState := stateCanExplain(resp.recorded.Response.Status, resp.live.Status, res.Differences)
	if j.skippedWrite != 0 && (byState || !j.writes) {
		res.skippedWrite = j.skippedWrite
		return "the response differs, but it follows a skipped write, which may be why"
	}
	if j.calls != nil {
		if guessed, _ := j.calls.Answers(); guessed && byState {
			return "the response differs, but the recording does not show which of several answers to its calls was its own"
		}
	}
	if write := w.writes.racingWith(j.op); write != 0 && byState {
		res.racingWrite = write
		return "the response differs, but it overlapped a write when it was recorded, which may be why"
	}
	if resp.lacksKey && byState {
		return "the response differs, but a part of the request is encrypted under another key than this user's"
	}
	return ""
}

// lacking returns the secrets of a request that were withheld or given a stand-in, and on which a response may depend.
func lacking(given []credential.Given) (list []credential.Given) {
	for _, g := range given {
		matters := g.Section == proto.Content || g.Info.Kind == secret.JWT
		switch g.Section {
		case proto.Cookie:
			matters = matters || redact.IsSessionCookie(g.Name)
		case proto.Metadata:
			matters = matters || redact.IsSecretName(g.Field)
		default:
		}
		if matters && g.Info.Kind != secret.Named && (g.Withheld || g.Origin == fresh.StandIn) {
			list = append(list, g)
		}
	}
	return list
}

// doubtFromCredentials returns why a result proves nothing for want of a secret, or "".
func (w *worker) doubtFromCredentials(resp *response, res *result) string {
	differs := len(res.Differences) > 0
	wasRefusal := isRefusal(resp.recorded.Response)
	for _, g := range resp.lacking {
		facts := w.labels.get(g.Info.Label)
		// A stand-in is as good as a secret that the service never took, such as a wrong password, or takes now.
		expired := !g.Expires.IsZero() && g.Expires.Before(resp.job.op.Start)
		asGood := !g.Withheld && (facts.works || wasRefusal && !facts.accepted && !expired)
		switch {
		case facts.issuedBy != 0 && facts.issuedBy < resp.job.op.Seq:
			byState := differs && stateCanExplain(resp.recorded.Response.Status, resp.live.Status, res.Differences)
			if byState || wasRefusal && !differs {
				res.dependsOn = facts.issuedBy
				return "it needs a secret that an earlier response gave when it was recorded, and did not give now"
			}
		case asGood:
		case wasRefusal && (!differs || isRefusal(resp.live)):
			w.noteLacking(resp, g)
			return "the recorded refusal was replayed without its credential, which proves nothing"
		case differs && w.turnedDown(resp, g, facts):
			w.labels.update(g.Info.Label, func(f *labelFacts) { f.rejected = true })
			w.noteLacking(resp, g)
			if g.Withheld {
				return "it was refused, and it was sent without its credential"
			}
			return "it was refused, and it had a stand-in for a secret"
		case !differs:
			w.noteTaken(resp, g)
		}
	}
	return ""
}

// turnedDown reports whether a live response is one to a request whose secret was not good.
func (w *worker) turnedDown(resp *response, g credential.Given, facts labelFacts) bool {
	recorded, live := resp.recorded.Response, resp.live
	newClientError := live.Status/100 == 4 && recorded.Status < http.StatusBadRequest
	switch {
	case isRefusal(live):
		return !isRefusal(recorded)
	case newClientError:
		return g.Section == proto.Content || facts.rejected
	case resp.job.class != Authentication || live.Status >= http.StatusInternalServerError:
		return false
	}
	// A form is often shown again with status 200. What gives the failure away is that no session began.
	notIssued := func(info secret.Info) bool {
		_, bound := w.fresh.Secret(info.Label)
		return !bound && info.Kind != secret.Named && w.labels.get(info.Label).issuedBy == resp.job.op.Seq
	}
	formAgain := recorded.Status/100 == 3 && live.Status == http.StatusOK
	return formAgain || recorded.Status == live.Status && slices.ContainsFunc(resp.job.op.Secrets, notIssued)
}

// noteTaken notes that the service has taken a stand-in, as it does at a sign-up. A header shows nothing, since a route
// that needs no credential takes any.
func (w *worker) noteTaken(resp *response, g credential.Given) {
	if !g.Withheld && g.Section == proto.Content && takesForm(resp.live) {
		w.labels.update(g.Info.Label, func(f *labelFacts) { f.works = true })
	}
}

// noteLacking adds a secret to those that the report asks the user for.
func (w *worker) noteLacking(resp *response, g credential.Given) {
	if w.results.hasLacking(g.Info.Label) {
		return
	}
	place, user := resp.recorded.DescribeLabel(g.Info.Label, w.rec.Limits())
	w.results.addLacking(LackingSecret{
		Label: g.Info.Label,
		User:  user,
		Place: fmt.Sprintf("%s of #%d %s", place, resp.job.op.Seq, resp.job.route),
	})
}
