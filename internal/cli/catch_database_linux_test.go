package cli

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/test/testserver"
)

func (s *stepService) trustFile(path string) {
	certificates, err := os.ReadFile(path)
	s.check(err)
	s.trust(certificates)
}

func TestRedisIsAnsweredWhereverItWas(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	redis := testserver.StartRedis(t, testserver.RedisOptions{TLS: true})
	s.trustFile(redis.CAFile)
	_, port, _ := strings.Cut(redis.Addr, ":")
	_, tlsPort, _ := strings.Cut(redis.TLSAddr, ":")
	relay := s.freeAddress()
	cli := testenv.Need(t, "redis-cli")
	s.steps["a"] = step{cli + " -h localhost -p " + port + " echo tcp", "tcp"}
	s.steps["b"] = step{cli + " -s " + redis.Socket + " echo unix", "unix"}
	s.steps["c"] = step{cli + " --tls --cacert $SSL_CERT_FILE -p " + tlsPort + " echo tls", "tls"}
	s.steps["d"] = step{cli + " -u redis://" + relay + " echo relay", "relay"}
	s.recordSteps([]string{"--dependency", relay + "=rediss://me:hunter2-url@localhost:" + tlsPort + "/3"})
	s.inspect("redis://"+redis.Addr, "redis://"+redis.TLSAddr, "redis://"+url.PathEscape(redis.Socket))
	s.wantNoFileWith("hunter2")
	redis.Stop()
	s.replayPasses()
}

func TestPostgresIsAnsweredWhereverItWas(t *testing.T) {
	t.Parallel()
	s := newStepService(t)
	pg := testserver.StartScratchPostgres(t, testserver.PostgresOptions{TLS: true})
	relay := s.freeAddress()
	_, relayPort, _ := strings.Cut(relay, ":")
	s.env = append(s.env, "PGUSER=reprise", "PGDATABASE=postgres", "PGPASSWORD="+testserver.PostgresPassword,
		fmt.Sprint("PGPORT=", pg.Port), "PGSSLROOTCERT="+pg.CAFile)
	for name, settings := range map[string]string{
		"plain":    "host=127.0.0.1 sslmode=disable",
		"verified": "host=localhost sslmode=verify-full",
		"unix":     "host=" + pg.SocketDir,
		"relay":    "host=127.0.0.1 sslmode=require port=" + relayPort,
	} {
		s.steps[name] = step{fmt.Sprintf(`%s -c 'import psycopg2; c = psycopg2.connect("%s").cursor()
c.execute("select %%s", ["%s"]); print(c.fetchone()[0])'`, systemPython, settings, name), name}
	}
	s.recordSteps([]string{"--dependency", relay + "=postgresql://" + pg.Addr + "/postgres?sslmode=require"})
	s.inspect("postgres://"+pg.Addr, "postgres://"+url.PathEscape(pg.Socket))
	pg.Stop()
	s.replayPasses()
}

func TestAUnixServerSeesTheServicesUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "run as root, so that a service can switch to another user")
	}
	s := newStepService(t)
	tellUser := func(conn net.Conn) {
		raw, _ := conn.(*net.UnixConn).SyscallConn()
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				fmt.Fprintln(conn, peer.Uid, peer.Gid)
			}
		})
	}
	public := s.serveEach("unix", filepath.Join(s.dir, "public"), tellUser).Addr().String()
	private := s.serveEach("unix", filepath.Join(s.dir, "private"), tellUser).Addr().String()
	s.check(os.Chmod(public, 0o777))
	s.check(os.Chmod(private, 0o770))
	s.steps["a"] = step{asNobody + talk + public, "65534 65534"}
	s.steps["b"] = step{asNobody + talk + private, "refused"}
	s.steps["c"] = step{talk + private, "0 0"}
	s.recordSteps(nil)
}

// inOwnNetwork runs the test again in new namespaces with only loopback, and reports whether this is that run.
func inOwnNetwork(t *testing.T) bool {
	const inside = "REPRISE_TEST_INSIDE"
	if os.Getenv(inside) != "" {
		if out, err := exec.Command(testenv.Need(t, "ip"), "link", "set", "lo", "up").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return true
	}
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "run as root, so that the test can have a network of its own")
	}
	cmd := exec.Command(testBinary(t), "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inside+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func testBinary(t *testing.T) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// cover replaces a file in the test's own mount namespace.
func (s *stepService) cover(path, text string) {
	file := filepath.Join(s.dir, filepath.Base(path))
	s.check(os.WriteFile(file, []byte(text), 0o644))
	s.check(unix.Mount(file, path, "", unix.MS_BIND, ""))
}

func serveDNS(conn net.PacketConn, names map[string][4]byte) {
	buf := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(buf)
		var m dnsmessage.Message
		if err != nil || m.Unpack(buf[:n]) != nil {
			return
		}
		m.Response = true
		m.RecursionAvailable = true
		if ip, ok := names[m.Questions[0].Name.String()]; !ok {
			m.RCode = dnsmessage.RCodeNameError
		} else if m.Questions[0].Type == dnsmessage.TypeA {
			header := dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET}
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: ip}}}
		}
		packed, _ := m.Pack()
		_, _ = conn.WriteTo(packed, from)
	}
}

func TestServersOnOnePortAreKeptApartByName(t *testing.T) {
	t.Parallel()
	if !inOwnNetwork(t) {
		return
	}
	s := newStepService(t)
	s.cover("/etc/resolv.conf", "nameserver 127.0.0.53\nsearch corp.test\n")
	s.cover("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n10.1.0.3 listed.test listed\n")
	dns, err := net.ListenPacket("udp", "127.0.0.53:53")
	s.check(err)
	go serveDNS(dns, map[string][4]byte{
		"sessions.corp.test.": {10, 1, 0, 1}, "cache.test.": {10, 1, 0, 2}, "alias.test.": {10, 1, 0, 2},
	})
	var servers []net.Listener
	for n := 1; n <= 4; n++ {
		s.run(0, strings.Fields(fmt.Sprintf("ip address add 10.1.0.%d dev lo", n)))
		servers = append(servers, s.serveEach("tcp", fmt.Sprintf("10.1.0.%d:6379", n), func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 100))
			fmt.Fprintf(conn, "$1\r\n%d\r\n", n)
		}))
	}
	// The names are in a file, as in most services' settings.
	for name, want := range map[string]string{
		"sessions": "1", "cache.test": "2", "alias.test": "2", "listed": "3", "10.1.0.4": "4",
	} {
		file := fmt.Sprint("host", len(s.steps))
		s.check(os.WriteFile(filepath.Join(s.dir, file), []byte(name), 0o644))
		s.steps[file] = step{testenv.Need(t, "redis-cli") + " -h $(cat " + file + ") get who", want}
	}
	s.steps["missing"] = step{"curl -s http://missing.test; echo $?", "6"}
	s.steps["down"] = step{"curl -s http://cache.test; echo $?", "7"}
	s.recordSteps(nil)
	s.inspect("redis://sessions.corp.test:6379", "redis://listed:6379", "redis://10.1.0.4:6379")
	for _, l := range servers {
		s.check(l.Close())
	}
	s.check(dns.Close())
	s.replayPasses()
}
