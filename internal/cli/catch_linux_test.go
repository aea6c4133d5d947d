package cli

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/sandbox/seccomp"
)

// webSteps starts a plain and a TLS server, and adds a step for each client that calls both.
func (s *stepService) webSteps(clients map[string]string) (stop func()) {
	plain := webServer(s.t, "plain")
	plain.Start()
	secure := webServer(s.t, "secure")
	secure.StartTLS()
	s.trust(certificateOf(secure))
	urls := " " + strings.Replace(plain.URL, "127.0.0.1", "localhost", 1) + "/a " + secure.URL + "/b"
	for name, client := range clients {
		s.steps[name] = step{client + urls + " 2>/dev/null", "plain;secure;"}
	}
	return func() {
		plain.Close()
		secure.Close()
	}
}

func TestCatchesEveryHTTPClient(t *testing.T) {
	for _, user := range []string{"self", "nobody"} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			s := newStepService(t)
			clients := map[string]string{
				"curl":    testenv.Need(t, "curl") + " -sS --tcp-fastopen",
				"aiohttp": systemPython + " get.py",
				"node26":  testenv.Installed(t, "node26/bin/node") + " get.js",
			}
			if user == "nobody" {
				s.asNobody()
			} else {
				clients["node"] = testenv.Need(t, "node") + " get.js"
				clients["java"] = testenv.Need(t, "java") + " -XX:TieredStopAtLevel=1 Get.java"
			}
			stop := s.webSteps(clients)
			s.steps["variables"] = step{"env | grep -v ^STEP | grep -i -c '_proxy=\\|proxyHost\\|preload.cjs'", "0"}
			s.steps["own"] = step{systemPython + " own.py", "own own own own own udp [1]"}
			s.steps["self"] = step{"curl -sS $SELF/variables", "0"}
			s.steps["uring"] = step{systemPython + ` -c 'import ctypes; c = ctypes.CDLL(None, use_errno=True)
c.syscall(425, 0, 0); print(ctypes.get_errno())'`, fmt.Sprint(int(unix.ENOSYS))} // io_uring_setup
			s.recordSteps(nil)
			if listing := s.inspect("http://localhost:", "https://127.0.0.1:"); strings.Contains(listing, "unsupported") {
				t.Errorf("a connection within the service was recorded:\n%s", listing)
			}
			stop()
			s.replayPasses()
		})
	}
}

// dropSYNs makes a listener look like a host that is slow to answer, until the returned function is called.
func (s *stepService) dropSYNs(l net.Listener) (stop func()) {
	raw, err := l.(*net.TCPListener).SyscallConn()
	s.check(err)
	dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}}
	s.check(raw.Control(func(fd uintptr) {
		s.check(unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll))
	}))
	return func() {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) })
	}
}

func TestACaughtConnectBehavesAsARealOne(t *testing.T) {
	t.Parallel()
	newService := func() *stepService {
		s := newStepService(t)
		slow := s.serveEach("tcp", "127.0.0.1:0", echo)
		slowDead := s.serveEach("tcp", "127.0.0.1:0", echo)
		accept := s.dropSYNs(slow)
		s.dropSYNs(slowDead)
		fifo := filepath.Join(s.dir, "release")
		s.check(unix.Mkfifo(fifo, 0o600))
		go func() {
			_, _ = os.ReadFile(fifo)
			accept()
			_ = slowDead.Close()
		}()
		s.env = append(s.env, "RELEASE="+fifo, "DEAD="+s.freeAddress(),
			"SLOW="+slow.Addr().String(), "SLOW_DEAD="+slowDead.Addr().String(),
			"ECHO="+s.serveEach("tcp", "127.0.0.1:0", echo).Addr().String(),
			"ECHO6="+s.serveEach("tcp", "[::1]:0", echo).Addr().String(),
			"UNIX="+s.serveEach("unix", filepath.Join(s.dir, "echo"), echo).Addr().String())
		return s
	}
	direct := newService().run(0, []string{systemPython, "sockets.py"},
		"dead ECONNREFUSED", "refused at last ECONNREFUSED", "no socket ENOENT")
	s := newService()
	s.steps["sockets"] = step{systemPython + " sockets.py", strings.TrimSpace(direct)}
	s.recordSteps(nil, "1 inbound and 10 outbound", "could not connect to")
}

