//go:build !linux

package testserver

import (
	"os"
	"os/exec"
)

func dieWithParent(*exec.Cmd, os.Signal) {}

func notAsRoot(string) (func(*exec.Cmd) *exec.Cmd, error) {
	return func(cmd *exec.Cmd) *exec.Cmd { return cmd }, nil
}
