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

// Main parses the flags and calls measure with a directory that it then removes.
func Main(measure func(dir string) error) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "reprise-bench-")
	if err == nil {
		err = errors.Join(measure(dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// Build builds reprise in dir and sets binary to it, unless that is already set.
func Build(binary *string, dir string) error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(dir, "reprise")
	if out, err := exec.Command("go", "build", "-C", "..", "-o", *binary, "./cmd/reprise").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// Median returns the middle value.
func Median[T ~float64 | ~int64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
