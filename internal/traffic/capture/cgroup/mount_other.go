//go:build !linux

package cgroup

// Mounted returns ErrNotMounted: only Linux has cgroups.
func Mounted() (Hierarchy, error) { return Hierarchy{}, ErrNotMounted }
