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

	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/recorder"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// Check is the result of checking one requirement.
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
	checkFiles      = "overlay"
	checkProc       = "own /proc"
	checkSockets    = "connections"
	checkClock      = "clock"
	checkKernel     = "kernel"
	checkCgroup     = "cgroup v2"
	checkPrivileges = "privileges"
	checkNewCgroup  = "new cgroup"
)

// Mode is a way of using reprise.
type Mode struct {
	Name string `json:"name"`
	// Use is left for the caller to fill with the commands that the mode covers.
	Use   string   `json:"use"`
	Ready bool     `json:"ready"`
	Lacks []string `json:"lacks"` // names of checks
}

// modes lists the checks that each mode needs, besides the config and the data directory.
var modes = []struct {
	name  string
	needs []string
}{
	{"basic", nil},
	{"command", []string{checkCommands}},
	{"isolated", []string{checkCommands, checkNamespaces}},
	{"attach", []string{checkKernel, checkCgroup, checkPrivileges}},
	{"ebpf", []string{checkCommands, checkKernel, checkCgroup, checkPrivileges, checkNewCgroup}},
}

// ModeNames lists the modes, starting with the one that every other needs.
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

// Options say what to examine.
type Options struct {
	Config  Config
	Catalog catalog.Catalog
	Names   option.Names // for remedies
}

// Config is the result of reading the config file.
type Config struct {
	Path string // of the file, which need not exist
	// Err is the error from reading it. If it is nil, Record and Replay are its settings.
	Err    error
	Record recorder.Settings
	Replay replay.Settings
}

// Examine makes every check.
func Examine(opts Options) Report {
	r := Report{Checks: []Check{examineConfig(opts.Config, opts.Names), examineDataDir(opts.Catalog, opts.Names)}}
	r.Checks = append(r.Checks, examineSystem(opts.Names)...)
	for _, m := range modes {
		mode := Mode{Name: m.name}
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

func examineConfig(c Config, names option.Names) Check {
	err := c.Err
	if err == nil {
		err = errors.Join(c.Record.Check(), c.Replay.Check())
	}
	if err != nil {
		return failed(checkConfig, err, "correct the file, or name another with "+names.Of(option.Config))
	}
	if _, err := os.Stat(c.Path); err != nil {
		return passed(checkConfig, "there is no %s, so the defaults apply", c.Path)
	}
	return passed(checkConfig, "%s is valid", c.Path)
}

func examineDataDir(recordings catalog.Catalog, names option.Names) Check {
	unusable := func(err error) Check {
		return failed(checkDataDir, err, names.Sprintf("give this user a directory that it can write, "+
			"with %s or REPRISE_DATA_DIR; after sudo, chown -R the old one", option.DataDir))
	}
	// A directory that does not exist yet will be created in its nearest ancestor that does.
	nearest := recordings.Dir
	info, err := os.Stat(nearest)
	for errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	if err != nil {
		return unusable(err)
	}
	if !info.IsDir() {
		return unusable(fmt.Errorf("%s is not a directory", nearest))
	}
	for _, path := range []string{nearest, recordings.RecordingsDir(), recordings.AuditPath()} {
		if err := writable(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unusable(fmt.Errorf("%s cannot be written: %w", path, err))
		}
	}
	detail := recordings.Dir + " can be written"
	if nearest != recordings.Dir {
		detail = recordings.Dir + " can be made"
	}
	const minFree = 16 << 20
	free, known := freeBytes(nearest)
	if known && free < minFree {
		err := fmt.Errorf("the disk of %s has only %d KiB free", recordings.Dir, free>>10)
		return failed(checkDataDir, err, "free some space, or use another disk with "+names.Of(option.DataDir))
	}
	if known {
		detail += fmt.Sprintf(", with %.1f GiB free", float64(free)/(1<<30))
	}
	return passed(checkDataDir, "%s", detail)
}
