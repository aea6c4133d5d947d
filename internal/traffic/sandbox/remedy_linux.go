package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// IsolationRemedy says what would let this process isolate a copy, once New has failed with [ErrNoIsolation].
//
// The error itself says little. Docker's seccomp profile fails the clone, its AppArmor profile the first mount, and
// Ubuntu's restriction creates the namespace and then denies every capability in it. So we read the settings.
func IsolationRemedy() string {
	program, _ := os.Executable()
	return isolationRemedy(os.DirFS("/"), os.Geteuid(), cmp.Or(program, "reprise"))
}

func isolationRemedy(root fs.FS, uid int, program string) string {
	read := func(path string) string {
		text, _ := fs.ReadFile(root, path) // a setting that does not exist is not in the way
		return strings.TrimSpace(string(text))
	}
	exists := func(path string) bool {
		_, err := fs.Stat(root, path)
		return err == nil
	}
	profile := cmp.Or(read("proc/self/attr/apparmor/current"), read("proc/self/attr/current"))
	confined := strings.HasSuffix(profile, "(enforce)")
	filtered := strings.Contains(read("proc/self/status")+"\n", "\nSeccomp:\t2\n")
	inContainer := exists(".dockerenv") || exists("run/.containerenv") || exists("run/secrets/kubernetes.io")

	var remedies []string
	switch {
	case inContainer && (filtered || confined):
		remedies = append(remedies, "the container's profiles forbid namespaces and mounts; in Docker, add "+
			"--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined")
	case confined:
		remedies = append(remedies, fmt.Sprintf("the AppArmor profile %q must allow userns and mount", profile))
	case filtered:
		remedies = append(remedies, "a seccomp filter, such as that of systemd's RestrictNamespaces, may forbid "+
			"namespaces; run reprise outside it")
	}
	// Root is exempt by CAP_SYS_ADMIN, which it lacks in a container.
	if read("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1" && (uid != 0 || inContainer) {
		const sysctl = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
		remedy := fmt.Sprintf("AppArmor restricts user namespaces; to allow them for reprise alone, put "+
			`'abi <abi/4.0>, profile reprise %q flags=(unconfined) { userns, }' in /etc/apparmor.d/reprise and run `+
			"sudo apparmor_parser -r /etc/apparmor.d/reprise; or for every program, run %s", program, sysctl)
		if inContainer {
			remedy = "the host's AppArmor restricts user namespaces; on the host, run " + sysctl
		}
		remedies = append(remedies, remedy)
	}
	if read("proc/sys/kernel/unprivileged_userns_clone") == "0" && (uid != 0 || inContainer) {
		remedies = append(remedies, "run sudo sysctl kernel.unprivileged_userns_clone=1")
	}
	for _, kind := range []string{"user", "net", "mnt", "pid"} {
		if read("proc/sys/user/max_"+kind+"_namespaces") == "0" {
			remedies = append(remedies, "run sudo sysctl user.max_"+kind+"_namespaces=15000")
		}
	}
	if remedies == nil {
		return "use a kernel with user namespaces, outside any chroot, and see whether its log shows a denial"
	}
	return strings.Join(remedies, "; and ")
}
