package proxy_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/capture"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/proxy"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a proxy with a plain and a TLS dependency behind it.
type fixture struct {
	*proxy.Proxy
	group         *pipe.Group
	addr          netip.AddrPort
	plain, secure *httptest.Server
	ops           chan *recording.Operation
	errs          chan error
}

func newFixture(t *testing.T, change func(*fixture)) *fixture {
	r := &fixture{group: pipe.NewGroup(), ops: make(chan *recording.Operation, 16), errs: make(chan error, 16)}
	echo := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, "%s%s %s%s;", req.Host, req.RequestURI, must(io.ReadAll(req.Body)),
			req.Header.Get("Proxy-Connection"))
	})
	r.plain = httptest.NewServer(echo)
	r.secure = httptest.NewUnstartedServer(echo)
	r.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.secure.EnableHTTP2 = true
	r.secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	r.secure.StartTLS()
	taps := capture.NewTaps(http1.Protocol{}, recording.Limits{}, nil, func(op *recording.Operation) { r.ops <- op })
	r.Proxy = &proxy.Proxy{
		Authority: must(proxy.NewAuthority()),
		Roots:     r.secure.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs,
		Taps:      taps,
		OnError:   func(_ string, err error) { r.errs <- err },
	}
	if change != nil {
		change(r)
	}
	r.addr = r.listen(r.Serve)
	t.Cleanup(func() { r.group.Close(); r.plain.Close(); r.secure.Close() })
	return r
}

func (r *fixture) listen(handle func(context.Context, net.Conn)) netip.AddrPort {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	r.group.Serve(l, handle)
	return l.Addr().(*net.TCPAddr).AddrPort()
}

func (r *fixture) url() *url.URL { return &url.URL{Scheme: "http", Host: r.addr.String()} }

func (r *fixture) client() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:           http.ProxyURL(r.url()),
			TLSClientConfig: &tls.Config{RootCAs: r.Authority.Pool()},
		},
	}
}

func (r *fixture) want(t *testing.T, state recording.State, url, reason string) *recording.Operation {
	t.Helper()
	select {
	case op := <-r.ops:
		if op.State != state || http1.Of(op).Request.URL != url || !strings.Contains(op.Reason, reason) ||
			op.Direction != recording.Out {
			t.Errorf("recorded %s %s (%s), want %s %s (%s)", op.State, http1.Of(op).Request.URL, op.Reason, state, url,
				reason)
		}
		return op
	case <-time.After(30 * time.Second):
		t.Fatalf("%s was not recorded", url)
		return nil
	}
}

func call(c *http.Client, url string) (string, error) {
	resp, err := c.Post(url, "text/plain", io.MultiReader(strings.NewReader("hi")))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func echoOf(url string) string { return url[strings.Index(url, "//")+2:] + " hi;" }

func TestClientsGoThroughTheProxy(t *testing.T) {
	const java = `import java.net.*; import java.net.http.*;
class C { public static void main(String[] urls) throws Exception { for (var u : urls)
	System.out.print(HttpClient.newHttpClient().send(
		HttpRequest.newBuilder(URI.create(u)).POST(HttpRequest.BodyPublishers.ofString("hi")).build(),
		HttpResponse.BodyHandlers.ofString()).body()); } }`
	for name, args := range map[string][]string{
		"curl": {"curl", "-sS", "-d", "hi"},
		"Python": {"python3", "-c", "import sys, urllib.request as r\n" +
			"for u in sys.argv[1:]: print(r.urlopen(u, b'hi').read().decode(), end='')"},
		"fetch": {"node", "-e", `(async () => { for (const u of process.argv.slice(1))
			process.stdout.write(await (await fetch(u, {method: 'POST', body: 'hi'})).text()) })()`},
		"Node's agents": {"node", "-e", `(function next([u, ...rest]) { if (!u) return; const m = require(u.split(':')[0]);
			m.request(u, {method: 'POST', agent: new m.Agent()},
				r => r.on('data', d => process.stdout.write(d)).on('end', () => next(rest))).end('hi')
			})(process.argv.slice(1))`},
		"Java": {"java", "-XX:TieredStopAtLevel=1", "C.java"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := testenv.Need(t, args[0])
			r := newFixture(t, nil)
			dir := filepath.Join(t.TempDir(), "a b")
			must(0, os.Mkdir(dir, 0o700))
			must(0, os.WriteFile(filepath.Join(dir, "C.java"), []byte(java), 0o600))
			urls := []string{r.plain.URL + "/a?x=1", r.secure.URL + "/b"}
			cmd := exec.CommandContext(t.Context(), program, append(args[1:], urls...)...)
			var stderr strings.Builder
			cmd.Dir = dir
			cmd.Stderr = &stderr
			env := must(proxy.Environment(dir, append(os.Environ(), "no_proxy=127.0.0.1"), r.addr))
			cmd.Env = must(r.Authority.Trust(dir, env))
			if out, err := cmd.Output(); string(out) != echoOf(urls[0])+echoOf(urls[1]) {
				t.Fatalf("%q, %v\n%s", out, err, &stderr)
			}
			for _, url := range urls {
				op := r.want(t, recording.Complete, url, "")
				if string(http1.Of(op).Request.Body.Data) != "hi" ||
					string(http1.Of(op).Response.Body.Data) != echoOf(url) {
					t.Errorf("recorded %+v", op)
				}
			}
		})
	}
}

