package pgclient

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A parameter is a libpq setting that pgx does not know. By default pgx would ignore its environment variable, and
// would send a value from the URL or a service file to the server as if it were one of the server's settings.
type parameter struct {
	name, variable string
	// apply is called with a value that is not empty. Its error must not quote the value, which may be a secret. If
	// apply is nil the parameter is ignored.
	apply func(c *connection, value string) error
}

// parameters is complete as of libpq 18.
var parameters = []parameter{
	{"fallback_application_name", "", func(c *connection, value string) error {
		c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], value)
		return nil
	}},
	{"keepalives", "", integer(func(c *connection, n int) { c.keepAlive.Enable = n != 0 })},
	{"keepalives_idle", "", integer(func(c *connection, n int) { c.keepAlive.Idle = seconds(n) })},
	{"keepalives_interval", "", integer(func(c *connection, n int) { c.keepAlive.Interval = seconds(n) })},
	{"keepalives_count", "", integer(func(c *connection, n int) { c.keepAlive.Count = n })},
	{"ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", tlsVersion(func(t *tls.Config, v uint16) { t.MinVersion = v })},
	{"ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", tlsVersion(func(t *tls.Config, v uint16) { t.MaxVersion = v })},
	{"requiressl", "PGREQUIRESSL", func(c *connection, value string) error {
		if value[0] == '1' && c.allowsPlainTCP() {
			return errors.New("it is obsolete; use sslmode=require")
		}
		return nil
	}},

	{"sslcrl", "PGSSLCRL", refuse(noRevocation)},
	{"sslcrldir", "PGSSLCRLDIR", refuse(noRevocation)},
	{"sslkeylogfile", "", refuse("reprise does not write out TLS keys")},
	{"hostaddr", "PGHOSTADDR", refuse("give the address as the host")},
	{"requirepeer", "PGREQUIREPEER", refuse("reprise does not check who owns a socket")},
	{"gssencmode", "PGGSSENCMODE", refuse("reprise has no GSSAPI; use sslmode=verify-full", "disable", "prefer")},
	{"replication", "", refuse("reprise needs an ordinary connection", "0", "false", "off", "no")},
	{"scram_client_key", "", refuse(usePassword)},
	{"scram_server_key", "", refuse(usePassword)},
	{"oauth_issuer", "", refuse(usePassword)},
	{"oauth_client_id", "", refuse(usePassword)},
	{"oauth_client_secret", "", refuse(usePassword)},
	{"oauth_scope", "", refuse(usePassword)},

	{name: "tcp_user_timeout"},   // operations have time limits of their own
	{name: "load_balance_hosts"}, // the given order is one of those that "random" allows
	{name: "sslcompression"},     // servers have refused it since PostgreSQL 14
	{name: "gsslib"},             // a server that asks for GSSAPI fails the login anyway
	{name: "gssdelegation"},
	{name: "authtype"}, // libpq ignored these two until it dropped them
	{name: "tty"},
}

const (
	noRevocation = "reprise does not check certificate revocation lists"
	usePassword  = "reprise logs in with a password or a client certificate"
)

// connection is the settings that are being built.
type connection struct {
	*pgconn.Config
	keepAlive net.KeepAliveConfig
}

// applyLibpq applies or refuses the settings that libpq would act on and pgx does not.
func applyLibpq(config *pgconn.Config) error {
	c := &connection{Config: config, keepAlive: net.KeepAliveConfig{Enable: true}}
	for _, p := range parameters {
		source := p.name
		value, given := c.RuntimeParams[p.name]
		delete(c.RuntimeParams, p.name)
		if !given && p.variable != "" {
			source = p.variable
			value = os.Getenv(p.variable)
		}
		if value == "" || p.apply == nil {
			continue
		}
		if err := p.apply(c, value); err != nil {
			return fmt.Errorf("the PostgreSQL setting %s cannot be honoured: %w\nhint: change or remove it", source, err)
		}
	}
	dialer := &net.Dialer{Timeout: c.ConnectTimeout, KeepAliveConfig: c.keepAlive}
	if !c.keepAlive.Enable {
		dialer.KeepAlive = -1
	}
	c.DialFunc = dialer.DialContext
	return c.checkVerification()
}

// checkVerification refuses the cases in which pgx would accept a certificate that libpq would not.
func (c *connection) checkVerification() error {
	for _, host := range c.hosts() {
		switch t := host.TLSConfig; {
		case t == nil:
		case t.VerifyPeerCertificate != nil && t.RootCAs == nil:
			// pgx would fall back on the system's authorities, and so accept any public site's certificate.
			return errors.New("the PostgreSQL setting sslmode=verify-ca needs a root certificate\n" +
				"hint: name one with sslrootcert, or use sslmode=verify-full")
		case t.RootCAs != nil || !t.InsecureSkipVerify:
			path := defaultRevocationList()
			if _, err := os.Stat(path); err == nil {
				return fmt.Errorf("%s cannot be honoured: %s\nhint: move it, or run reprise as another user", path, noRevocation)
			}
		}
	}
	return nil
}

// defaultRevocationList returns where libpq looks for one, or "" for a user who has no home.
func defaultRevocationList() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "postgresql", "root.crl")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".postgresql", "root.crl")
}

// hosts returns each way of connecting that will be tried.
func (c *connection) hosts() []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...)
}

func (c *connection) allowsPlainTCP() bool {
	return slices.ContainsFunc(c.hosts(), func(host *pgconn.FallbackConfig) bool {
		network, _ := pgconn.NetworkAddress(host.Host, host.Port)
		return network == "tcp" && host.TLSConfig == nil
	})
}

// refuse returns an apply function that fails with the given reason, except for some harmless values.
func refuse(why string, except ...string) func(*connection, string) error {
	return func(_ *connection, value string) error {
		if slices.Contains(except, strings.ToLower(value)) {
			return nil
		}
		return errors.New(why)
	}
}

func integer(set func(*connection, int)) func(*connection, string) error {
	return func(c *connection, value string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
		if err != nil {
			return errors.New("it is not a whole number")
		}
		set(c, int(n))
		return nil
	}
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func tlsVersion(set func(*tls.Config, uint16)) func(*connection, string) error {
	versions := map[string]uint16{
		"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
	}
	return func(c *connection, value string) error {
		version, known := versions[strings.ToLower(value)]
		if !known {
			return errors.New("it is not TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
		}
		for _, host := range c.hosts() {
			if host.TLSConfig != nil {
				set(host.TLSConfig, version)
			}
		}
		return nil
	}
}
