// Package rig is what the benchmarks share: a scratch directory, the built command and,
// on Linux, a service, its load, and the check that nothing was lost.
package rig

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A Role is a helper process, such as a server. A benchmark starts it by running itself with -role NAME.
type Role struct {
	Name string
	Run  func() error
}

// Main parses the flags and calls measure with a directory that it then removes.
func Main(measure func(dir string) error, roles ...Role) {
	name := flag.String("role", "", "internal")
	flag.Parse()
	run := func() error {
		dir, err := os.MkdirTemp("", "reprise-bench-")
		if err != nil {
			return err
		}
		return errors.Join(measure(dir), os.RemoveAll(dir))
	}
	if i := slices.IndexFunc(roles, func(r Role) bool { return r.Name == *name }); i >= 0 {
		run = roles[i].Run
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// Build builds reprise in dir and sets binary to it, unless that is already set.
func Build(binary *string, dir string) error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(dir, "reprise")
	build := exec.Command("go", "build", "-C", "..", "-o", *binary, "./cmd/reprise")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// Median returns the middle value.
func Median[T ~float64 | ~int64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
