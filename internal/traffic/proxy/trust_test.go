package proxy

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

// serveAs answers "hello" over TLS on loopback, under a new authority.
func serveAs(t *testing.T) (*Authority, string) {
	t.Helper()
	a, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }),
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = server.Serve(tls.NewListener(l, a.ServerConfig("127.0.0.1"))) }()
	t.Cleanup(func() { _ = server.Close() })
	return a, l.Addr().String()
}

func TestAuthoritySignsForNamesAndAddresses(t *testing.T) {
	a, addr := serveAs(t)
	other, _ := serveAs(t)
	for _, name := range []string{"Pay.Example.test", "127.0.0.1"} {
		for authority, trusted := range map[*Authority]bool{a: true, other: false} {
			c, err := tls.Dial("tcp", addr, &tls.Config{RootCAs: authority.Pool(), ServerName: name})
			if (err == nil) != trusted {
				t.Errorf("%s, trusted %v: %v", name, trusted, err)
			}
			if err == nil {
				_ = c.Close()
			}
		}
	}
}

// clients returns the arguments with which each program prints what is at the URL that follows them.
func clients(t *testing.T, dir string) map[string][]string {
	t.Helper()
	java := filepath.Join(dir, "Get.java")
	source := `class Get { public static void main(String[] a) throws Exception {
		new java.net.URL(a[0]).openStream().transferTo(System.out); } }`
	if err := os.WriteFile(java, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return map[string][]string{
		"curl":    {"-sS"},
		"python3": {"-c", "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"},
		"node":    {"-e", "fetch(process.argv[1]).then(r => r.text()).then(console.log)"},
		"java":    {"-XX:TieredStopAtLevel=1", java},
	}
}

func TestClientsTrustTheAuthorityOnlyWithItsEnvironment(t *testing.T) {
	a, addr := serveAs(t)
	dir := filepath.Join(t.TempDir(), "with space")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	plain := append(os.Environ(), "no_proxy=*", "NO_PROXY=*")
	trusting, err := a.Trust(dir, plain)
	if err != nil {
		t.Fatal(err)
	}
	for program, args := range clients(t, dir) {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			get := func(env []string) string {
				cmd := exec.Command(testenv.Need(t, program), append(args, "https://"+addr)...)
				cmd.Env = env
				out, _ := cmd.CombinedOutput()
				return string(out)
			}
			if got := get(trusting); !strings.Contains(got, "hello") {
				t.Errorf("with the environment: %s", got)
			}
			if got := get(plain); strings.Contains(got, "hello") {
				t.Error("trusted without the environment")
			}
		})
	}
}

func TestTrustKeepsOtherRootsAndWritesNoKey(t *testing.T) {
	a, _ := serveAs(t)
	company, _ := serveAs(t)
	theirs := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: company.root.Raw})
	path := filepath.Join(t.TempDir(), "company.pem")
	dir := t.TempDir()
	if err := os.WriteFile(path, theirs, 0o600); err != nil {
		t.Fatal(err)
	}
	env, err := a.Trust(dir, []string{"SSL_CERT_FILE=" + path, "JAVA_TOOL_OPTIONS=-Xmx1g"})
	if err != nil {
		t.Fatal(err)
	}
	if bundle, _ := os.ReadFile(lookupEnv(env, "CURL_CA_BUNDLE")); !bytes.Contains(bundle, theirs) {
		t.Error("the company's root was dropped")
	}
	if got := lookupEnv(env, "JAVA_TOOL_OPTIONS"); !strings.HasPrefix(got, "-Xmx1g -D") {
		t.Errorf("JAVA_TOOL_OPTIONS=%s", got)
	}
	key, _ := a.key.Bytes()
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		if data, _ := os.ReadFile(file); bytes.Contains(data, key) || bytes.Contains(data, []byte("PRIVATE")) {
			t.Errorf("%s holds a key", file)
		}
	}
}
