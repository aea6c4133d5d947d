package httpredact

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
)

var (
	// tokenWords name the resources that hold tokens.
	tokenWords = strings.Fields(`token tokens key keys apikey apikeys accesstokens secret secrets credential credentials
		applications oauth oauth2 pat pats`)
	signInWords = strings.Fields("login signin session sessions auth authenticate signup register")
)

// creationIn returns nil unless resp may show a token that req, or a request that was redirected to it, has just made.
func creationIn(r *redact.Redactor, req *httpmsg.Request, resp *httpmsg.Response) *redact.Creation {
	if r.Rules() != redact.ForRecording || r.Sweeping() || req.URL == "" || resp.Status >= http.StatusBadRequest {
		return nil
	}
	if req.Method == http.MethodGet {
		if r.TakeKeyPage(req.Path()) {
			return new(redact.Creation)
		}
		return nil
	}
	creates, signsIn := purposeOf(req.Path())
	if !creates && !signsIn {
		return nil
	}
	if location := resp.Header.Get("Location"); creates && location != "" && resp.Status >= http.StatusMultipleChoices {
		if next, err := (&url.URL{Path: req.Path()}).Parse(location); err == nil {
			r.ExpectKeyAt(next.EscapedPath())
		}
	}
	return &redact.Creation{SignIn: !creates, Sent: req.Body.Data}
}

// purposeOf judges a write by the words in its path.
func purposeOf(path string) (creates, signsIn bool) {
	notInWord := func(r rune) bool { return strings.ContainsRune("/-_.:", r) }
	for word := range strings.FieldsFuncSeq(path, notInWord) {
		word = strings.ToLower(word)
		creates = creates || slices.Contains(tokenWords, word) || strings.HasSuffix(word, "token")
		signsIn = signsIn || slices.Contains(signInWords, word)
	}
	return creates, signsIn
}