// talk is a client that prints a server's first line.
const talk = systemPython + ` -c 'import socket, sys
to = sys.argv[1]
s = socket.socket(socket.AF_INET if ":" in to else socket.AF_UNIX)
failed = s.connect_ex(("127.0.0.1", int(to.split(":")[1])) if ":" in to else to.replace("@", "\0"))
print("refused" if failed else s.makefile().readline())' `

func greeting(calls *atomic.Int64) func(net.Conn) {
	return func(conn net.Conn) {
		calls.Add(1)
		fmt.Fprintln(conn, "220 ready")
	}
}

func TestAnUnknownProtocolIsRelayedAndInconclusive(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	var calls atomic.Int64
	mail := s.serveEach("tcp", "127.0.0.1:0", greeting(&calls)).Addr().String()
	socket := s.serveEach("unix", filepath.Join(s.dir, "mail"), greeting(&calls)).Addr().String()
	s.steps["dead"] = step{talk + s.freeAddress(), "refused"}
	s.steps["mail"] = step{talk + mail, "220 ready"}
	s.steps["socket"] = step{talk + socket, "220 ready"}
	s.recordSteps(nil, "3 inbound and 2 outbound")
	s.inspect("2 unsupported")
	for _, isolate := range []string{"always", "never"} {
		s.replay(8, []string{"--isolate", isolate}, "1 passed, 0 failed, 4 inconclusive")
	}
	if calls.Load() != 2 {
		t.Errorf("the servers had %d connections", calls.Load())
	}
	_, port, _ := strings.Cut(mail, ":")
	s.replay(0, []string{"--forward", port + "=" + socket, "--forward", socket + "=" + mail}, "3 passed, 0 failed")
}

func TestACopyIsRefusedOtherSockets(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	s.steps["a"] = step{"true", ""}
	s.recordSteps(nil)
	var calls atomic.Int64
	live := s.serveEach("unix", filepath.Join(s.dir, "live"), greeting(&calls)).Addr().String()
	abstract := s.serveEach("unix", "@"+filepath.Base(s.dir), greeting(&calls)).Addr().String()
	datagrams, err := net.ListenPacket("unixgram", filepath.Join(s.dir, "metrics"))
	s.check(err)
	defer datagrams.Close()
	send := systemPython + ` -c 'from socket import *; socket(AF_UNIX, SOCK_DGRAM).sendto(b"x", "metrics")'`
	s.steps["a"] = step{command: fmt.Sprintf("{ %s; %s; %s; } >/dev/null 2>&1", talk+live, talk+abstract, send)}
	s.replay(6, []string{"--writable", s.dir}, "1 passed, 3 failed", live, abstract, datagrams.LocalAddr().String())
	if calls.Load() != 0 {
		t.Errorf("the servers had %d connections", calls.Load())
	}
	s.steps["a"] = step{command: talk + "/run/nscd/socket | grep -v refused"}
	s.replay(0, nil, "1 passed, 0 failed")
}

func TestTLSIsNoMoreTrustedThanTheServer(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	untrusted := webServer(t, "untrusted")
	untrusted.StartTLS()
	private := webServer(t, "private")
	private.StartTLS()
	s.check(os.WriteFile(filepath.Join(s.dir, "private.pem"), certificateOf(private), 0o644))
	node := "NODE_EXTRA_CA_CERTS=private.pem " + testenv.Need(t, "node") + " get.js " + private.URL
	s.steps["a"] = step{"curl -sk " + untrusted.URL, "untrusted;"}
	s.steps["b"] = step{"curl -s " + untrusted.URL + "; echo $?", "60"}
	s.steps["c"] = step{node, "failed: DEPTH_ZERO_SELF_SIGNED_CERT"}
	s.steps["d"] = step{node, "private;"}
	s.recordSteps(nil, "the recorder does not trust the server", "SSL_CERT_FILE", "passed through")
}

