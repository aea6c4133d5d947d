package pgclient_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/pgclient"
	"github.com/reprise/reprise/internal/test/testserver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// home gives the test an empty home directory, and returns a function that writes a file there.
func home(t *testing.T) func(name, text string) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	return func(name, text string) string {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
}

// unused is only parsed.
const unused = "postgres://ann:sesame@127.0.0.1/audit?log=a"

func wantRefused(t *testing.T, location, name string) {
	t.Helper()
	_, err := pgclient.Parse(location)
	if !strings.Contains(fmt.Sprint(err), name) || strings.Contains(err.Error(), "sesame") {
		t.Errorf("%s: got %v, want a refusal that names %s and quotes no value", location, err, name)
	}
}

func TestSettingsThatCannotBeHonouredAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ name, variable, value string }{
		{"sslcrl", "PGSSLCRL", "sesame"},
		{"sslcrldir", "PGSSLCRLDIR", "sesame"},
		{"hostaddr", "PGHOSTADDR", "127.0.0.1"},
		{"requirepeer", "PGREQUIREPEER", "sesame"},
		{"gssencmode", "PGGSSENCMODE", "require"},
		{"requiressl", "PGREQUIRESSL", "1"},
		{"ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "sesame"},
		{"ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", "sesame"},
		{"replication", "", "database"},
		{"keepalives_idle", "", "sesame"},
		{"sslkeylogfile", "", "sesame"},
		{"scram_client_key", "", "sesame"},
		{"scram_server_key", "", "sesame"},
		{"oauth_issuer", "", "sesame"},
		{"oauth_client_id", "", "sesame"},
		{"oauth_client_secret", "", "sesame"},
		{"oauth_scope", "", "sesame"},
		{"sslmode", "", "sesame"},
		{"sslmode", "", "verify-ca"}, // with no root certificate
		{"channel_binding", "", "sesame"},
		{"require_auth", "", "sesame"},
		{"target_session_attrs", "", "sesame"},
		{"connect_timeout", "", "sesame"},
	} {
		t.Run(c.name, func(t *testing.T) {
			setting := c.name + "=" + c.value
			home(t)(".pg_service.conf", "[audit]\n"+setting+"\n")
			wantRefused(t, unused+"&"+setting, c.name)
			wantRefused(t, unused+"&service=audit", c.name)
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
				wantRefused(t, unused, c.variable)
				_, err := pgclient.Parse(unused + "&" + c.name + "=") // the URL overrides the variable
				must(t, err)
			}
		})
	}
	home(t)
	wantRefused(t, unused+"&service=sesame", "PGSERVICEFILE")
}

func TestHarmlessSettingsWork(t *testing.T) {
	location := strings.Replace(testserver.UsePostgres(t).NewDatabase(t), "application_name=reprise-test", "log=a", 1)
	home(t)(".pg_service.conf", "[audit]\nkeepalives=0\nfallback_application_name=fallback\n")
	t.Setenv("PGGSSENCMODE", "disable")
	t.Setenv("PGCLIENTENCODING", "LATIN1")
	for _, settings := range []string{
		"service=audit",
		"fallback_application_name=fallback&keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3" +
			"&tcp_user_timeout=9000&sslcompression=1&gssencmode=prefer&gsslib=gssapi&gssdelegation=1&krbsrvname=postgres" +
			"&load_balance_hosts=random&replication=false&requiressl=0&ssl_min_protocol_version=TLSv1.2&client_encoding=auto",
	} {
		config, err := pgclient.Parse(location + "&" + settings)
		must(t, err)
		pool, err := config.Connect(t.Context())
		must(t, err)
		defer pool.Close()
		const query = `SELECT concat_ws(' ', current_setting('application_name'), current_setting('client_encoding'),
			(SELECT count(*) FROM pg_prepared_statements))`
		var got string
		must(t, pool.Read(t.Context(), pgclient.Scan(&got), query))
		if want := "fallback UTF8 1"; got != want || pool.Proxied {
			t.Errorf("%s: got %q, want %q on a direct connection", settings, got, want)
		}
	}
}

// serveTLS12 answers PostgreSQL's request for TLS with version 1.2 at most, and reports how each handshake went.
func serveTLS12(t *testing.T) (location, rootCertificate string, handshakes <-chan error) {
	certSource := httptest.NewTLSServer(nil)
	certSource.Close()
	config := &tls.Config{Certificates: certSource.TLS.Certificates, MaxVersion: tls.VersionTLS12}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	results := make(chan error, 8)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, 8)
			_, _ = conn.Write([]byte("S"))
			results <- tls.Server(conn, config).Handshake()
			_ = conn.Close()
		}
	}()
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certSource.Certificate().Raw})
	return fmt.Sprintf("postgres://ann@%s/audit?sslmode=require", listener.Addr()), string(root), results
}

func TestMinimumTLSVersionIsHonoured(t *testing.T) {
	home(t)
	for least, want := range map[string]bool{"TLSv1.2": true, "TLSv1.3": false} {
		location, _, handshakes := serveTLS12(t)
		t.Setenv("PGSSLMINPROTOCOLVERSION", least)
		config, err := pgclient.Parse(location)
		must(t, err)
		_, _ = config.Connect(t.Context()) // the server hangs up after the handshake
		if err := <-handshakes; (err == nil) != want {
			t.Errorf("a handshake with %s at least: %v", least, err)
		}
	}
}

func TestTheDefaultRevocationListIsRefusedWhereLibpqWouldReadIt(t *testing.T) {
	location, root, _ := serveTLS12(t)
	write := home(t)
	list := write(".postgresql/root.crl", "")
	_, err := pgclient.Parse(location) // no certificate is verified
	must(t, err)
	write(".postgresql/root.crt", root)
	wantRefused(t, location, list)
	_, err = pgclient.Parse(location + "&sslmode=disable")
	must(t, err)
}
