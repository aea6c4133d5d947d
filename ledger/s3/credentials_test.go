package s3_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testserver"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/s3"
)

// Every address that these tests give to Open is on loopback. Those of the real agents go only to ContainerEndpoint.

// withoutAWS empties every AWS variable and the home directory, which it returns.
func withoutAWS(t *testing.T) (home string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	return home
}

// account is a machine with no AWS settings, a mock of STS and a container's agent, and a store behind a proxy.
type account struct {
	t              *testing.T
	home           string
	location       string
	issuer         string // the mock's URL
	access, secret string

	mu       sync.Mutex
	lifetime time.Duration
	answer   http.HandlerFunc // if set, it replaces the mock's own
	logins   []string         // what each request to the mock had
	signers  []string         // the access key of each request to S3
}

func (b bucket) newAccount(t *testing.T) *account {
	b.SetEnv(t)
	a := &account{
		t:        t,
		access:   os.Getenv("AWS_ACCESS_KEY_ID"),
		secret:   os.Getenv("AWS_SECRET_ACCESS_KEY"),
		lifetime: time.Hour,
	}
	a.location = b.with(t, b.stored(t, ""), func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		signer, _, _ := strings.Cut(credential, "/")
		a.with(func() { a.signers = append(a.signers, signer) })
		next.ServeHTTP(w, r)
	}) + "&region=us-east-1"
	issuer := httptest.NewServer(a)
	t.Cleanup(issuer.Close)
	a.home = withoutAWS(t)
	a.issuer = issuer.URL
	t.Setenv("AWS_ENDPOINT_URL_STS", a.issuer)
	return a
}

func (a *account) with(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	login := "container " + r.Header.Get("Authorization")
	form := `{"AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":%q}`
	if r.FormValue("Action") == "AssumeRoleWithWebIdentity" {
		login = "sts " + r.FormValue("RoleArn") + " " + r.FormValue("WebIdentityToken")
		form = `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
			<AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><Expiration>%s</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`
	}
	a.logins = append(a.logins, login)
	if a.answer != nil {
		a.answer(w, r)
		return
	}
	fmt.Fprintf(w, form, a.access, a.secret, time.Now().Add(a.lifetime).Format(time.RFC3339Nano))
}

func (a *account) file(name, text string) string {
	path := filepath.Join(a.home, name)
	must(a.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	return path
}

func (a *account) useContainer() {
	a.t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", a.issuer+"/sesame-path")
	a.t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "sesame-variable")
}

func (a *account) usePodIdentity() {
	a.useContainer()
	a.t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", a.file("token", "sesame-file"))
}

func (a *account) useWebIdentity() {
	a.t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", a.file("token", "sesame-file"))
	a.t.Setenv("AWS_ROLE_ARN", "arn:role")
}

