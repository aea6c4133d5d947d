package httpcompare

import (
	"bytes"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
)

// This file handles the differences that HTTP itself causes between two equivalent responses.

// AdoptBoundary gives got the multipart boundary of want, since a server picks one at random for each response. It
// replaces got's slices and does not write to them.
//
// [Responses] does this itself. Call it before redacting got, because redaction may keep only the body's size, which
// depends on the boundary.
func AdoptBoundary(want, got *httpmsg.Message, limits httpmsg.Limits) {
	was := boundary(want)
	now := boundary(got)
	if was == "" || now == "" || was == now || !replaceBoundary(got, now, was, limits) {
		return
	}
	got.Header = slices.Clone(got.Header)
	for i, f := range got.Header {
		if f.Is("Content-Type") {
			got.Header[i].Value = strings.NewReplacer("="+now, "="+was, `="`+now, `="`+was).Replace(f.Value)
		}
	}
}

// replaceBoundary changes the boundary in m's body, and reports whether it could.
func replaceBoundary(m *httpmsg.Message, from, to string, limits httpmsg.Limits) bool {
	plain, err := m.Decoded(limits)
	// If a part contained the new boundary, different parts could end up looking like the recorded ones.
	if err != nil || bytes.Contains(plain, []byte("--"+to)) {
		return false
	}
	return m.SetDecoded(bytes.ReplaceAll(plain, []byte("--"+from), []byte("--"+to))) == nil
}

func boundary(m *httpmsg.Message) string {
	if !strings.HasPrefix(m.MediaType(), "multipart/") {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(m.Header.Get("Content-Type")) // a broken one has no boundary
	return parameters["boundary"]
}

// withExpiryOf gives got the Expires of want if both are equally far from their Date, which is all that a
// cache uses. The two fields of one response may have been written in different seconds.
func withExpiryOf(want, got *httpmsg.Message) {
	if want.Header.Get("Expires") == got.Header.Get("Expires") {
		return
	}
	was, wasKnown := lifetime(want.Header)
	now, known := lifetime(got.Header)
	if wasKnown && known && (was-now).Abs() <= time.Second {
		got.Header = slices.Clone(got.Header)
		i := slices.IndexFunc(got.Header, func(f httpmsg.Field) bool { return f.Is("Expires") })
		got.Header[i].Value = want.Header.Get("Expires")
	}
}

func lifetime(h httpmsg.Header) (_ time.Duration, known bool) {
	const year = 365 * 24 * time.Hour
	date, dateErr := http.ParseTime(h.Get("Date"))
	expires, err := http.ParseTime(h.Get("Expires"))
	// A Duration saturates at 292 years.
	return expires.Sub(date), dateErr == nil && err == nil && expires.Sub(date).Abs() < 200*year
}
