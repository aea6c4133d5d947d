package testserver

import (
	"fmt"
	"os"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

// PostgresCommands returns shell functions initdb and pg_ctl, for a script from the manual. They run the real programs
// in a temporary directory, and never as root.
func PostgresCommands(t testing.TB) string {
	t.Helper()
	bin, err := postgresPrograms()
	if err != nil {
		testenv.Lacks(t, err.Error())
	}
	p := &Process{}
	p.dir, err = os.MkdirTemp("", "reprise-postgres")
	closeAtEnd(t, p, err)
	if _, err := notAsRoot(p.dir); err != nil {
		t.Fatal(err)
	}
	asUser := ""
	if os.Geteuid() == 0 {
		asUser = testenv.Need(t, "setpriv") + " --reuid nobody --regid $(id -g nobody) --clear-groups"
	}
	return fmt.Sprintf(`initdb() (cd '%[1]s' && %[2]s '%[3]s/initdb' "$@")
pg_ctl() (cd '%[1]s' && %[2]s '%[3]s/pg_ctl' "$@")
`, p.dir, asUser, bin)
}