func TestOneConnectionReachesSeveralServers(t *testing.T) {
	r := newFixture(t, nil)
	conn := must(net.Dial("tcp", r.addr.String()))
	defer conn.Close()
	in := bufio.NewReader(conn)
	for _, url := range []string{r.plain.URL + "/1", r.plain.URL + "/2", r.secure.URL + "/3", r.plain.URL + "/4"} {
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", url)
		resp := must(httpmsg.ReadResponse(in, "POST", httpmsg.Limits{}, nil))
		if string(resp.Body.Data) != echoOf(url) {
			t.Errorf("%s gave %s", url, resp.Body.Data)
		}
		r.want(t, recording.Complete, url, "")
	}
}

func TestRelayRewritesHost(t *testing.T) {
	r := newFixture(t, nil)
	to := must(pipe.ParseOrigin(r.secure.URL))
	addr := r.listen(func(ctx context.Context, conn net.Conn) { r.Relay(ctx, conn, to) })
	client := &http.Client{Transport: &http.Transport{}}
	for range 2 {
		if got := must(call(client, "http://"+addr.String()+"/x")); got != echoOf(r.secure.URL+"/x") {
			t.Error(got)
		}
		r.want(t, recording.Complete, r.secure.URL+"/x", "")
	}
}

func TestFailedCallsAreRecordedAndNotAnswered(t *testing.T) {
	r := newFixture(t, func(r *fixture) { r.Roots = must(proxy.NewAuthority()).Pool() })
	r.plain.Close()
	for url, reason := range map[string]string{r.secure.URL + "/": "unknown authority", r.plain.URL + "/": "refused"} {
		if got, err := call(r.client(), url); err == nil {
			t.Errorf("%s gave %q", url, got)
		}
		op := r.want(t, recording.Incomplete, url, reason)
		if string(http1.Of(op).Request.Body.Data) != "hi" || http1.Of(op).Response != nil {
			t.Errorf("recorded %+v", op)
		}
		if err := <-r.errs; !strings.Contains(err.Error(), reason) {
			t.Error(err)
		}
	}
}

func TestUndecodableTLSPassesThrough(t *testing.T) {
	for reason, direct := range map[string][]string{"gRPC": nil, "record.direct": {"127.0.0.1"}} {
		r := newFixture(t, func(r *fixture) { r.Direct = direct })
		transport := &http.Transport{
			Proxy:           http.ProxyURL(r.url()),
			TLSClientConfig: &tls.Config{RootCAs: r.Roots},
			Protocols:       new(http.Protocols),
		}
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetHTTP1(direct != nil)
		if got, err := call(&http.Client{Transport: transport}, r.secure.URL+"/"); got != echoOf(r.secure.URL+"/") {
			t.Errorf("%s: %q, %v", reason, got, err)
		}
		r.want(t, recording.Unsupported, "", reason)
	}
}

func TestThisMachinesOwnProxyIsUsed(t *testing.T) {
	outer := newFixture(t, nil)
	r := newFixture(t, func(r *fixture) {
		r.Roots = outer.Authority.Pool()
		r.Next = func(*url.URL) (*url.URL, error) { return outer.url(), nil }
	})
	for _, url := range []string{outer.plain.URL + "/a", outer.secure.URL + "/b"} {
		if got := must(call(r.client(), url)); got != echoOf(url) {
			t.Error(got)
		}
		r.want(t, recording.Complete, url, "")
		outer.want(t, recording.Complete, url, "")
	}
}
