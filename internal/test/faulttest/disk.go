package faulttest

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/internal/durable"
)

// disk models the worst case of a power cut for a small directory tree. Each file has the contents of its last
// sync, and each directory has the entries of its last sync.
type disk struct {
	root  string
	nodes map[string]*node // by present path
}

type node struct {
	data  []byte           // a file's synced contents
	names map[string]*node // a directory's synced entries; nil for a file
}

// newDisk assumes that everything now under root is durable.
func newDisk(root string) (*disk, error) {
	d := &disk{root: root, nodes: map[string]*node{}}
	return d, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		n := &node{}
		if entry.IsDir() {
			n.names = map[string]*node{}
		} else if n.data, err = os.ReadFile(path); err != nil {
			return err
		}
		d.nodes[path] = n
		if path != root {
			d.nodes[filepath.Dir(path)].names[entry.Name()] = n
		}
		return nil
	})
}

func (d *disk) apply(s durable.Step, do func() error) error {
	if err := do(); err != nil {
		return err
	}
	n := d.nodes[s.Path]
	var err error
	switch s.Op {
	case durable.OpCreate:
		if n == nil {
			d.nodes[s.Path] = &node{}
		}
	case durable.OpMkdir:
		d.nodes[s.Path] = &node{names: map[string]*node{}}
	case durable.OpRename:
		for path, moved := range maps.Clone(d.nodes) {
			if rel, err := filepath.Rel(s.From, path); err == nil && filepath.IsLocal(rel) {
				delete(d.nodes, path)
				d.nodes[filepath.Join(s.Path, rel)] = moved
			}
		}
	case durable.OpRemove:
		delete(d.nodes, s.Path)
	case durable.OpSync:
		if n != nil {
			n.data, err = os.ReadFile(s.Path)
		}
	case durable.OpSyncDir:
		if n != nil {
			clear(n.names)
			for path, child := range d.nodes {
				if filepath.Dir(path) == s.Path {
					n.names[filepath.Base(path)] = child
				}
			}
		}
	case durable.OpWrite, durable.OpTruncate:
	}
	return err
}

// cutPower replaces the tree with what was durable.
func (d *disk) cutPower() error {
	if err := os.RemoveAll(d.root); err != nil {
		return err
	}
	return d.nodes[d.root].restore(d.root)
}

func (n *node) restore(path string) error {
	if n.names == nil {
		return os.WriteFile(path, n.data, 0o600)
	}
	err := os.Mkdir(path, 0o700)
	for name, child := range n.names {
		err = errors.Join(err, child.restore(filepath.Join(path, name)))
	}
	return err
}
