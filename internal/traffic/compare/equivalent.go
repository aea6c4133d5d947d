package compare

import (
	"bytes"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
)

// This file has the ways in which HTTP itself makes two spellings of one response.

// withBoundaryOf gives got the multipart boundary of want, since a server draws one at random for each
// response. It replaces got's slices and writes to none.
func withBoundaryOf(want, got *httpmsg.Message, limits httpmsg.Limits) {
	was, now := boundary(want), boundary(got)
	if was == "" || now == "" || was == now {
		return
	}
	// With the recorded boundary inside a part, other parts could come to look like the recorded ones.
	plain, err := got.Decoded(limits)
	if err != nil || bytes.Contains(plain, []byte("--"+was)) || got.SetDecoded(bytes.ReplaceAll(plain, []byte("--"+now), []byte("--"+was))) != nil {
		return
	}
	for i, f := range got.Header {
		if f.Is("Content-Type") {
			got.Header[i].Value = strings.NewReplacer("="+now, "="+was, `="`+now, `="`+was).Replace(f.Value)
		}
	}
}

func boundary(m *httpmsg.Message) string {
	if !strings.HasPrefix(m.MediaType(), "multipart/") {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(m.Header.Get("Content-Type")) // a broken one has no boundary
	return parameters["boundary"]
}

// withExpiryOf gives got the Expires of want if both lie as far from their Date, which is all that a
// cache reads in them. The two fields of one response may have been written in different seconds.
func withExpiryOf(want, got *httpmsg.Message) {
	if want.Header.Get("Expires") == got.Header.Get("Expires") {
		return
	}
	was, wasKnown := lifetime(want.Header)
	now, known := lifetime(got.Header)
	if wasKnown && known && (was-now).Abs() <= time.Second {
		got.Header = slices.Clone(got.Header)
		got.Header[slices.IndexFunc(got.Header, func(f httpmsg.Field) bool { return f.Is("Expires") })].Value = want.Header.Get("Expires")
	}
}

func lifetime(h httpmsg.Header) (_ time.Duration, known bool) {
	const year = 365 * 24 * time.Hour
	date, dateErr := http.ParseTime(h.Get("Date"))
	expires, err := http.ParseTime(h.Get("Expires"))
	// A Duration stops growing at 292 years.
	return expires.Sub(date), dateErr == nil && err == nil && expires.Sub(date).Abs() < 200*year
}
