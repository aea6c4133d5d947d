package replay

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file judges the response to a request that went without one of its secrets, or with a stand-in for it.

// lacking returns the secrets of a request that were withheld or given a stand-in, and on which a response may depend.
func lacking(given []credential.Given) (list []credential.Given) {
	for _, g := range given {
		if (g.Withheld || g.Origin == fresh.StandIn) && mayMatter(g) {
			list = append(list, g)
		}
	}
	return list
}

func mayMatter(g credential.Given) bool {
	switch g.Section {
	case proto.Content:
		return true
	case proto.Cookie:
		return !g.Info.Kind.IsData() && maySignIn(g.Name, g.Info.Shape.Random || g.Info.Kind == secret.JWT)
	}
	return g.Field != "referer"
}

// trackerPrefixes start the names of the cookies that the usual analytics scripts set, which no service reads.
var trackerPrefixes = []string{"_ga", "_gid", "_gcl", "_fb", "_hj", "_pk_", "__utm", "__stripe", "__cf", "ajs_", "mp_"}

// maySignIn reports whether a cookie may be what a service knows its user by.
func maySignIn(cookie string, isRandom bool) bool {
	isTracker := slices.ContainsFunc(trackerPrefixes, func(p string) bool { return strings.HasPrefix(cookie, p) })
	return !isTracker && (isRandom || redact.IsSessionCookie(cookie))
}

// doubtFromSecrets returns why a result proves nothing for want of a secret, or "".
func (w *worker) doubtFromSecrets(resp *response, m mismatch, res *result) string {
	for _, g := range resp.lacking {
		// No lack of a secret explains that a service lets in a request which it had refused.
		if resp.refuses(resp.recorded.Response, g) && resp.live.Status/100 == 2 {
			continue
		}
		facts := w.labels.get(g.Info.Label)
		doubt := ""
		switch {
		case g.Info.Kind.IsData():
			doubt = doubtFromNamed(resp, m)
		case facts.issuedBy != 0 && facts.issuedBy < resp.job.op.Seq:
			// Without its session or its token, a request may get another kind of body altogether, and other cookies.
			byLack := m.byState ||
				resp.live.Status < http.StatusInternalServerError && slices.ContainsFunc(res.Differences, followsSession)
			if byLack || !m.differs && mayHaveRefused(resp.recorded.Response) {
				res.dependsOn = facts.issuedBy
				doubt = "it needs a secret that an earlier response gave when it was recorded, and did not give now"
			}
		default:
			doubt = w.doubtFromCredential(resp, m, g, facts)
			if doubt != "" {
				w.noteLacking(resp, g)
			}
		}
		if doubt != "" {
			return doubt
		}
	}
	if !m.differs {
		w.noteTaken(resp)
	}
	if w.rec.Summary.Sanitized && isRefusal(resp.live) && !resp.sent.Request.Header.Has("Authorization") {
		return "it was refused, and the browser had removed any credential that it had from the HAR file"
	}
	return ""
}

func followsSession(d compare.Difference) bool {
	return strings.HasPrefix(d.Path, "body") || strings.HasPrefix(d.Path, "header.set-cookie")
}

// refuses reports whether a response to r, recorded or live, may be a refusal of one of its secrets.
func (r *request) refuses(resp *httpmsg.Response, g credential.Given) bool {
	if g.InBody {
		return refusesForm(r.job.target.Path, resp)
	}
	return isRefusal(resp)
}

// doubtFromNamed is for a value that is no credential, and that could not be restored.
func doubtFromNamed(resp *response, m mismatch) string {
	switch {
	case !m.byState && (m.differs || !isRefusal(resp.recorded.Response)):
		return ""
	case resp.lacksKey:
		return "a part of the request is encrypted under another key than this user's, so it was not sent as recorded"
	}
	return "a part of the request was redacted, so it was not sent as recorded"
}

