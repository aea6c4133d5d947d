package replay

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
)

func TestMock(t *testing.T) {
	t.Parallel()
	real := serve(t, always("200"))
	recordings := record(t, recording.Header{},
		in("GET /left", "429\n\nbusy"), in("GET /left", zipped(1, "7")),
		in("POST /orders\n\n"+`{"at":1,"sku":"a"}`, "201\n\nmade"),
		out("GET https://pay.test/left", "200\n\nfunds"), out("GET https://pay.test/rates", "200\n\nrates"),
		out("GET "+real.url()+"/a", "200\n\na"))
	ctx, stop := context.WithCancel(t.Context())
	ready := make(chan MockInfo)
	done := make(chan error)
	go func() {
		done <- ServeMock(ctx, recordings, "r", MockOptions{
			Listen: ":0", Settings: settings(t, "[[replay.routes]]\nroute = '/orders'\nignore = 'body.at'"),
			Ready: func(info MockInfo) { ready <- info },
		})
	}()
	info := <-ready
	own := &url.URL{Scheme: "http", Host: info.Addr.String()}
	if !strings.HasPrefix(own.Host, "127.0.0.1:") {
		t.Errorf("it listens on %s", own.Host)
	}
	roots := x509.NewCertPool()
	pem, _ := os.ReadFile(info.Roots)
	roots.AppendCertsFromPEM(pem)
	direct := &http.Transport{DisableCompression: true}
	proxied := &http.Transport{Proxy: http.ProxyURL(own), TLSClientConfig: &tls.Config{RootCAs: roots}}
	for _, c := range []struct {
		via                     *http.Transport
		method, url, body, want string
	}{
		{direct, "GET", "/left", "", "429 busy"},
		{direct, "GET", "/left", "", "200 7"},
		{direct, "GET", "/left", "", "200 7"},
		{direct, "GET", "/rates", "", "200 rates"},
		{direct, "POST", "/orders", `{"sku":"a","at":2}`, "201 made"},
		{
			direct, "POST", "/orders", `{"sku":"b","at":2}`,
			"nearest is #3 POST http://shop.test/orders, which differs in body.sku",
		},
		{proxied, "GET", "https://pay.test/left", "", "200 funds"},
		{proxied, "GET", real.url() + "/b", "", "502 reprise: GET"},
	} {
		if c.via == direct {
			c.url = own.String() + c.url
		}
		req, _ := http.NewRequest(c.method, c.url, strings.NewReader(c.body))
		resp, err := c.via.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		wantText(t, fmt.Sprintf("%d %s", resp.StatusCode, body), c.want)
	}
	real.wantNothing(t)
	stop()
	if <-done != nil {
		t.Error("it did not stop cleanly")
	}
}
