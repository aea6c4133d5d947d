//go:build !linux

package doctor

import (
	"errors"
	"io/fs"
	"os"

	"github.com/reprise/reprise/internal/traffic/option"
)

func examineSystem(names option.Names) []Check {
	needsLinux := errors.New("this needs Linux")
	start := names.Sprintf("start the service yourself, and use record %s and replay %s", option.Upstream, option.Target)
	const capture = "record through the relay, or capture with tcpdump or Wireshark and use reprise import"
	return []Check{
		failed(checkCommands, needsLinux, start),
		failed(checkNamespaces, needsLinux, start),
		failed(checkFiles, needsLinux, start),
		failed(checkProc, needsLinux, start),
		failed(checkSockets, needsLinux, start),
		failed(checkClock, needsLinux, "replay on Linux a service that depends on the date"),
		failed(checkKernel, needsLinux, capture),
		failed(checkCgroup, needsLinux, capture),
	}
}

// writable opens a file without changing it.
func writable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return writableDir(path)
	case !info.Mode().IsRegular():
		return fs.ErrInvalid
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func freeBytes(string) (free uint64, known bool) { return 0, false }
