// Package doctor checks what each way of recording and replaying needs from this
// machine. It changes nothing. Start with [Examine].
package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/recorder"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// Check is the finding on one need.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// The names of the checks.
const (
	checkConfig     = "config"
	checkDataDir    = "data directory"
	checkCommands   = "commands"
	checkNamespaces = "namespaces"
	checkKernel     = "kernel"
	checkCgroup     = "cgroup v2"
	checkPrivileges = "privileges"
	checkNewCgroup  = "new cgroup"
)

// Mode is a way of using reprise.
type Mode struct {
	Name  string   `json:"name"`
	Use   string   `json:"use"`
	Ready bool     `json:"ready"`
	Lacks []string `json:"lacks"` // names of checks
}

// modes lists what each needs, besides the config and the data directory.
var modes = []struct {
	name, use string
	needs     []string
}{
	{"basic", "import, record --upstream, replay --target", nil},
	{"command", "record -- COMMAND, replay --isolate never -- COMMAND", []string{checkCommands}},
	{"isolated", "replay -- COMMAND", []string{checkCommands, checkNamespaces}},
	{"attach", "record --pid, record --cgroup", []string{checkKernel, checkCgroup, checkPrivileges}},
	{"ebpf", "record --capture ebpf -- COMMAND", []string{checkCommands, checkKernel, checkCgroup, checkPrivileges, checkNewCgroup}},
}

// ModeNames lists the modes, with the one that every other builds on first.
func ModeNames() (names []string) {
	for _, m := range modes {
		names = append(names, m.name)
	}
	return names
}

// Report is what Examine found.
type Report struct {
	Checks []Check `json:"checks"`
	Modes  []Mode  `json:"modes"`
}

// Examine makes every check. configPath is as for [config.Load].
func Examine(configPath string, recordings catalog.Catalog) Report {
	r := Report{Checks: append([]Check{examineConfig(configPath), examineDataDir(recordings)}, examineSystem()...)}
	for _, m := range modes {
		mode := Mode{Name: m.name, Use: m.use}
		for _, c := range r.Checks {
			if !c.OK && (c.Name == checkConfig || c.Name == checkDataDir || slices.Contains(m.needs, c.Name)) {
				mode.Lacks = append(mode.Lacks, c.Name)
			}
		}
		mode.Ready = mode.Lacks == nil
		r.Modes = append(r.Modes, mode)
	}
	return r
}

func passed(name, format string, args ...any) Check {
	return Check{Name: name, OK: true, Detail: fmt.Sprintf(format, args...)}
}

// failed takes the remedy from err's own hint, if it has one.
func failed(name string, err error, remedy string) Check {
	detail, hint, hinted := strings.Cut(err.Error(), "\nhint: ")
	if hinted {
		remedy = hint
	}
	return Check{Name: name, Detail: detail, Remedy: remedy}
}

func examineConfig(path string) Check {
	cfg, err := config.Load(path)
	if err == nil {
		_, effects := replay.NewClassifier(cfg.Replay)
		_, rules := compare.NewRules(cfg.Replay)
		record := recorder.Settings{Redaction: cfg.Record.Redaction(), RingBytes: cfg.Record.RingBytes}
		err = errors.Join(record.Check(), effects, rules)
	}
	if err != nil {
		return failed(checkConfig, err, "correct the file, or name another with --config")
	}
	if path == "" {
		path = config.DefaultFile
	}
	if _, err := os.Stat(path); err != nil {
		return passed(checkConfig, "there is no %s, so the defaults apply", path)
	}
	return passed(checkConfig, "%s is valid", path)
}

func examineDataDir(recordings catalog.Catalog) Check {
	lack := func(err error) Check {
		return failed(checkDataDir, err, "give this user a directory that it can write, with --data-dir or REPRISE_DATA_DIR; after sudo, chown -R the old one")
	}
	// What does not exist yet will be made in the nearest directory that does.
	nearest := recordings.Dir
	info, err := os.Stat(nearest)
	for errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	if err != nil {
		return lack(err)
	}
	if !info.IsDir() {
		return lack(fmt.Errorf("%s is not a directory", nearest))
	}
	for _, path := range []string{nearest, recordings.RecordingsDir(), recordings.AuditPath()} {
		if err := writable(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return lack(fmt.Errorf("%s cannot be written: %w", path, err))
		}
	}
	detail := recordings.Dir + " can be written"
	if nearest != recordings.Dir {
		detail = recordings.Dir + " can be made"
	}
	const least = 16 << 20
	if free, known := freeBytes(nearest); known && free < least {
		return failed(checkDataDir, fmt.Errorf("the disk of %s has only %d KiB free", recordings.Dir, free>>10), "free some space, or use another disk with --data-dir")
	} else if known {
		detail += fmt.Sprintf(", with %.1f GiB free", float64(free)/(1<<30))
	}
	return passed(checkDataDir, "%s", detail)
}
