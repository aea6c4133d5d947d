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
		case presented && x.Response != nil && !isRefusal(x.Response) && !turnsDownForm(x, info.Label):
			l.update(info.Label, func(f *labelFacts) { f.accepted = true })
		case presented:
			l.update(info.Label, func(*labelFacts) {})
		case !seen:
			l.update(info.Label, func(f *labelFacts) { f.issuedBy = op.Seq })
		}
	}
}

// turnsDownForm reports whether a label is not in a header, and the response is an error or may be its form again.
func turnsDownForm(x *http1.Exchange, label string) bool {
	inHeader := presents(&httpmsg.Request{Message: httpmsg.Message{Header: x.Request.Header}}, label, httpmsg.Limits{})
	return !inHeader && !takesForm(x.Response)
}

// takesForm reports whether a response shows that the content of its request was accepted.
func takesForm(resp *httpmsg.Response) bool {
	isPage := resp.Status == http.StatusOK && resp.MediaType() == "text/html"
	return resp.Status < http.StatusBadRequest && !isPage && !isRefusal(resp)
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

// signInPathWords are in the path of a page at which one signs in.
var signInPathWords = []string{"login", "logon", "signin", "session", "auth", "token", "sso", "securitycheck"}

func isSignInPath(path string) bool {
	path = fold(path)
	return slices.ContainsFunc(signInPathWords, func(word string) bool { return strings.Contains(path, word) })
}

// isRefusal reports whether a response turns a client away for its credentials.
func isRefusal(resp *httpmsg.Response) bool {
	switch resp.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return true
	case http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect:
		to := httpmsg.Request{URL: resp.Header.Get("Location")}
		path := fold(to.Path())
		return slices.ContainsFunc([]string{"login", "logon", "signin", "authorize"}, func(word string) bool {
			return strings.Contains(path, word)
		})
	}
	return false
}
