package testserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// RedisOptions says how a Redis server differs from the default one.
type RedisOptions struct {
	Password string   // of the default user; empty for none
	TLS      bool     // also listen with TLS, on a port of its own
	Args     []string // more of redis-server's arguments
}

// Redis is a Redis server that keeps nothing on disk, so it is empty after each start.
type Redis struct {
	*Process
	Addr    string // 127.0.0.1:PORT
	URL     string // redis://Addr, with the password
	Socket  string // the path of its Unix socket, which any user may open
	TLSAddr string // with RedisOptions.TLS, 127.0.0.1:PORT; the certificate is also good for localhost
	CAFile  string // with RedisOptions.TLS, the authority that signed the certificate
}

// StartRedis starts a server for this test alone, which may then stop and start it.
func StartRedis(t testing.TB, options RedisOptions) *Redis {
	t.Helper()
	server, err := LaunchRedis(options)
	return closeAtEnd(t, server, err)
}

// LaunchRedis starts a server. The caller must close it.
func LaunchRedis(options RedisOptions) (_ *Redis, err error) {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, fmt.Errorf("redis-server is %w: install it (Debian: redis-server)", ErrNotInstalled)
	}
	ports, err := FreePorts(2)
	if err != nil {
		return nil, err
	}
	p := &Process{stopSignal: os.Kill}
	if p.dir, err = publicTempDir("reprise-redis"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	r := &Redis{Process: p, Addr: fmt.Sprint("127.0.0.1:", ports[0]), Socket: filepath.Join(p.dir, "redis.sock")}
	location := url.URL{Scheme: "redis", Host: r.Addr}
	args := []string{
		"--bind", "127.0.0.1", "--port", fmt.Sprint(ports[0]), "--save", "",
		"--unixsocket", r.Socket, "--unixsocketperm", "777",
	}
	if options.Password != "" {
		location.User = url.UserPassword("", options.Password)
		args = append(args, "--requirepass", options.Password)
	}
	r.URL = location.String()
	if options.TLS {
		if r.CAFile, err = writeCertificates(p.dir); err != nil {
			return nil, err
		}
		r.TLSAddr = fmt.Sprint("127.0.0.1:", ports[1])
		args = append(args, "--tls-port", fmt.Sprint(ports[1]), "--tls-auth-clients", "no",
			"--tls-cert-file", "server.crt", "--tls-key-file", "server.key")
	}
	p.command = func() *exec.Cmd { return exec.Command(program, append(args, options.Args...)...) }
	p.ready = r.answers
	return r, p.Start()
}

// answers waits for any reply to a PING. A server that wants a password replies with an error.
func (r *Redis) answers(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", r.Socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write([]byte("PING\r\n")); err != nil {
		return err
	}
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}
