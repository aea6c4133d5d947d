package replay

import (
	"crypto/rand"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

func TestSignInIsOnlyForAnIsolatedCopy(t *testing.T) {
	v := newVisit(t)
	v.ask(200, postJSON, "/login", "ann", annsPassword)
	recordings := v.record()

	server := serve(t, always("200"))
	toTarget := server.open()
	toTarget.Allowed.SignIn = true
	unisolated := bankCopy(t, "")
	unisolated.Isolate = IsolateNever
	for _, opts := range []Options{toTarget, unisolated} {
		_, err := runNamed(t.Context(), recordings, opts)
		wantError(t, err, outcome.ExitRefused, "--allow-sign-in is only for an isolated copy")
	}
	wantOutcomes(t, replay(t, recordings, server.open()), "i")
	server.wantNothing(t)

	closed := bankCopy(t, "", annsPassword)
	closed.Allowed.SignIn = false
	_, err := runNamed(t.Context(), recordings, closed)
	wantError(t, err, outcome.ExitUsage, "--secret-env needs --allow-sign-in")
	readOnly := bankCopy(t, "", annsPassword)
	readOnly.Allowed.Write = false
	wantOutcomes(t, replay(t, recordings, readOnly), "s")
}

// annsVisit presents one password in a form, in JSON and in Basic.
func annsVisit(t *testing.T) catalog.Catalog {
	v := &visit{t: t, now: time.Now().Add(-time.Hour)}
	v.bank = newBank("", time.Now, nil)
	cookie, _ := v.ask(200, postForm, "/login", "ann", annsPassword)
	v.ask(200, "GET /me\nCookie: %s", cookie)
	v.ask(200, postJSON, "/login", "ann", annsPassword)
	v.ask(200, "GET /me\nAuthorization: %s", basic("ann", annsPassword))
	return v.record()
}

func TestASuppliedSecretFindsItsPlaces(t *testing.T) {
	t.Parallel()
	recordings := annsVisit(t)
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "", annsPassword)), "pppp")
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "", annsPassword+"\n")), "pppp")
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "cookie", annsPassword)), "fpfp")

	_, err := runNamed(t.Context(), recordings, bankCopy(t, "", "another-password"))
	wantError(t, err, outcome.ExitUsage, "--secret-env SECRET_0: no secret in the recording has that value")
	wantHidden(t, err.Error(), "another-password")
}

func TestASuccessThatAStandInTurnsIntoARefusalIsInconclusive(t *testing.T) {
	t.Parallel()
	report := replay(t, annsVisit(t), bankCopy(t, ""))
	wantOutcomes(t, report, "iiii")
	lacking := report.Facts.Lacking
	if len(lacking) != 1 || lacking[0].User != "ann" || !strings.Contains(lacking[0].Place, "body.password of #1") {
		t.Errorf("lacking: %+v", lacking)
	}
	wantText(t, problems(report), "which depends on #1")
}

func TestASuppliedSecretNeedsTheKey(t *testing.T) {
	recordings := annsVisit(t)
	t.Setenv(secret.KeyVariable, "another user's key")
	report := replay(t, recordings, bankCopy(t, "", annsPassword))
	wantOutcomes(t, report, "iiii")
	wantText(t, strings.Join(report.Warnings, "\n"), "--secret-env cannot find the places of its values")
}

func TestStandInsSignUpAndStayWrong(t *testing.T) {
	v := newVisit(t)
	v.ask(303, postForm, "/auth/register", "cat", "a-new-passw0rd")
	v.ask(401, postJSON, "/login", "cat", "a-bad-passw0rd")
	cookie, _ := v.ask(200, postJSON, "/login", "cat", "a-new-passw0rd")
	v.ask(200, "GET /me\nCookie: %s", cookie)
	v.ask(403, "GET /admin\nCookie: %s", cookie)
	v.ask(200, "GET /users")
	recordings := v.record()
	for bug, want := range map[string]string{"": "pppppp", "any password": "pfpppp", "no roles": "ppppfp"} {
		wantOutcomes(t, replay(t, recordings, bankCopy(t, bug)), want)
	}

	// Without the gate, the sign-up is a skipped write. That explains the count, and not a missing check.
	denied := bankCopy(t, "")
	denied.Allowed.SignIn = false
	wantOutcomes(t, replay(t, recordings, denied), "iiiiii")
}

func TestAMissingCheckFailsEvenWithoutTheSession(t *testing.T) {
	v := newVisit(t)
	cookie, _ := v.ask(200, postJSON, "/login", "bob", bobsPassword)
	v.ask(403, "GET /admin\nCookie: %s", cookie)
	recordings := v.record()
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "")), "ii")
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "no check")), "if")
}

func TestAForgedTokenIsStillForged(t *testing.T) {
	v := newVisit(t)
	ann := claims{Sub: "ann", Exp: v.now.Add(time.Hour).Unix()}
	genuine := newJWT("HS256", ann, signWithHMAC)
	v.ask(200, asBearer, "/signed", genuine)
	v.ask(401, asBearer, "/signed", newJWT("HS256", ann, func(string) []byte { return []byte(rand.Text()) }))
	v.ask(401, asBearer, "/signed", newJWT("none", ann, func(string) []byte { return nil }))
	recordings := v.record()
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "", genuine)), "ppp")
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "no signature check", genuine)), "pff")
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "")), "ipp")

	denied := bankCopy(t, "no signature check")
	denied.Allowed.SignIn = false
	wantOutcomes(t, replay(t, recordings, denied), "iii")
}

