package overlay

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A search bounds one breadth-first walk, since reading every directory of a machine would take minutes.
type search struct {
	depth, entries int
	// intoOwn also enters the user's own directories, where little has another owner or group.
	intoOwn bool
}

var (
	workingDirSearch = search{depth: 16, entries: 10_000, intoOwn: true}
	mentionedSearch  = search{depth: 4, entries: 500, intoOwn: true}
	homeSearch       = search{depth: 2, entries: 2_000, intoOwn: true}
	systemSearch     = search{depth: 5, entries: 20_000}
)

// installed has the large directories in which a package manager keeps what no service writes.
var installed = []string{
	"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share", "/usr/local/lib",
	"/usr/local/include", "/usr/local/share", "/usr/local/go", "/var/lib/dpkg", "/nix", "/snap",
}

// holdsCode reports whether a directory of a project is one of the large ones that a running service leaves alone.
func holdsCode(path string) bool {
	return slices.Contains([]string{".git", "node_modules", "site-packages", "__pycache__"}, filepath.Base(path))
}

type scanner struct {
	uid, gid uint32
	mounts   mountTable
	replaced []string
	listed   map[string]bool // the directories that have been read
	added    map[string]bool
	found    []string
}

// findUnmapped lists, likeliest first, what the user may write although it has another owner or group, and each such
// directory that holds something of the user's.
func findUnmapped(l Layout) ([]string, error) {
	mounts, err := readMounts()
	if err != nil {
		return nil, err
	}
	s := scanner{
		uid:      uint32(os.Geteuid()),
		gid:      uint32(os.Getegid()),
		mounts:   mounts,
		replaced: slices.Concat(l.Replaced, l.Writable),
		listed:   map[string]bool{},
		added:    map[string]bool{},
	}
	if l.Dir != "/" {
		s.walk(l.Dir, workingDirSearch)
	}
	for _, path := range l.Mentioned {
		s.walk(path, mentionedSearch)
	}
	home, _ := os.UserHomeDir() // "" if there is none
	for _, path := range existing([]string{home}) {
		s.walk(path, homeSearch)
	}
	for _, path := range l.Temporary {
		s.visit(path, unix.AT_FDCWD, path, false)
	}
	clear(s.listed)
	s.walk("/", systemSearch)
	return s.found, nil
}

func (s *scanner) walk(root string, limit search) {
	type directory struct {
		path  string
		depth int
		own   bool
	}
	isDir, own := s.visit(root, unix.AT_FDCWD, root, false)
	if !isDir {
		return
	}
	for queue := []directory{{root, 1, own}}; len(queue) > 0 && limit.entries > 0; queue = queue[1:] {
		dir := queue[0]
		if s.listed[dir.path] || slices.Contains(installed, dir.path) {
			continue
		}
		s.listed[dir.path] = true
		f, err := os.Open(dir.path)
		if err != nil {
			continue // the copy cannot list it either
		}
		const mostInOne = 2_000
		names, _ := f.Readdirnames(min(limit.entries, mostInOne))
		limit.entries -= len(names)
		slices.Sort(names)
		for _, name := range names {
			path := filepath.Join(dir.path, name)
			if m := s.mounts[path]; m != nil && (isRemote(m) || isKernels(m)) || holdsCode(path) {
				continue
			}
			isDir, own := s.visit(path, int(f.Fd()), name, dir.own)
			if isDir && dir.depth < limit.depth && (limit.intoOwn || !own) {
				queue = append(queue, directory{path, dir.depth + 1, own})
			}
		}
		_ = f.Close()
	}
}

// visit looks at path, which is name in the directory dirFD.
func (s *scanner) visit(path string, dirFD int, name string, inOwnDir bool) (isDir, own bool) {
	var stat unix.Stat_t
	if WithinAny(path, s.replaced) || unix.Fstatat(dirFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return false, false
	}
	isDir = stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if !isDir && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return false, false
	}
	own = stat.Uid == s.uid && stat.Gid == s.gid
	mayBeWritable := stat.Uid == s.uid || stat.Mode&0o022 != 0
	switch {
	case own && !inOwnDir:
		s.add(filepath.Dir(path))
	case !own && mayBeWritable && unix.Faccessat(dirFD, name, unix.W_OK, 0) == nil:
		s.add(path)
	}
	return isDir, own
}

func (s *scanner) add(path string) {
	if !s.added[path] {
		s.added[path] = true
		s.found = append(s.found, path)
	}
}