func TestAPrivateAuthorityIsTrustedOnlyByItsOwnClients(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	private := webServer(t, "private")
	private.StartTLS()
	s.check(os.WriteFile(filepath.Join(s.dir, "private.pem"), certificateOf(private), 0o644))
	s.env = append(s.env, "NODE_EXTRA_CA_CERTS=private.pem")
	s.steps["a"] = step{testenv.Need(t, "node") + " get.js " + private.URL, "private;"}
	s.steps["b"] = step{"curl -s " + private.URL + "; echo $?", "60"}
	s.recordSteps(nil, "did not accept")
	s.inspect("4 complete, 1 unsupported")
}

func TestTLSWithAClientCertificate(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	s.run(0, strings.Fields(testenv.Need(t, "openssl")+
		" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=me -keyout me.key -out me.pem"))
	newServer := func(name string, auth tls.ClientAuthType) string {
		server := webServer(t, name)
		server.TLS = &tls.Config{ClientAuth: auth}
		server.StartTLS()
		s.trust(certificateOf(server))
		return server.URL
	}
	const curl = "curl -s --cacert $SSL_CERT_FILE --cert me.pem --key me.key "
	required := newServer("required", tls.RequireAnyClientCert)
	listed := newServer("listed", tls.RequireAnyClientCert)
	settings := fmt.Sprintf("[record]\ndirect = [%q]\n", strings.TrimPrefix(listed, "https://"))
	s.check(os.WriteFile(filepath.Join(s.dir, "reprise.toml"), []byte(settings), 0o644))
	s.steps["a"] = step{"curl -s " + newServer("optional", tls.RequestClientCert), "optional;"}
	s.steps["b"] = step{curl + required, ""}
	s.steps["c"] = step{curl + required, "required;"}
	s.steps["d"] = step{curl + listed, "listed;"}
	s.steps["e"] = step{"curl -s " + strings.Replace(newServer("a", 0), "127.0.0.1", "localhost", 1) + "; echo $?", "60"}
	s.recordSteps(nil, "wants a client certificate", "record.direct")
}

func TestAServiceWithAProxyOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	plain := webServer(t, "plain")
	plain.Start()
	secure := webServer(t, "secure")
	secure.StartTLS()
	s.trust(certificateOf(secure))
	// The proxy alone knows where these hosts are.
	proxy := s.serveEach("tcp", "127.0.0.1:0", func(conn net.Conn) {
		req, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil || req.Header.Get("Proxy-Authorization") == "" {
			return
		}
		to := plain
		if req.Method == http.MethodConnect {
			to = secure
		}
		server, err := net.Dial("tcp", to.Listener.Addr().String())
		if err != nil {
			return
		}
		defer server.Close()
		if to == plain {
			_ = req.Write(server)
		} else {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		}
		go func() { _, _ = io.Copy(conn, server) }()
		_, _ = io.Copy(server, conn)
	})
	url := "http://me:hunter2-proxy@" + proxy.Addr().String()
	s.env = append(s.env, "http_proxy="+url, "https_proxy="+url)
	s.steps["a"] = step{"curl -sS http://rates.test/a https://example.com/b", "plain;secure;"}
	s.recordSteps(nil, "1 inbound and 2 outbound")
	s.inspect("outbound, to http://rates.test", "outbound, to https://example.com")
	s.wantNoFileWith("hunter2")
	s.check(proxy.Close())
	s.replayPasses()
	s.env = append(s.env, "http_proxy=", "https_proxy=")
	s.replay(0, nil, "1 passed, 0 failed")
}

// Docker's default profile refuses pidfd_getfd in the same way.
func TestProxyVariablesWhereTheKernelRefusesToCatch(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	stop := s.webSteps(map[string]string{
		"curl":   testenv.Need(t, "curl") + " -sS",
		"node":   testenv.Need(t, "node") + " get.js",
		"node26": testenv.Installed(t, "node26/bin/node") + " get.js",
	})
	runtime.LockOSThread() // the thread ends with the test, and its filter with it
	filter, err := seccomp.Compile([]seccomp.Watch{
		{Syscall: unix.SYS_PIDFD_GETFD, Rules: []seccomp.Rule{{}}, Errno: unix.EPERM},
	})
	s.check(err)
	listener, err := seccomp.Install(filter, false)
	s.check(err)
	s.check(listener.Close())
	s.recordSteps(nil, "3 inbound and 10 outbound", "obey proxy variables", "SYS_PTRACE")
	stop()
	s.replayPasses()
}
