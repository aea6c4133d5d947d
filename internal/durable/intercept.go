package durable

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Op is a kind of change to the disk.
type Op string

// The changes this package makes.
const (
	OpCreate   Op = "create"
	OpWrite    Op = "write"
	OpSync     Op = "sync"
	OpTruncate Op = "truncate"
	OpRename   Op = "rename"
	OpRemove   Op = "remove"
	OpMkdir    Op = "mkdir"
	OpSyncDir  Op = "syncdir"
)

// Step is one change to the disk.
type Step struct {
	Op   Op
	Path string
	From string // the old name in a rename
	Size int64  // the length of a write, or the size after a truncation
}

// A Hook intercepts a step. It calls do to let the step happen, or returns an error instead. It may be called from
// many goroutines.
type Hook func(s Step, do func() error) error

// Torn is the error with which a [Hook] fails a write part of the way through.
type Torn struct {
	After int // how many bytes reach the file
	Err   error
}

func (t *Torn) Error() string { return fmt.Sprintf("after %d bytes: %v", t.After, t.Err) }
func (t *Torn) Unwrap() error { return t.Err }

type interception struct {
	dir  string
	hook Hook
}

var (
	interceptMu   sync.Mutex
	interceptions atomic.Pointer[[]*interception]
)

// Intercept passes every step on dir, or on a path under it, to hook until stop
// is called. Tests on different directories can run in parallel.
func Intercept(dir string, hook Hook) (stop func()) {
	added := &interception{dir: filepath.Clean(dir), hook: hook}
	editInterceptions(func(all []*interception) []*interception { return slices.Insert(all, 0, added) })
	return func() {
		editInterceptions(func(all []*interception) []*interception {
			return slices.DeleteFunc(all, func(i *interception) bool { return i == added })
		})
	}
}

func editInterceptions(edit func([]*interception) []*interception) {
	interceptMu.Lock()
	defer interceptMu.Unlock()
	var all []*interception
	if old := interceptions.Load(); old != nil {
		all = slices.Clone(*old)
	}
	all = edit(all)
	interceptions.Store(&all)
}

// step runs do, through the hook that covers s.Path if there is one.
func step(s Step, do func() error) error {
	if all := interceptions.Load(); all != nil {
		for _, i := range *all {
			if s.Path == i.dir || strings.HasPrefix(s.Path, i.dir+string(filepath.Separator)) {
				return i.hook(s, do)
			}
		}
	}
	return do()
}
