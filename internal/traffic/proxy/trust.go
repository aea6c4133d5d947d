package proxy

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// bundleVariables each name a file that replaces a client's roots: for Go, OpenSSL and Python, for
// curl, for requests, for httplib2, for the AWS SDKs and for Git.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO",
}

// nodeVariable names a file that adds to Node's roots.
const nodeVariable = "NODE_EXTRA_CA_CERTS"

// postgresVariable names the only roots of libpq and pgx.
const postgresVariable = "PGSSLROOTCERT"

// systemBundles are where Debian, Fedora, openSUSE and Alpine keep their roots.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// Trust returns env with the variables that make Go, Python, Node, curl and Java trust the authority,
// besides the roots that each had under env. It writes the files that they name, which hold no key,
// into dir. Where a variable repeats, the last one counts, as it does for os/exec.
func (a *Authority) Trust(dir string, env []string) ([]string, error) {
	return extendRoots(dir, env, func(string, []byte) ([]byte, error) { return a.pem(), nil })
}

func (a *Authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})
}

// extendRoots points each variable at a file with the roots that it had, and those that added returns for it. added is
// given the contents of the file that the variable itself named, if it did.
func extendRoots(dir string, env []string, added func(name string, own []byte) ([]byte, error)) ([]string, error) {
	// A bundle that cannot be read gave the service no roots either.
	defaultRoots, _ := os.ReadFile(cmp.Or(Bundle(env), systemBundle()))
	out := slices.Clone(env)
	written := map[string]string{} // by contents
	for _, name := range append([]string{nodeVariable, postgresVariable}, bundleVariables...) {
		source := lookupEnv(env, name)
		roots, err := os.ReadFile(source)
		if name == postgresVariable && (err != nil || source == "system") {
			continue // setting it would turn verification on
		}
		extra, err := added(name, roots)
		if err != nil {
			return nil, err
		}
		if source == "" && name != nodeVariable {
			roots = defaultRoots
		}
		text := string(slices.Concat(extra, roots, []byte("\n")))
		if written[text] == "" {
			written[text] = filepath.Join(dir, "roots-"+strconv.Itoa(len(written))+".pem")
			if err := writePublic(written[text], []byte(text)); err != nil {
				return nil, fmt.Errorf("write the service's trusted roots: %w", err)
			}
		}
		out = append(out, name+"="+written[text])
	}
	store := filepath.Join(dir, "roots.p12")
	if err := writeJavaStore(store, Bundle(out)); err != nil {
		return nil, fmt.Errorf("write the service's trusted roots for Java: %w", err)
	}
	javaOptions := `-Djavax.net.ssl.trustStore="` + store + `" -Djavax.net.ssl.trustStoreType=PKCS12`
	return appendOption(out, "JAVA_TOOL_OPTIONS", javaOptions), nil
}

// systemBundle returns the path of this system's roots, or "".
func systemBundle() string {
	for _, path := range systemBundles {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// Bundle returns the file of PEM certificates that an environment from [Authority.Trust] names.
func Bundle(env []string) string { return lookupEnv(env, "SSL_CERT_FILE") }

// writeJavaStore writes a PEM bundle's certificates as a trust store that needs no password.
func writeJavaStore(path, bundle string) error {
	rest, err := os.ReadFile(bundle)
	if err != nil {
		return err
	}
	var entries []pkcs12.TrustStoreEntry
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			break
		}
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			name := "root" + strconv.Itoa(len(entries))
			entries = append(entries, pkcs12.TrustStoreEntry{Cert: cert, FriendlyName: name})
		}
	}
	data, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	if err != nil {
		return err
	}
	return writePublic(path, data)
}

// lookupEnv returns the last value that env gives name.
func lookupEnv(env []string, name string) string {
	for i := len(env) - 1; i >= 0; i-- {
		if value, ok := strings.CutPrefix(env[i], name+"="); ok {
			return value
		}
	}
	return ""
}

// appendOption adds to a variable that holds options separated by spaces.
func appendOption(env []string, name, option string) []string {
	return append(env, name+"="+strings.TrimSpace(lookupEnv(env, name)+" "+option))
}
