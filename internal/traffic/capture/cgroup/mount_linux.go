package cgroup

import "github.com/moby/sys/mountinfo"

// Mounted finds cgroup v2 in the mount table, since version 1 may be mounted too.
func Mounted() (Hierarchy, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	if err != nil {
		return Hierarchy{}, err
	}
	if len(mounts) == 0 {
		return Hierarchy{}, ErrNotMounted
	}
	widest := mounts[0]
	for _, m := range mounts {
		if len(m.Root) < len(widest.Root) {
			widest = m
		}
	}
	return Hierarchy{Mount: widest.Mountpoint, Root: widest.Root, Proc: "/proc"}, nil
}
