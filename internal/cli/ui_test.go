package cli

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestUIScripts(t *testing.T) {
	runScripts(t, "testdata/ui", scriptCommands{"view": view})
}

// view is "view PAGE ARGS...": start the viewer, open the address that it prints, put a page on stdout, and stop it.
// The page "." is the first one.
func view(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("reprise", append([]string{"ui"}, args[1:]...)...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"GORACE", auditLogEnv, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	stderr, err := cmd.StderrPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	ts.Defer(func() { _ = cmd.Process.Kill() })
	lines := bufio.NewReader(stderr)
	first, _ := lines.ReadString('\n')
	second, _ := lines.ReadString('\n')
	origin := regexp.MustCompile(`^listening on (http://127\.0\.0\.1:\d+)\n$`).FindStringSubmatch(first)
	if origin == nil || !strings.HasPrefix(second, "open "+origin[1]+"/?token=") {
		ts.Fatalf("the viewer printed %q and %q", first, second)
	}
	jar, err := cookiejar.New(nil)
	ts.Check(err)
	client := &http.Client{Jar: jar}
	entered, err := client.Get(strings.Fields(second)[1])
	ts.Check(err)
	ts.Check(entered.Body.Close())
	address, err := entered.Request.URL.Parse(args[0])
	ts.Check(err)
	page, err := client.Get(address.String())
	ts.Check(err)
	defer page.Body.Close()
	_, err = io.Copy(ts.Stdout(), page.Body)
	ts.Check(err)
	ts.Check(cmd.Process.Signal(os.Interrupt))
	ts.Check(cmd.Wait())
}
