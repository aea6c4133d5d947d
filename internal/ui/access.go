package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/render/layout"
)

// access holds the secrets of one run of the viewer. The token is exchanged for a cookie, so it does not
// appear in any page's address. A browser sends a host's cookies to all of its ports, so the cookie is confined to a
// directory with a random name, which another local server cannot get the browser to ask for.
type access struct {
	token, session string
	base           string // the directory, with a slash at each end
}

const cookieName = "reprise"

func newAccess() access {
	return access{token: rand.Text(), session: rand.Text(), base: "/" + strings.ToLower(rand.Text()[:16]) + "/"}
}

// Entrance returns the path and query that give a browser its session.
func (s *Site) Entrance() string { return "/?token=" + s.access.token }

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (a *access) allows(r *http.Request) bool {
	for _, cookie := range r.CookiesNamed(cookieName) {
		if equal(cookie.Value, a.session) {
			return strings.HasPrefix(r.URL.Path, a.base)
		}
	}
	return false
}

// guard sets the security headers, and passes on only requests from a browser that has presented the token.
func (s *Site) guard(pages http.Handler) http.Handler {
	a := &s.access
	origins := http.NewCrossOriginProtection()
	policy := layout.Policy() + "; frame-ancestors 'none'"
	pages = http.StripPrefix(strings.TrimSuffix(a.base, "/"), pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cache-Control", "no-store")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		// A refusal has no links, because they would reveal the directory.
		refuse := func(status int, title, text string) {
			s.write(w, status, layout.Page{}, (&problem{Title: title, Text: text}).view())
		}
		switch {
		case !httpmsg.IsLoopbackHost(r.Host):
			refuse(http.StatusMisdirectedRequest, "This is not the viewer's address",
				"The viewer answers only to localhost and loopback addresses.")
		case origins.Check(r) != nil:
			refuse(http.StatusForbidden, "Another site sent this request", "Use the buttons on the viewer's own pages.")
		case r.URL.Path == "/" && equal(r.URL.Query().Get("token"), a.token):
			http.SetCookie(w, &http.Cookie{
				Name:     cookieName,
				Value:    a.session,
				Path:     a.base,
				HttpOnly: true,
				SameSite: http.SameSiteStrictMode,
			})
			http.Redirect(w, r, a.base+s.home(), http.StatusSeeOther)
		case !a.allows(r):
			refuse(http.StatusForbidden, "This viewer needs its token",
				"Paste the address that reprise ui printed, token and all, into the address bar. "+
					"The token is new each time that the viewer starts.")
		case r.URL.Path == a.base:
			http.Redirect(w, r, a.base+s.home(), http.StatusSeeOther)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}
