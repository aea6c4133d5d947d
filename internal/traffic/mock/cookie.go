package mock

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
)

// cookieFor changes a Set-Cookie header so that the client that sent live will send the cookie back.
// date is the recorded response's.
func cookieFor(live *httpmsg.Request, header, date string) string {
	cookie, err := http.ParseSetCookie(header)
	if err != nil {
		return header
	}
	// A browser refuses some cookies unless they are Secure. It sends Sec-Fetch-Site only where it accepts Secure
	// ones, which includes plain HTTP on loopback.
	isCrossSite := cookie.SameSite == http.SameSiteNoneMode || cookie.Partitioned
	staysSecure := strings.HasPrefix(live.URL, "https:") || isCrossSite && live.Header.Has("Sec-Fetch-Site") ||
		strings.HasPrefix(cookie.Name, "__Host-") || strings.HasPrefix(cookie.Name, "__Secure-")
	parts := strings.Split(header, ";")
	attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
		name, _, _ := strings.Cut(attribute, "=")
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "domain":
			return true
		case "secure", "partitioned":
			return !staysSecure
		case "samesite":
			return !staysSecure && cookie.SameSite == http.SameSiteNoneMode
		}
		return false
	})
	// The recorded expiry may have passed. Max-Age takes precedence over it.
	if sent, err := http.ParseTime(date); err == nil && cookie.MaxAge == 0 && cookie.Expires.After(sent) {
		attributes = append(attributes, fmt.Sprintf(" Max-Age=%d", cookie.Expires.Sub(sent)/time.Second))
	}
	return strings.Join(append([]string{parts[0]}, attributes...), ";")
}