func (a *account) useProfile(name string) {
	a.file(".aws/credentials",
		fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = %s\n", name, a.access, a.secret))
}

// seen returns the logins so far, and the distinct keys that signed requests.
func (a *account) seen() (logins, signers []string) {
	a.with(func() {
		logins = slices.Clone(a.logins)
		signers = slices.Compact(slices.Clone(a.signers))
	})
	return logins, signers
}

func TestCredentials(t *testing.T) {
	b := bucket{testserver.UseS3(t)}
	t.Run("sources", b.sources)
	t.Run("failed logins", b.failedLogins)
	t.Run("renewal", b.renewal)
	t.Run("anonymous", func(t *testing.T) {
		a := b.newAccount(t)
		a.useContainer()
		_, err := s3.Open(t.Context(), a.location+"&anonymous=true", ledger.Options{})
		wantError(t, err, "no keys were sent") // the bucket is not public
		if logins, signers := a.seen(); len(logins) > 0 || !slices.Equal(signers, []string{""}) {
			t.Errorf("logins %q, signers %q", logins, signers)
		}
	})
}

func (b bucket) sources(t *testing.T) {
	for name, c := range map[string]struct {
		set    func(*account)
		logins []string
	}{
		"container":        {(*account).useContainer, []string{"container sesame-variable"}},
		"EKS Pod Identity": {(*account).usePodIdentity, []string{"container sesame-file"}},
		"web identity":     {(*account).useWebIdentity, []string{"sts arn:role sesame-file"}},
		"named profile":    {func(a *account) { a.useProfile("audit"); a.t.Setenv("AWS_PROFILE", "audit") }, nil},
		"variables before web identity": {func(a *account) {
			a.useWebIdentity()
			a.t.Setenv("AWS_ACCESS_KEY_ID", a.access)
			a.t.Setenv("AWS_SECRET_ACCESS_KEY", a.secret)
		}, nil},
		"web identity before a profile": {
			func(a *account) { a.useWebIdentity(); a.useProfile("default") }, []string{"sts arn:role sesame-file"},
		},
		"a profile before the container": {func(a *account) { a.useContainer(); a.useProfile("default") }, nil},
		"a profile without keys": {func(a *account) {
			a.useContainer()
			a.useProfile("other")
			a.file(".aws/config", "[default]\nregion = us-east-1\n")
		}, []string{"container sesame-variable"}},
		"an agent that is busy at first": {func(a *account) {
			a.useContainer()
			a.answer = func(w http.ResponseWriter, _ *http.Request) {
				a.answer = nil
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}, []string{"container sesame-variable", "container sesame-variable"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := b.newAccount(t)
			a.with(func() { c.set(a) })
			s := open(t, a.location, writing)
			must(t, putPacked(t.Context(), s, "new"))
			wantAll(t, s, "kept", "new")
			if logins, signers := a.seen(); !slices.Equal(logins, c.logins) || !slices.Equal(signers, []string{a.access}) {
				t.Errorf("logins %q, want %q; signers %q", logins, c.logins, signers)
			}
		})
	}
}

func (b bucket) failedLogins(t *testing.T) {
	s3.SetLeaseAndAttempts(t, time.Minute, 1)
	answers := func(use func(*account), status int, body string) func(*account) {
		return func(a *account) {
			use(a)
			a.answer = func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", a.issuer+"/elsewhere")
				w.WriteHeader(status)
				fmt.Fprint(w, body)
			}
		}
	}
	const stsRefusal = `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
		<Error><Code>AccessDenied</Code><Message>Not authorized</Message></Error></ErrorResponse>`
	for want, set := range map[string]func(*account){
		"there are no credentials":      func(*account) {},
		"FULL_URI: 403 Forbidden":       answers((*account).useContainer, http.StatusForbidden, ""),
		"FULL_URI: 307":                 answers((*account).useContainer, http.StatusTemporaryRedirect, ""),
		"FULL_URI: it gave no keys":     answers((*account).useContainer, http.StatusOK, "{}"),
		"role arn:role: Not authorized": answers((*account).useWebIdentity, http.StatusForbidden, stsRefusal),
		"its keys expired":              func(a *account) { a.useContainer(); a.lifetime = -time.Hour },
		"without AWS_ROLE_ARN":          func(a *account) { a.useWebIdentity(); a.t.Setenv("AWS_ROLE_ARN", "") },
		"only one of AWS_ACCESS_KEY_ID": func(a *account) {
			a.useContainer()
			a.t.Setenv("AWS_SECRET_ACCESS_KEY", "sesame")
		},
		"no such profile": func(a *account) { a.useContainer(); a.t.Setenv("AWS_PROFILE", "typo") },
		"has a role_arn": func(a *account) {
			a.useContainer()
			a.file(".aws/config", "[default]\nrole_arn = x\n")
		},
		"neither [section] nor name": func(a *account) { a.file(".aws/credentials", "[default]\nsesame\n") },
		`profile "default": profile has`: func(a *account) {
			a.file(".aws/credentials", "[default]\naws_secret_access_key = sesame\n")
		},
		"arn:role: open": func(a *account) {
			a.useWebIdentity()
			a.useProfile("default") // which must not stand in
			must(a.t, os.Remove(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")))
		},
		"FULL_URI: dial": func(a *account) {
			gone := httptest.NewServer(nil)
			gone.Close()
			a.issuer = gone.URL
			a.useContainer()
		},
	} {
		t.Run(want, func(t *testing.T) {
			a := b.newAccount(t)
			a.with(func() { set(a) })
			_, err := s3.Open(t.Context(), a.location, ledger.Options{})
			wantError(t, err, want)
			logins, signers := a.seen()
			if errors.Is(err, fs.ErrNotExist) || strings.Contains(fmt.Sprint(err), "sesame") || len(logins) > 1 ||
				len(signers) > 0 {
				t.Errorf("%v; logins %q, signers %q", err, logins, signers)
			}
		})
	}
}

func (b bucket) renewal(t *testing.T) {
	for name, use := range map[string]func(*account){
		"container": (*account).usePodIdentity,
		"sts":       (*account).useWebIdentity,
	} {
		t.Run(name, func(t *testing.T) {
			clock := s3.StopClock(t)
			a := b.newAccount(t)
			use(a)
			s := open(t, a.location, ledger.Options{})
			// at reads the store when the first keys, which last an hour, are that old.
			at := func(minutes time.Duration, wantLogins int) error {
				t.Helper()
				clock(minutes * time.Minute)
				_, err := ledger.ListMarks(t.Context(), s, "")
				if logins, _ := a.seen(); len(logins) != wantLogins {
					t.Errorf("at minute %d: logins %q, want %d", minutes, logins, wantLogins)
				}
				return err
			}
			must(t, at(30, 1))
			a.with(func() {
				a.answer = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
			})
			must(t, at(50, 2)) // the renewal fails, and the old keys serve
			must(t, at(50, 2))
			wantError(t, at(70, 5), "could not get keys for S3")

			a.file("token", "rotated")
			a.with(func() {
				a.answer = nil
				a.lifetime = 3 * time.Hour
			})
			must(t, at(70, 6))
			must(t, at(120, 6))
			logins, signers := a.seen()
			if !strings.HasSuffix(logins[len(logins)-1], " rotated") || !slices.Equal(signers, []string{a.access}) {
				t.Errorf("logins %q, signers %q", logins, signers)
			}
		})
	}
}

func TestContainerEndpoint(t *testing.T) {
	for _, c := range []struct{ relative, full, want string }{
		{"/v2/credentials/id", "", "http://169.254.170.2/v2/credentials/id"},
		{"/first", "http://127.0.0.1/second", "http://169.254.170.2/first"},
		{"@other.example/", "", ""},
		{"", "http://169.254.170.23/v1/credentials", "http://169.254.170.23/v1/credentials"},
		{"", "http://[fd00:ec2::23]/v1/credentials", "http://[fd00:ec2::23]/v1/credentials"},
		{"", "http://localhost:81/", "http://localhost:81/"},
		{"", "https://keys.example/", "https://keys.example/"},
		{"", "http://keys.example/", ""},
		{"", "http://192.0.2.1/", ""},
		{"", "127.0.0.1:81", ""},
	} {
		t.Setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", c.relative)
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", c.full)
		if got, _, err := s3.ContainerEndpoint(); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
