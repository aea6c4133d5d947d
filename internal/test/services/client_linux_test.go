package services

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

const pause = 4 * time.Millisecond

// credentialName matches the cookies, fields and parameters in which these services put a session id or a token.
var credentialName = regexp.MustCompile(`(?i)session|csrf|connect\.sid|i_like_gitea|gitea_incredible`)

// A visit is all the traffic of one recording.
type visit struct {
	*testing.T
	origin string

	mu         sync.Mutex
	traffic    io.Writer
	operations int
	secrets    map[string]string // what must not be stored, and what each is
}

// together has some users act at the same time, and ends the test if one of them fails.
func (v *visit) together(steps ...func()) {
	v.Helper()
	var users sync.WaitGroup
	for _, step := range steps {
		users.Go(step)
	}
	users.Wait()
	if v.Failed() {
		v.FailNow()
	}
}

// Fatal is the test's, but any user's goroutine may call it, and it ends only that goroutine.
func (v *visit) Fatal(args ...any) {
	v.Helper()
	v.Error(args...)
	runtime.Goexit()
}

// Fatalf formats a message for Fatal.
func (v *visit) Fatalf(format string, args ...any) {
	v.Helper()
	v.Fatal(fmt.Sprintf(format, args...))
}

// secret notes a value that must not be stored, and returns it. Of a JWT, that is the signature.
func (v *visit) secret(kind, value string) string {
	hidden := value
	if strings.HasPrefix(value, "eyJ") {
		hidden = value[strings.LastIndex(value, ".")+1:]
	}
	if len(hidden) >= 16 { // a deleted cookie has a value such as ""
		v.mu.Lock()
		defer v.mu.Unlock()
		v.secrets[hidden] = kind
	}
	return value
}

// A client is one user's browser or program, with its own connections.
type client struct {
	*visit
	transport *http.Transport
	jar       http.CookieJar // nil if it keeps no cookies
	header    http.Header    // sent with each request
	cache     map[string]*page
}

func (v *visit) newClient(header http.Header) *client {
	c := &client{visit: v, transport: &http.Transport{}, header: header, cache: map[string]*page{}}
	c.header.Set("Accept-Encoding", "gzip")
	v.Cleanup(c.transport.CloseIdleConnections)
	return c
}

func (v *visit) browser() *client {
	c := v.newClient(http.Header{
		"User-Agent":      {"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"},
		"Accept":          {"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"},
		"Accept-Language": {"en-US,en;q=0.5"},
	})
	c.jar, _ = cookiejar.New(nil) // it never fails
	return c
}

// program returns an API client that sends this Authorization header, unless it is empty.
func (v *visit) program(authorization string) *client {
	c := v.newClient(http.Header{"User-Agent": {"api-client/2.4"}, "Accept": {"application/json, */*"}})
	if authorization != "" {
		c.header.Set("Authorization", authorization)
	}
	return c
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// get requests an address, which may be just a path. header holds names and values in turn.
func (c *client) get(address string, header ...string) *page {
	c.Helper()
	return c.send(http.MethodGet, address, "", header...)
}

// object is the body of a JSON request.
type object map[string]any

func (c *client) sendJSON(method, address string, body object, header ...string) *page {
	c.Helper()
	text, err := json.Marshal(body)
	must(c, err)
	return c.send(method, address, string(text), append(header, "Content-Type", "application/json")...)
}

// send makes a request and follows its redirects.
func (c *client) send(method, address, body string, header ...string) *page {
	c.Helper()
	if strings.HasPrefix(address, "/") {
		address = c.origin + address
	}
	if !strings.HasPrefix(address, c.origin+"/") {
		c.Fatalf("%s is not on the service", address)
	}
	request, err := http.NewRequestWithContext(c.Context(), method, address, strings.NewReader(body))
	must(c, err)
	request.Header = c.header.Clone()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	p := c.exchange(request, body)
	if p.status/100 != 3 || p.header.Get("Location") == "" {
		return p
	}
	if referer := request.Referer(); referer != "" {
		return c.get(p.resolve(p.header.Get("Location")), "Referer", referer)
	}
	return c.get(p.resolve(p.header.Get("Location")))
}

func (c *client) exchange(request *http.Request, sent string) *page {
	c.Helper()
	time.Sleep(pause)
	if c.jar != nil {
		for _, cookie := range c.jar.Cookies(request.URL) {
			request.AddCookie(cookie)
		}
	}
	response, err := c.transport.RoundTrip(request)
	must(c, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c, err)
	if response.Header.Get("Content-Encoding") == "gzip" && len(body) > 0 {
		unzipped, err := gzip.NewReader(bytes.NewReader(body))
		must(c, err)
		body, err = io.ReadAll(unzipped)
		must(c, err)
	}
	if c.jar != nil {
		c.jar.SetCookies(request.URL, response.Cookies())
	}
	c.noteCredentials(request.URL, response.Cookies())

	c.mu.Lock()
	defer c.mu.Unlock()
	c.operations++
	var log strings.Builder
	fmt.Fprintf(&log, "=== %d %s %s\n", c.operations, request.Method, request.URL.RequestURI())
	must(c, request.Header.Write(&log))
	fmt.Fprintf(&log, "\n%s\n--- %s\n", sent, response.Status)
	must(c, response.Header.Write(&log))
	_, err = fmt.Fprintf(c.traffic, "%s\n%s\n", &log, body)
	must(c, err)
	return &page{client: c, url: request.URL, status: response.StatusCode, header: response.Header, body: string(body)}
}

func (v *visit) noteCredentials(address *url.URL, cookies []*http.Cookie) {
	for _, cookie := range cookies {
		if credentialName.MatchString(cookie.Name) {
			unescaped, _ := url.PathUnescape(cookie.Value) // a cookie need not be escaped
			v.secret("cookie "+cookie.Name, cmp.Or(unescaped, cookie.Value))
		}
	}
	for name, values := range address.Query() {
		if credentialName.MatchString(name) {
			v.secret("parameter "+name, values[0])
		}
	}
}
