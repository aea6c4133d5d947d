//go:build linux

package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"runtime/debug"
	"sync"

	"github.com/reprise/reprise/bench/internal/rig"
)

// reverseProxy is tuned: it reuses connections, pools buffers and collects garbage less often.
func reverseProxy(upstream string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	debug.SetGCPercent(400)
	return rig.Listen(&httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:  &http.Transport{MaxIdleConns: 256, MaxIdleConnsPerHost: 256, DisableCompression: true},
		BufferPool: new(buffers),
		ErrorLog:   log.New(io.Discard, "", 0),
	})
}

const bufferSize = 32 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Put(p []byte) { b.pool.Put((*[bufferSize]byte)(p)) }

func (b *buffers) Get() []byte {
	if p, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return p[:]
	}
	return make([]byte, bufferSize)
}

// nginxConfig is a format for a directory, the service's address and nginx's. It reuses connections and logs nothing.
const nginxConfig = `daemon off;
worker_processes auto;
pid %[1]s/nginx.pid;
error_log stderr crit;
events { worker_connections 1024; }
http {
	access_log off;
	client_body_temp_path %[1]s/temp;
	proxy_temp_path %[1]s/temp;
	fastcgi_temp_path %[1]s/temp;
	uwsgi_temp_path %[1]s/temp;
	scgi_temp_path %[1]s/temp;
	keepalive_requests 100000000;
	upstream service { server %[2]s; keepalive 64; keepalive_requests 100000000; }
	server {
		listen %[3]s;
		location / { proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection ""; }
	}
}
`
