package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// examineSandbox starts the sandboxes that a recording and a replay would. No mode needs more than the first two
// checks, since a replay can go on without the others.
func examineSandbox(names option.Names) []Check {
	opts := sandbox.Options{Catch: true, MoveClock: true}
	plain, err := sandbox.New(opts)
	if err != nil {
		checks := []Check{failed(checkCommands, err, "mount /proc, and allow this user more processes")}
		return append(checks, untried(checkCommands, checkNamespaces, checkFiles, checkProc, checkSockets, checkClock)...)
	}
	defer plain.Stop(0)
	checks := []Check{passed(checkCommands, "a command can be started and supervised")}

	opts.Isolate = true
	isolated, err := sandbox.New(opts)
	if err != nil {
		checks = append(checks, failed(checkNamespaces, err, sandbox.IsolationRemedy()))
		checks = append(checks, untried(checkNamespaces, checkFiles, checkProc)...)
		return append(checks, examineSockets(plain.CatchErr()), examineClock(plain.ClockErr()))
	}
	defer isolated.Stop(0)
	return append(checks,
		passed(checkNamespaces, "a copy can have its own user, network, PID and mount namespaces"),
		examineFiles(isolated, names),
		examineProc(isolated),
		examineSockets(cmp.Or(plain.CatchErr(), isolated.CatchErr())),
		examineClock(isolated.ClockErr()),
	)
}

// untried fails the checks that depend on one that has failed.
func untried(needed string, names ...string) (checks []Check) {
	for _, name := range names {
		checks = append(checks, failed(name, errors.New("it could not be tried"), "see to "+needed+" first"))
	}
	return checks
}

func examineFiles(box *sandbox.Sandbox, names option.Names) Check {
	const shown = 20
	readOnly := box.ReadOnly()
	if len(readOnly) == 0 {
		return passed(checkFiles, "a copy sees every file copy-on-write")
	}
	lines := []string{"these are read-only for a copy:"}
	for _, p := range readOnly[:min(len(readOnly), shown)] {
		lines = append(lines, p.Path+": "+p.Reason)
	}
	if len(readOnly) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(readOnly)-shown))
	}
	return failed(checkFiles, errors.New(strings.Join(lines, "\n")), names.Sprintf(
		"none is needed unless the service writes there; an overlay needs Linux 5.11 and its overlay module "+
			"(sudo modprobe overlay); record with %s PATH, or let the copy change the real files with %s PATH",
		option.Snapshot, option.Writable))
}

func examineProc(box *sandbox.Sandbox) Check {
	if box.SeesOuterProcesses() {
		return failed(checkProc, errors.New("the kernel refused to mount one"), sandbox.MaskedProcRemedy)
	}
	return passed(checkProc, "a copy sees only its own processes")
}

// ptraceRemedy is for both pidfd_getfd and ptrace, which the kernel permits by the same rule.
const ptraceRemedy = "set sysctl kernel.yama.ptrace_scope to 1 or less"

func examineSockets(err error) Check {
	if err != nil {
		return failed(checkSockets, err, "use Linux 5.6 or later; "+ptraceRemedy+"; in Docker, whose seccomp profile "+
			"forbids pidfd_getfd, add --cap-add SYS_PTRACE; until then a database is recorded only through a relay")
	}
	return passed(checkSockets, "a service's connections can be caught, with seccomp notifications and pidfd_getfd")
}

func examineClock(err error) Check {
	if err != nil {
		return failed(checkClock, err, "use Linux 5.5 or later on amd64, with seccomp; "+ptraceRemedy+
			"; run no debugger or strace around reprise; until then a copy has the real clock")
	}
	return passed(checkClock, "a copy's clock can be moved to the time of its recording, with ptrace")
}
