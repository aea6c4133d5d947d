package replay

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// labelFacts is what is known of one label.
type labelFacts struct {
	// issuedBy is the seq of the first response that had it, unless a request had it before.
	issuedBy int
	// accepted is true if the recorded service took it in some request.
	accepted bool
	// works is true once the live service has taken its stand-in, and rejected once it has turned that down.
	works, rejected bool
}

// maxLabels bounds a labelLog. A later label is taken as one that the user would have to supply.
const maxLabels = 1 << 19

// A labelLog has the facts about a recording's labels. It is safe for concurrent use.
type labelLog struct {
	mu    sync.RWMutex
	facts map[string]labelFacts
}

// survey notes the labels of an inbound operation.
func (l *labelLog) survey(op *recording.Operation, limits httpmsg.Limits) {
	x := http1.Of(op)
	for _, info := range op.Secrets {
		presented := presents(&x.Request, info.Label, limits) || strings.HasPrefix(info.At, "args.")
		_, seen := l.facts[info.Label]
		switch {
		case presented && x.Response != nil && takes(x, info.Label):
			l.update(info.Label, func(f *labelFacts) { f.accepted = true })
		case presented:
			l.update(info.Label, func(*labelFacts) {})
		case !seen:
			l.update(info.Label, func(f *labelFacts) { f.issuedBy = op.Seq })
		}
	}
}

// takes reports whether a recorded response shows that the service took a label of its request.
func takes(x *http1.Exchange, label string) bool {
	header := httpmsg.Request{Message: httpmsg.Message{Header: x.Request.Header}}
	if presents(&header, label, httpmsg.Limits{}) {
		return !isRefusal(x.Response)
	}
	return takesForm(x.Request.Path(), x.Response)
}

// takesForm reports whether a response shows that the content of a request to a path was accepted. A page may be the
// form again.
func takesForm(path string, resp *httpmsg.Response) bool {
	isPage := resp.Status == http.StatusOK && resp.MediaType() == "text/html"
	return resp.Status < http.StatusBadRequest && !isPage && !refusesForm(path, resp)
}

// refusesForm is isRefusal for a secret in the body of a request to a path. A sign-up or a change of password that goes
// on to the sign-in page has succeeded.
func refusesForm(path string, resp *httpmsg.Response) bool {
	return isRefusal(resp) && (resp.Status >= http.StatusBadRequest || isSignIn(Authentication, path))
}

func (l *labelLog) get(label string) labelFacts {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.facts[label]
}

func (l *labelLog) update(label string, change func(*labelFacts)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.facts == nil {
		l.facts = map[string]labelFacts{}
	}
	old, seen := l.facts[label]
	facts := old
	change(&facts)
	if seen && facts != old || !seen && len(l.facts) < maxLabels {
		l.facts[strings.Clone(label)] = facts
	}
}

// presents reports whether a recorded request has the placeholder of a label.
func presents(req *httpmsg.Request, label string, limits httpmsg.Limits) bool {
	placeholder := "_" + label + "__"
	has := func(f httpmsg.Field) bool { return strings.Contains(f.Value, placeholder) }
	if slices.ContainsFunc(req.Header, has) || strings.Contains(req.URL, placeholder) {
		return true
	}
	plain, _ := req.Decoded(limits) // a body that was not kept has no placeholder
	return bytes.Contains(plain, []byte(placeholder))
}

// Words in the paths of pages at which one signs in. Those in accountWords change an account, as /auth/register does.
var (
	loginWords   = []string{"login", "logon", "signin", "authorize"}
	signInPaths  = append([]string{"session", "auth", "token", "sso", "securitycheck"}, loginWords...)
	accountWords = []string{"register", "signup", "join", "create", "reset", "change", "authors"}
)

func hasAnyWord(path string, words []string) bool {
	path = fold(path)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(path, word) })
}

// isSignIn reports whether a request only begins a session, and so changes nothing that another client could see.
func isSignIn(class Class, path string) bool {
	return class == Authentication && hasAnyWord(path, signInPaths) && !hasAnyWord(path, accountWords)
}

// isRefusal reports whether a response turns a client away for its credentials.
func isRefusal(resp *httpmsg.Response) bool {
	switch resp.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return true
	case http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect:
		to := httpmsg.Request{URL: resp.Header.Get("Location")}
		return hasAnyWord(to.Path(), loginWords)
	}
	return false
}

// mayHaveRefused is also true for 404, with which many services hide what a user may not see.
func mayHaveRefused(resp *httpmsg.Response) bool {
	return isRefusal(resp) || resp.Status == http.StatusNotFound
}