// doubtFromCredential is for a secret that only the user could supply.
func (w *worker) doubtFromCredential(resp *response, m mismatch, g credential.Given, facts labelFacts) string {
	recorded := resp.recorded.Response
	wasRefusal := resp.refuses(recorded, g) || facts.rejected && recorded.Status == http.StatusNotFound
	switch {
	case !g.Withheld && facts.works:
		return ""
	case wasRefusal && (!m.differs || isRefusal(resp.live)):
		if isStillWrong(resp, m, g, facts) {
			return ""
		}
		return "the recorded refusal was replayed without its credential, which proves nothing"
	case m.differs && !wasRefusal && w.turnedDown(resp, g, facts):
		w.labels.update(g.Info.Label, func(f *labelFacts) { f.rejected = true })
		if g.Withheld {
			return "it was refused, and it was sent without its credential"
		}
		return "it was refused, and it had a stand-in for a secret"
	case m.byState && facts.rejected:
		return reasonDiffers + ", but it lacked a credential without which another request was refused"
	}
	return ""
}

// isStillWrong reports whether a stand-in is as good as the secret in a recorded refusal, because that was a wrong
// password or a forged token.
//
// The recorded service must never have taken it. Even so it may have been genuine: expired or revoked, or good for less
// than was asked, which is what 403 says. A stand-in is then refused for another reason, perhaps in the same words.
func isStillWrong(resp *response, m mismatch, g credential.Given, facts labelFacts) bool {
	expired := !g.Expires.IsZero() && g.Expires.Before(resp.job.op.Start)
	if g.Withheld || facts.accepted || expired {
		return false
	}
	forbidden := resp.recorded.Response.Status == http.StatusForbidden
	if g.InBody || isCSRFName(g.Name) {
		return !forbidden || !m.byState
	}
	return !forbidden && !m.byState
}

func isCSRFName(name string) bool {
	name = fold(name)
	return strings.Contains(name, "csrf") || strings.Contains(name, "xsrf") || redact.IsFormTokenName(name)
}

// turnedDown reports whether a live response is one to a request whose secret was not good.
func (w *worker) turnedDown(resp *response, g credential.Given, facts labelFacts) bool {
	recorded, live := resp.recorded.Response, resp.live
	newClientError := live.Status/100 == 4 && recorded.Status < http.StatusBadRequest
	switch {
	case isRefusal(live):
		return !isRefusal(recorded) && recorded.Status < http.StatusBadRequest
	case newClientError:
		return g.Section == proto.Content || facts.rejected
	case resp.job.class != Authentication || live.Status >= http.StatusInternalServerError:
		return false
	}
	// A form is often shown again with status 200. What gives the failure away is that no session began.
	notIssued := func(info secret.Info) bool {
		_, bound := w.fresh.Secret(info.Label)
		return !bound && !info.Kind.IsData() && w.labels.get(info.Label).issuedBy == resp.job.op.Seq
	}
	formAgain := recorded.Status/100 == 3 && live.Status == http.StatusOK
	return formAgain || recorded.Status == live.Status && slices.ContainsFunc(resp.job.op.Secrets, notIssued)
}

// noteTaken notes the stand-ins that the service has taken in the body of a write, as it does at a sign-up. One in a
// header or a query shows nothing, since a route that needs no credential takes any.
func (w *worker) noteTaken(resp *response) {
	for _, g := range resp.lacking {
		if resp.job.writes && g.InBody && !g.Withheld && takesForm(resp.job.target.Path, resp.live) {
			w.labels.update(g.Info.Label, func(f *labelFacts) { f.works = true })
		}
	}
}

// noteIssued takes a value that a dependency was made to answer with for the service's own, once the service has
// handed it to its client. So the client may present it, as it may any session cookie.
func (w *worker) noteIssued(j *job) {
	for _, info := range j.op.Secrets {
		if w.labels.get(info.Label).issuedBy != j.op.Seq {
			continue
		}
		if s, ok := w.fresh.Secret(info.Label); ok && (s.Origin == fresh.StandIn || s.Origin == fresh.Signed) {
			s.Origin = fresh.Issued
			w.fresh.SetSecret(info.Label, s)
		}
	}
}

// noteLacking adds a secret to those that the report asks the user for.
func (w *worker) noteLacking(resp *response, g credential.Given) {
	label := g.Info.Label
	if label == "" {
		return
	}
	w.results.addLacking(label, func() LackingSecret {
		place, user := resp.recorded.DescribeLabel(label, w.rec.Limits())
		return LackingSecret{
			Label: strings.Clone(label),
			User:  strings.Clone(user),
			Place: fmt.Sprintf("%s of #%d %s", place, resp.job.op.Seq, resp.job.route),
		}
	})
}
