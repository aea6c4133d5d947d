package testserver

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"testing"
)

func TestScratchPostgresAnswersEachWayUntilItIsStopped(t *testing.T) {
	s := StartScratchPostgres(t, PostgresOptions{TLS: true})
	for _, way := range []string{"host=" + s.SocketDir, "host=localhost sslmode=verify-full sslrootcert=" + s.CAFile} {
		location := fmt.Sprintf("%s port=%d user=reprise dbname=postgres password=", way, s.Port)
		if err := Exec(t.Context(), location+PostgresPassword, "SELECT"); err != nil {
			t.Error(err)
		}
		if Exec(t.Context(), location+"wrong", "SELECT") == nil {
			t.Errorf("%s: a wrong password was accepted", way)
		}
	}
	s.Stop()
	if Exec(t.Context(), s.URL, "SELECT") == nil {
		t.Error("the stopped server answered")
	}
}

func TestRedisTakesItsPasswordOverTLS(t *testing.T) {
	r := StartRedis(t, RedisOptions{Password: "sesame", TLS: true})
	authority, err := os.ReadFile(r.CAFile)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	conn, err := tls.Dial("tcp", r.TLSAddr, &tls.Config{RootCAs: roots})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "AUTH sesame\r\nPING\r\nQUIT\r\n"); err != nil {
		t.Fatal(err)
	}
	if replies, err := io.ReadAll(conn); string(replies) != "+OK\r\n+PONG\r\n+OK\r\n" {
		t.Errorf("got %q, %v", replies, err)
	}
}
