//go:build unix && !linux

package doctor

import "golang.org/x/sys/unix"

func writableDir(path string) error { return unix.Access(path, unix.W_OK) }