func TestAnIssuersTokensAreSignedAgain(t *testing.T) {
	v := newVisit(t)
	token := v.token("ann")
	v.ask(200, asBearer, "/oidc", token)
	v.ask(401, asBearer, "/oidc", newJWT("EdDSA", claimsOf(token), func(string) []byte { return make([]byte, 64) }))
	v.now = v.now.Add(2 * time.Hour)
	v.ask(401, asBearer, "/oidc", token)
	recordings := v.record()
	for _, clock := range []Clock{ClockRecording, ClockNow} {
		for bug, want := range map[string]string{"": "ppp", "no signature check": "pfp"} {
			opts := bankCopy(t, bug)
			opts.Clock = clock
			wantOutcomes(t, replay(t, recordings, opts), want)
		}
	}
}

func TestARealTokenOfTheIssuerStillVerifies(t *testing.T) {
	v := newVisit(t)
	v.ask(200, asBearer, "/oidc", v.token("ann"))
	v.now = time.Now()
	opts := bankCopy(t, "")
	opts.Allowed.SignIn = false
	opts.Settings.AuthEnv = []string{"TOKEN"}
	opts.Environ = append(opts.Environ, "TOKEN="+v.token("ann"))
	wantOutcomes(t, replay(t, v.record(), opts), "p")
}

func TestADependencysJWTStillParsesAndCanBeHandedOn(t *testing.T) {
	v := newVisit(t)
	_, body := v.ask(200, "GET /partner")
	token := strings.Split(body, `"`)[7]
	v.ask(200, asBearer, "/me", token)
	v.ask(403, asBearer, "/admin", token)
	recordings := v.record()
	for _, signIn := range []bool{false, true} {
		opts := bankCopy(t, "")
		opts.Allowed.SignIn = signIn
		wantOutcomes(t, replay(t, recordings, opts), "ppp")
	}
}

func TestAGuestNeedsNoSignIn(t *testing.T) {
	v := newVisit(t)
	for range 2 {
		cookie, body := v.ask(200, "GET /cart")
		v.ask(201, "POST /cart\nContent-Type: application/json\nCookie: %s\n\n%s", cookie, body)
	}
	opts := bankCopy(t, "")
	opts.Allowed.SignIn = false
	opts.Concurrency = 4
	wantOutcomes(t, replay(t, v.record(), opts), "pppp")
}

func TestAStandInIsNotBlamedForAWrongCall(t *testing.T) {
	v := newVisit(t)
	v.ask(201, "POST /pay\nContent-Type: application/json\n\n"+`{"payment_token":%q}`, randomToken)
	recordings := v.record()
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "")), "p")
	wantOutcomes(t, replay(t, recordings, bankCopy(t, "new call")), "f!")
}

func TestNoSecretIsShown(t *testing.T) {
	v := newVisit(t)
	v.ask(200, postJSON, "/login", "bob", bobsPassword)
	cookie, _ := v.ask(200, postJSON, "/login", "ann", annsPassword)
	v.ask(200, "GET /me\nCookie: %s", cookie)
	recordings := v.record()
	issued := regexp.MustCompile(`[A-Z2-7]{26}`)
	for bug, mention := range map[string]string{"crash": "it crashes with", "new call": "audit.test/seen"} {
		for _, showValues := range []bool{false, true} {
			opts := bankCopy(t, bug, annsPassword, bobsPassword)
			opts.Calibrate = true
			opts.ShowValues = showValues
			report, err := runNamed(t.Context(), recordings, opts)
			log, _ := os.ReadFile(recordings.AuditPath())
			shown := everything(t, report) + string(log)
			if err != nil {
				shown += err.Error()
			} else {
				shown += readFile(t, report.Baseline.File)
			}
			wantText(t, shown, mention)
			wantHidden(t, shown, append(issued.FindAllString(shown, -1), annsPassword, bobsPassword)...)
		}
	}
}

func TestARecordingPassesAYearLater(t *testing.T) {
	v := newVisit(t)
	v.ask(201, "POST /trials")
	v.now = v.now.Add(48 * time.Hour)
	v.ask(201, "POST /trials")
	v.ask(200, "GET /year")
	recordings := v.record()
	for _, c := range []struct {
		clock     Clock
		bug, want string
	}{
		{ClockNow, "", "ppf"}, {ClockNow, "short trial", "fff"}, {"", "", "ppp"}, {"", "short trial", "ffp"},
	} {
		opts := bankCopy(t, c.bug)
		opts.Clock = c.clock
		report := replay(t, recordings, opts)
		if c.clock == "" && report.Clock == ClockNow {
			wantText(t, strings.Join(report.Warnings, "\n"), "the copy sees today's date and time")
			continue
		}
		wantOutcomes(t, report, c.want)
	}
}
