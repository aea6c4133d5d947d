package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/test/browsertest"
)

func TestAccessNeedsTheToken(t *testing.T) {
	site := must(New(t.Context(), copyOfDemo(t).config(t)))
	a := site.access
	handler := site.Handler()
	cookie := "Cookie: " + cookieName + "=" + a.session
	for _, c := range []struct {
		request string
		headers []string
		want    int
	}{
		{"GET http://127.0.0.1:1" + site.Entrance(), nil, http.StatusSeeOther},
		{"GET http://localhost:2" + a.base + "log", []string{cookie}, http.StatusOK},
		{"POST http://[::1]:1" + a.base + goldRun, []string{cookie, "Sec-Fetch-Site: same-origin"}, http.StatusOK},
		{"GET http://127.0.0.1:1/", nil, http.StatusForbidden},
		{"GET http://127.0.0.1:1/?token=", nil, http.StatusForbidden},
		{"GET http://127.0.0.1:1" + site.Entrance() + "x", nil, http.StatusForbidden},
		{"GET http://127.0.0.1:1" + a.base + "log", nil, http.StatusForbidden},
		{"GET http://127.0.0.1:1" + a.base + "receipt?line=4", []string{cookie + "x"}, http.StatusForbidden},
		{"GET http://127.0.0.1:1/log", []string{cookie}, http.StatusForbidden},
		{"GET http://other.test:1" + site.Entrance(), nil, http.StatusMisdirectedRequest},
		{"GET http://localhost.other.test" + a.base + "log", []string{cookie}, http.StatusMisdirectedRequest},
		{
			"POST http://127.0.0.1:1" + a.base + goldRun,
			[]string{cookie, "Sec-Fetch-Site: same-site"},
			http.StatusForbidden,
		},
		{
			"POST http://127.0.0.1:1" + a.base + "verify",
			[]string{cookie, "Origin: http://127.0.0.1:2"},
			http.StatusForbidden,
		},
	} {
		method, address, _ := strings.Cut(c.request, " ")
		r := httptest.NewRequest(method, address, nil)
		w := httptest.NewRecorder()
		for _, header := range c.headers {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Set(name, value)
		}
		handler.ServeHTTP(w, r)
		if w.Code != c.want {
			t.Errorf("%s with %q gives %d, want %d", c.request, c.headers, w.Code, c.want)
		}
		if h := w.Header(); !strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none'") ||
			h.Get("Cache-Control") != "no-store" {
			t.Errorf("%s has the headers %v", c.request, h)
		}
		if body := w.Body.String(); strings.Contains(body, a.token) ||
			w.Code >= 400 && (strings.Contains(body, a.base) || w.Header().Get("Set-Cookie") != "") {
			t.Errorf("%s reveals a secret", c.request)
		}
		if set := w.Header().Get("Set-Cookie"); w.Code == http.StatusSeeOther &&
			!strings.HasSuffix(set, "; HttpOnly; SameSite=Strict") {
			t.Errorf("the cookie is %s", set)
		}
	}
}

func TestAnotherLocalServerLearnsNothingAndTwoViewersCoexist(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'")
		if cookie := r.Header.Get("Cookie"); cookie != "" {
			t.Errorf("another port was sent %s", cookie)
		}
	}))
	defer other.Close()
	first := visit(t, Config{})
	second := visit(t, Config{})
	tab := browsertest.Open(t)
	for _, address := range []string{
		first.origin + first.site.Entrance(), second.origin + second.site.Entrance(), other.URL, first.base, second.base,
	} {
		if status := tab.Visit(address); status != http.StatusOK {
			t.Errorf("%s gives %d", address, status)
		}
	}
}

func TestTheViewerWritesNothing(t *testing.T) {
	dir := copyOfDemo(t)
	stamps := func() map[string][2]int64 {
		all := map[string][2]int64{}
		try(fs.WalkDir(os.DirFS(string(dir)), ".", func(path string, _ fs.DirEntry, err error) error {
			s := stampOf(dir.path(path))
			all[path] = [2]int64{s.size, s.modified}
			return err
		}))
		return all
	}
	try(os.Remove(dir.path("rates.json"))) // which a replay must not need
	before := stamps()
	v := visit(t, dir.config(t))
	v.want("POST "+goldRun, "[good] Replay passed")
	v.want("POST run?line=3", "[good] Replay passed") // its bureau has long gone
	for _, page := range []string{
		"POST verify", "compare?a=1&b=2", "receipt?line=4&journal=1&disclose=file:rates.json", "releases",
		"recordings", "operation?name=checkout&seq=1",
	} {
		v.want(page, "!could not")
	}
	if diff := cmp.Diff(before, stamps()); diff != "" {
		t.Error(diff)
	}
}
